"""Refusals. Every message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class Error(Exception):
    """Input that samplerbench refuses. The message names the cause.

    The command line prints the message, and exits with status 2.

    Examples
    --------
    >>> try:
    ...     sb.target("gaussian:dim=0")
    ... except sb.Error as error:
    ...     print(error)
    gaussian: dim=0 is not valid: it should be greater than or equal to 1.
    """


class Unsupported(Error):
    """A target lacks what an algorithm or metric needs. A study records the cell as `skipped`."""


def unknown(what: str, name: str, valid: Iterable[str]) -> Error:
    """The refusal of a misspelt name, which offers the nearest valid one."""
    choices = sorted(valid)
    if not choices:
        return Error(f"Unknown {what} {name!r}: none is accepted here, so leave it out.")
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0)[0]
    return Error(f"Unknown {what} {name!r}. The nearest is {nearest!r}; choose from {', '.join(choices)}.")
