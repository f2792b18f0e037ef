"""One row of a comparison."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

import pandas as pd

Aspect = Literal["cells", "accuracy", "mixing", "time", "claim"]
Verdict = Literal["worse", "changed", "better", "no change", "cannot tell", "new"]

REGRESSIONS: tuple[Verdict, ...] = ("worse", "changed")  # a change of unknown direction may be a fault


class ComparisonFinding(NamedTuple):
    aspect: Aspect
    quantity: str
    verdict: Verdict = "cannot tell"
    old: float = math.nan
    new: float = math.nan
    truth: float = math.nan
    detectable: float = math.nan  # the change, in the units of `old`, that is caught four times in five
    checkpoint: float = math.nan
    note: str = ""
    algorithm: str = ""
    target: str = ""


def as_frame(findings: Iterable[ComparisonFinding]) -> pd.DataFrame:
    frame = pd.DataFrame(list(findings), columns=ComparisonFinding._fields)
    frame.insert(3, "regression", frame["verdict"].isin(REGRESSIONS))
    subject = ["algorithm", "target"]
    return frame[[*subject, *frame.columns.drop(subject)]]
