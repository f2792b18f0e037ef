"""The sections on the catalogue's claims. Each conclusion is drawn from the verdicts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from benchmarks.findings.further import is_no_product
from benchmarks.findings.text import codes, number, span, table
from samplerbench.claims import catalogue
from samplerbench.claims.results import Finding, Result
from samplerbench.claims.verdict import TOLERANCE

# Claims on ULA and on the underdamped scheme, under the same assumptions and in the same metric.
RIVALS = (("ula-w2", "underdamped-w2"), ("nonconvex-ula-w1", "nonconvex-underdamped-w1"))
_TRUE = ("tight", "holds")

_OPENING = """# Findings

This page sets published convergence rates beside what samplerbench measures. [The
catalogue](reference/claims.md) states each claim with its source. [Verifying claims](claims.md#verdicts)
defines the verdicts. `python -m benchmarks.findings FOLDER` measures the numbers and writes the page.

A verdict speaks only of the targets that were measured. A bound that is loose on them may be sharp on
others."""
_RIVALRY = """The exponents are those of the steps that reach a given accuracy. Each scheme takes the best
step size that keeps its bias under half that accuracy. The last column divides ULA's steps by the underdamped
scheme's, on the targets where both could be counted."""
_EXPLICIT = """The table divides each bound by the true error, once the chain has forgotten its start.
A range runs over the targets."""
_NO_PRODUCTS = """A *product* target has independent coordinates. Its exponent in the dimension follows from
one dimension, so it tests little. `radial`, `logistic-regression` and `ring` are no products. Here the
Langevin claims are tried on those, even the claims that assume a product."""
_EACH_CLAIM = """A range runs over the claim's targets. *Loose* means that the whole interval is better than
the claim, by more than the tolerance of `tight`. A constant marked † was not checked against its source.
The report of `samplerbench verify` shows each target, with its interval."""
_WORST = (
    "**A search for [the worst cases](#the-worst-cases)** shows which assumptions a claim cannot do without."
)

Pair = tuple[Finding, Finding]


class Section(NamedTuple):
    conclusions: list[str]  # for the top of the page
    body: list[str]


def _grouped(findings: Iterable[Finding], key: Callable[[Finding], Hashable]) -> Iterable[list[Finding]]:
    groups = defaultdict(list)
    for finding in findings:
        groups[key(finding)].append(finding)
    return groups.values()


def _what(finding: Finding) -> str:
    return {
        "order": f"exponent in {finding.variable}",
        "exponential": f"rate in `{finding.x_label}`",
        "value": finding.y_label if not finding.curves else finding.variable,
        "bound": "least bound over error",
    }[finding.form]


def _claimed(finding: Finding) -> str:
    if finding.form == "bound":
        return "at least 1"
    return span([finding.claimed]) or ("tends to 0" if finding.form == "order" else "")


def _tally(results: list[Result]) -> str:
    counts = Counter(finding.verdict for result in results for finding in result.findings)
    tally = ", ".join(f"{count} `{verdict}`" for verdict, count in counts.most_common())
    sentences = []
    for verdict in ("violated", "inconclusive"):
        names = [each.claim for each in results if any(one.verdict == verdict for one in each.findings)]
        sentences.append(
            f"**{verdict.capitalize()}:** {codes(names)}." if names else f"**No claim is {verdict}.**"
        )
    return " ".join([*sentences, f"The {len(results)} claims get {counts.total()} verdicts: {tally}."])


def _constant_is_ours(result: Result, finding: Finding) -> bool:
    return finding.form != "order" and catalogue.entry(result.claim).get("unchecked_constants", False)


def _is_loose(result: Result, finding: Finding) -> bool:
    """`holds` alone may only mean that the interval is too wide for `tight`."""
    if finding.verdict != "holds" or finding.form == "bound" or _constant_is_ours(result, finding):
        return False
    margin = TOLERANCE * (1 if finding.form == "order" else abs(finding.claimed))
    return finding.low > finding.claimed + margin or finding.high < finding.claimed - margin


def _over_bias(finding: Finding) -> Iterator[tuple[float, float]]:
    """Each step size, with the bound over the error at the last step that was checked."""
    for curve in finding.curves if finding.form == "bound" else ():
        if (end := curve.points[-1]).fitted:
            yield curve.held["step"], end.claimed / end.value


def _explicit_bounds(results: list[Result]) -> Section:
    ratios = defaultdict(list)
    for result in results:
        for finding in result.findings:
            for step, ratio in _over_bias(finding):
                ratios[result.claim, step].append(ratio)
    every = span(ratio for each in ratios.values() for ratio in each)
    rows = [[f"`{claim}`", number(step), span(each)] for (claim, step), each in ratios.items()]
    return Section(
        [f"**The explicit bounds on ULA are {every} times its bias.**"],
        [
            "## How loose the explicit bounds are",
            _EXPLICIT,
            table(["Claim", "Step size", "Bound over error"], rows),
        ],
    )


def _step_ratios(ours: Finding, theirs: Finding) -> Iterator[float]:
    """Of the steps that reach one accuracy, at the hardest point that each pair of sweeps shares."""
    for own in ours.series:
        for other in (series for series in theirs.series if series.held == own.held):
            steps = {point.x: point.details["steps"] for point in other.points if "steps" in point.details}
            shared = [point for point in own.points if point.x in steps and "steps" in point.details]
            yield from (point.details["steps"] / steps[point.x] for point in shared[-1:])


def _verdict_on_rivals(pairs: list[Pair]) -> str:
    if not pairs or any(each.verdict not in _TRUE for pair in pairs for each in pair):
        return "**These verdicts cannot tell** whether the underdamped scheme has a faster rate than ULA."
    # The most by which the true exponents can differ, given both intervals.
    widest = max(max(ula.high - other.low, other.high - ula.low) for ula, other in pairs)
    claimed = [abs(ula.claimed - other.claimed) for ula, other in pairs]
    opening = "**The underdamped scheme and ULA may have different rates.**"
    if widest < min(claimed) / 4:
        opening = "**The underdamped scheme's lead over ULA is mostly a gap between two bounds.**"
    return (
        f"{opening} Their claimed exponents differ by {span(claimed)}. "
        f"The measured ones differ by {widest:.2g} at most, intervals included."
    )


def _rivalry(results: list[Result]) -> Section:
    findings = {result.claim: result.findings for result in results}
    every, rows = list[Pair](), []
    for names in RIVALS:
        ula, underdamped = (findings.get(name, []) for name in names)
        theirs = {(each.target, each.variable): each for each in underdamped if each.form == "order"}
        pairs = [(own, theirs[key]) for own in ula if (key := (own.target, own.variable)) in theirs]
        every += pairs
        for variable in dict.fromkeys(own.variable for own, _ in pairs):
            chosen = [pair for pair in pairs if pair[0].variable == variable]
            cells = [
                f"{span(each.measured for each in side)} ({_claimed(side[0])})"
                for side in zip(*chosen, strict=True)
            ]
            ratios = span(ratio for pair in chosen for ratio in _step_ratios(*pair))
            rows.append([codes(names), variable, *cells, ratios])
    header = ["Claims", "Exponent in", "ULA (claimed)", "Underdamped (claimed)", "Ratio of steps"]
    return Section(
        [_verdict_on_rivals(every)], ["## ULA against the underdamped scheme", _RIVALRY, table(header, rows)]
    )


def _rows(result: Result) -> Iterator[list[str]]:
    def verdict(finding: Finding) -> str:
        return "holds, loose" if _is_loose(result, finding) else finding.verdict

    for group in _grouped(result.findings, lambda each: (_what(each), verdict(each))):
        first, name = group[0], f"[`{result.claim}`](reference/claims.md#{result.claim})"
        claimed = span(each.claimed for each in group) if first.form == "value" else _claimed(first)
        mark = "†" if _constant_is_ours(result, first) else ""
        yield [name, _what(first), claimed + mark, span(each.measured for each in group), verdict(first)]


def _unsettled(results: list[Result]) -> Iterator[str]:
    for result in results:
        for each in result.findings:
            if each.verdict not in _TRUE:
                yield f"`{result.claim}` is {each.verdict} on `{each.target}`. {each.note}"


def _each_claim(results: list[Result]) -> Section:
    loose = [each.claim for each in results if any(_is_loose(each, one) for one in each.findings)]
    rows = (row for result in results for row in _rows(result))
    header = ["Claim", "Quantity", "Claimed", "Measured", "Verdict"]
    return Section(
        [f"**These claims are clearly loose,** on some target: {codes(loose)}."] if loose else [],
        ["## Each claim", _EACH_CLAIM, table(header, rows), *_unsettled(results)],
    )


def _beyond_products(results: list[Result], further: list[Result]) -> Section:
    products = {
        result.claim: [each for each in result.findings if not is_no_product(each.target)]
        for result in results
    }
    rows, shifts = [], list[float]()
    for result in [*results, *further]:
        others = [each for each in result.findings if is_no_product(each.target)]
        for group in _grouped(others, lambda each: (_what(each), each.verdict)):
            first = group[0]
            alike = [each.measured for each in products[result.claim] if _what(each) == _what(first)]
            measured = [each.measured for each in group]
            rows.append([f"`{result.claim}`", _what(first), span(alike), span(measured), first.verdict])
            if first.form == "order" and first.verdict in _TRUE:
                shifts += [abs(one - other) for one in measured for other in alike]
    header = ["Claim", "Quantity", "On products", "On the others", "Verdict there"]
    moved = (
        "**Between targets with and without independent coordinates, an exponent moves by {:.2g} at most.**"
    )
    return Section(
        [moved.format(max(shifts))] if shifts else [],
        ["## On targets that are no products", _NO_PRODUCTS, table(header, rows), *_unsettled(further)],
    )


def page(results: list[Result], further: list[Result] | None = None) -> str:
    sections = [
        _rivalry(results),
        _explicit_bounds(results),
        _beyond_products(results, further or []),
        _each_claim(results),
    ]
    conclusions = [_tally(results), *(line for each in sections for line in each.conclusions), _WORST]
    found = "\n".join(f"- {line}" for line in conclusions)
    return (
        "\n\n".join([_OPENING, "## What we found", found, *(p for each in sections for p in each.body)])
        + "\n"
    )
