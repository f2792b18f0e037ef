"""Marks work that only the first cells of a study pay for, so that their time limit can leave it out."""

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
