"""Limits on size. Readers check what a file declares, before they read it."""

from samplerbench.core.errors import Error
from samplerbench.core.resources import require_memory

NUMBERS = 500_000_000  # in the chosen columns of all files together: 4 GB as float64
COLUMNS = 1_000_000
TEXT_LINES = 50_000_000
TEXT_BYTES = 4_000_000_000
JSON_BYTES = 1_000_000_000  # parsed into Python objects, which take several times the room

REMEDY = "Thin the draws, or save fewer columns."


def require_within(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise Error(f"It holds {count:,} {unit}, and the limit is {limit:,}. {REMEDY}")


def require_numbers(count: int) -> None:
    require_within(count, NUMBERS, "numbers")
    require_memory(2.0 * count, f"Reading {count:,} numbers", REMEDY)
