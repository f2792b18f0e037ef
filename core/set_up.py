"""Marks work that is neither a cell's sampling nor its scoring, so that its time limit can leave it out."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

BEGIN, END = "samplerbench.set_up.begin", "samplerbench.set_up.end"  # audit events


@contextmanager
def setting_up() -> Iterator[None]:
    sys.audit(BEGIN)
    try:
        yield
    finally:
        sys.audit(END)
