"""Weights stored beside draws. They are used or refused, never ignored or scored as a coordinate."""

from collections.abc import Callable, Iterable

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.formats.names import listed
from samplerbench.formats.reader import Request

_LOGARITHMIC = {"logweight", "logweights", "logw", "logwt", "lnweight", "lnweights"}
_PLAIN = {"weight", "weights"}


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def find_log_weights(
    names: Iterable[str], load: Callable[[str], Array], request: Request
) -> tuple[str, Array] | tuple[None, None]:
    """The name of the column or array that holds weights, and their logarithms."""
    parameters = request.like.names if request.like else request.columns or ()
    asked_for = {name.partition("[")[0].casefold() for name in parameters}
    found = []
    for name in (name for name in names if name.casefold() not in asked_for):
        if _bare(name) in _LOGARITHMIC:
            found.append((name, load(name)))
        elif _bare(name) in _PLAIN:
            weights, marked = load(name), name.startswith(".")
            if not marked and (weights < 0).any():
                continue
            if not marked and not np.isclose(np.nansum(weights), 1, atol=1e-3):
                raise Error(
                    f"{name!r} may be a parameter or the draws' weights, and does not sum to 1. For weights, "
                    "rename it '.weight'; for a parameter, name it in --columns."
                )
            with np.errstate(divide="ignore", invalid="ignore"):
                found.append((name, np.log(weights)))
    if len(found) > 1:
        raise Error(f"It has more than one set of weights: {listed(name for name, _ in found)}. Keep one.")
    return found[0] if found else (None, None)
