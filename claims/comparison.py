"""Compares two folders of verdicts."""

from samplerbench.claims.results import Finding as Measured
from samplerbench.claims.results import Result
from samplerbench.studies.comparison.finding import Finding, Verdict

_UPHELD = ("tight", "holds")


def _by_subject(results: list[Result]) -> dict[tuple[str, ...], tuple[Result, Measured]]:
    """The first result is the newest, and so is the one kept."""
    found: dict[tuple[str, ...], tuple[Result, Measured]] = {}
    for result in results:
        for each in result.findings:
            key = result.claim, result.settings["algorithm"], each.target, each.variable, each.form
            found.setdefault(key, (result, each))
    return found


def _differences(old: tuple[Result, Measured], new: tuple[Result, Measured]) -> list[str]:
    before, after = ({**result.settings, "claimed": f"{each.claimed:.6g}"} for result, each in (old, new))
    return [
        key for key in before | after if key not in ("seed", "targets") and before.get(key) != after.get(key)
    ]


def _judge(old: tuple[Result, Measured] | None, new: tuple[Result, Measured] | None) -> tuple[Verdict, str]:
    if new is None:
        return "worse", "The new folder lacks this claim."
    now = new[1].verdict
    if old is None:
        return "worse" if now == "violated" else "new", f"A new claim: {now}."
    was = old[1].verdict
    note = f"Still {now}." if was == now else f"From {was} to {now}."
    if (now == "violated" and was != now) or (now == "not-applicable" and was in _UPHELD):
        return "worse", note
    if differences := _differences(old, new):
        return "cannot tell", f"{note} The claim itself differs, in: {', '.join(differences)}."
    if now in _UPHELD:
        return "no change" if was in _UPHELD else "better", note
    return "no change" if now == "violated" else "cannot tell", note


def compare_verdicts(old: list[Result], new: list[Result]) -> list[Finding]:
    olds, news = _by_subject(old), _by_subject(new)
    findings = []
    for key in olds | news:
        claim, algorithm, target, variable, _ = key
        verdict, note = _judge(olds.get(key), news.get(key))
        before, after = (side[key][1].measured if key in side else float("nan") for side in (olds, news))
        row = Finding("claim", f"{claim}: {variable}", verdict, before, after)
        findings.append(row._replace(note=note, algorithm=algorithm, target=target))
    return findings
