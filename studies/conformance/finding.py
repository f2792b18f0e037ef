"""What a conformance suite reports."""

from typing import NamedTuple


class Finding(NamedTuple):
    """The outcome of one check. `detail` gives what was measured, whether it passed or not."""

    check: str
    passed: bool
    detail: str
