"""The section on the worst cases of the two texts' claims."""

import math
from collections.abc import Iterator
from typing import Any

from benchmarks.findings.text import number, table
from samplerbench.claims.results import Finding, Result

HEADING = "## The worst cases"

_OPENING = """Each claim below is judged on the [worst potential that a search finds](worst-case.md) in its
class. The claims come from *From Optimization to Sampling Through Gradient Flows* (García Trillos, Hosseini
and Sanz-Alonso) and *Optimizing Probability Distributions for Learning* (Bartlett 2019). Two explicit bounds
on ULA stand in for the constants that Bartlett leaves out. A search can refute a claim or show that it is
sharp. It cannot prove it. `python -m benchmarks.findings FOLDER --worst-cases` writes this section.

"Used" is the share of a bound that the error reaches, after the first relaxation time. For a rate it is the
claimed rate over the measured one. For exp(cLR²) it is c."""
_NOT_SEARCHED = """The other claims of the two texts were not searched. The dissipation identities hold for
every potential. The rest speak of special targets, or of quantities that no exact law on the line gives."""

_NEEDS = {"violated": "**necessary**", "inconclusive": "cannot tell"}
_BIAS = {"quantity": "bias", "metric": "w2"}
_HEUN = _BIAS | {"algorithm": "heun", "order": {"step": 2}}
_WELLS = "worst-case:m=0.5,L=1,R=8"
_POLYAK = {"step": "4/(sqrt(L) + sqrt(m))^2", "momentum": "((sqrt(kappa) - 1)/(sqrt(kappa) + 1))^2"}
_HEAVY_BALL = {
    "algorithm": "heavy-ball",
    "quantity": "iterations",
    "value": "sqrt(kappa)",
    "parameters": _POLYAK,
}
# An assumption, what is claimed without it, and that claim.
WITHOUT: list[tuple[str, str, dict[str, Any]]] = [
    (
        "Convexity inside a ball",
        "The diffusion's KL falls at the rate 2m",
        {
            "algorithm": "diffusion",
            "target": _WELLS,
            "metric": "kl",
            "quantity": "decay-rate",
            "value": "2*m",
        },
    ),
    (
        "Convexity inside a ball",
        "The bound of `ula-w2-bound`",
        {"extends": "ula-w2-bound", "assumes": [], "target": _WELLS, "fixed": {"step": 0.01}},
    ),
    (
        "A bound L on the curvature",
        "ULA's bias at a given step does not grow with L",
        _BIAS
        | {"algorithm": "ula:step=0.001", "target": "worst-case:m=1", "order": {"L": 0}}
        | {"sweep": {"L": [8, 16, 32]}},
    ),
    (
        "A bound on V‴",
        "ULA's bias in W2 has order 1",
        _BIAS | {"algorithm": "ula", "target": "worst-case:m=1,L=16", "order": {"step": 1}},
    ),
    (
        "A bound on V‴",
        "Stochastic Heun's bias in W2 has order 2",
        _HEUN | {"target": "worst-case:m=0.4,L=1.6"},
    ),
    ("None", "Stochastic Heun's bias in W2 has order 2", _HEUN | {"target": "worst-case:m=0.4,L=1.6,M=2"}),
    (
        "A quadratic potential",
        "The heavy ball with Polyak's step takes at most √κ steps for each factor e",
        _HEAVY_BALL | {"target": "worst-case:m=1,L=25"},
    ),
    (
        "A quadratic potential, at κ = 4",
        "The heavy ball with Polyak's step takes at most √κ steps for each factor e",
        _HEAVY_BALL | {"target": "worst-case:m=1,L=4"},
    ),
]


def _row(result: Result, finding: Finding) -> list[str]:
    """What is measured, the claimed and the measured number, and the share that is used."""
    claimed, measured = number(finding.claimed), number(finding.measured)
    if finding.form == "order":
        return [f"exponent in {finding.variable}", claimed or "below 0", measured, ""]
    if finding.form == "exponential":
        return [f"rate in {finding.x_label}", "not given", measured, measured]
    if finding.form == "bound":
        used = f"{1 / finding.measured:.0%}" if measured else ""
        return ["bound over error", "at least 1", measured, used]
    used = f"{finding.claimed / finding.measured:.0%}" if "rate" in result.settings["quantity"] else ""
    return [finding.variable, claimed, measured, used]


def _limits(finding: Finding) -> Iterator[str]:
    for each in finding.potentials:
        if each.at.get("steps") == math.inf:
            yield f"{100 / each.value:.2g}% at step {each.at['step']:g}"


def section(theorems: list[Result], weakened: list[Result]) -> str:
    pairs = [(result, finding) for result in theorems for finding in result.findings]
    rows = [
        [f"`{result.claim.removeprefix('worst-')}`", f"`{each.target}`", *_row(result, each), each.verdict]
        for result, each in pairs
    ]
    parts = [HEADING, _OPENING]
    parts.append(table(["Claim", "Class", "Quantity", "Claimed", "Worst found", "Used", "Verdict"], rows))
    for result, each in pairs:
        name = f"`{result.claim.removeprefix('worst-')}`"
        if each.verdict not in ("tight", "holds"):
            parts.append(f"{name} is {each.verdict} in {each.variable}. {each.note}")
        elif each.form == "bound" and (limits := list(_limits(each))):
            parts.append(
                f"At stationarity, the worst potential uses this much of {name}: {'; '.join(limits)}."
            )
    parts += [_NOT_SEARCHED, "### Which assumptions are necessary"]
    parts.append("Each row drops one and searches again. It is necessary if the claim then breaks.")
    rows = []
    for (assumption, statement, _), result in zip(WITHOUT, weakened, strict=True):
        each = result.findings[0]
        found = number(each.measured) or ("a cycle" if "cycle" in each.note else "")
        need = "" if assumption == "None" else _NEEDS.get(each.verdict, "no need found")
        rows.append([assumption, statement, f"`{each.target}`", found, each.verdict, need])
    parts.append(table(["Dropped", "Claim", "Class", "Worst found", "Verdict", "The assumption"], rows))
    return "\n\n".join(parts) + "\n"
