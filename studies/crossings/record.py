"""The scores that answer one request, as they are stored."""

from typing import Any

from samplerbench.core.schema import Schema
from samplerbench.studies.crossings.curve import COLUMNS

KEPT = ("repeat", "seed", "metric", *COLUMNS)


class Refinement(Schema):
    algorithm: str  # the labels, as in the frame of results
    target: str
    rows: list[dict[str, Any]]  # with the keys `KEPT`; empty if a run went wrong
    note: str = ""  # what went wrong
