"""What verifying a claim yields. These records are stored, so a change to them is a new format version."""

import math
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from samplerbench.claims.verdict import Verdict

COLUMNS = (
    "claim",
    "target",
    "variable",
    "claimed",
    "measured",
    "low",
    "high",
    "verdict",
    "method",
    "note",
    "instrument",
    "evidence",
)


class StoredRecord(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class Point(StoredRecord):
    x: float
    value: float = math.nan
    error: float = math.nan  # one standard error, or the numerical error of a law
    claimed: float = math.nan  # of a bound or an explicit value
    fitted: bool = False  # in the asymptotic range
    left_out: str = ""  # why the point is not used
    details: dict[str, float] = {}


class Series(StoredRecord):
    """A sweep at one setting of the other variables."""

    held: dict[str, float]
    points: list[Point]
    measured: float = math.nan
    low: float = math.nan
    high: float = math.nan


class Potential(StoredRecord):
    """The worst member of a class that a search found at one setting."""

    target: str  # a spec, which holds the whole potential
    at: dict[str, float]
    value: float  # of the quantity, or the least ratio of bound to error


class Finding(StoredRecord):
    """One verdict: on one variable, for one family of targets."""

    target: str
    variable: str
    form: Literal["order", "exponential", "value", "bound"]
    verdict: Verdict
    claimed: float = math.nan
    measured: float = math.nan
    low: float = math.nan
    high: float = math.nan
    method: str = ""
    note: str = ""
    instrument: str = ""  # "law", "couplings", "ensemble" or "simulation"
    evidence: str = ""  # "exact", "estimate", "upper bound", "lower bound" or "both bounds"
    x_label: str = ""
    y_label: str = ""
    series: list[Series] = []
    curves: list[Series] = []  # of the error and its bound
    potentials: list[Potential] = []


class Result(StoredRecord):
    claim: str
    statement: str
    source: str
    settings: dict[str, str]
    findings: list[Finding]


class Recipe(StoredRecord):
    """What `verify` was given."""

    claims: list[str | dict[str, Any]]  # names from the catalogue, keys of `files`, or a claim's fields
    plugins: list[str]  # keys of `files`, without those that a claim file names itself
    algorithm: str | None
    targets: list[str]
    seed: int
    budget: float
    files: dict[str, str]  # the text of each claim file and plug-in, by its path from a common folder


def rows(results: Iterable[Result]) -> list[dict[str, object]]:
    """A record with `COLUMNS` for each verdict."""
    return [
        {"claim": result.claim, **{column: getattr(finding, column) for column in COLUMNS[1:]}}
        for result in results
        for finding in result.findings
    ]


def describe(values: dict[str, float]) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in values.items())


def joined(texts: Iterable[str], separator: str = " ") -> str:
    """Each distinct text once, in order."""
    return separator.join(dict.fromkeys(filter(None, texts)))
