"""Weights stored beside draws. They are used or refused, never ignored or scored as a coordinate."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.formats.names import listed
from samplerbench.formats.reader import NO_WEIGHTS, ReadRequest
from samplerbench.formats.roles import bare, counts_rows, statistics

_LOGARITHMIC = re.compile(r"(log|ln)(importance)?(weights?|wt|w)")
_PLAIN = re.compile(r"(importance)?weights?|multiplicity")
_FEWEST_TO_TELL = 10


class Weights(NamedTuple):
    name: str | None = None  # of the column or array, which is no coordinate
    logs: Array | None = None

    @property
    def notes(self) -> list[str]:
        if self.name is None:
            return []
        return [f"{self.name} left out" if self.logs is None else f"weighted by {self.name}"]


def names_weights(name: str) -> bool:
    return bool(_LOGARITHMIC.fullmatch(bare(name)) or _PLAIN.fullmatch(bare(name)))


def look_like_weights(numbers: Array) -> bool:
    """Whether these are counts of repeats, or shares that sum to 1."""
    are_counts = numbers.size >= _FEWEST_TO_TELL and not (np.nan_to_num(numbers) % 1).any()
    return not (numbers < 0).any() and (are_counts or bool(np.isclose(np.nansum(numbers), 1, atol=1e-3)))


def _logarithms(weights: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):  # a bad weight is refused after the burn-in
        return np.log(weights)


def _asked_for(names: list[str], wanted: str) -> str:
    if found := [name for name in names if name == wanted] or [
        name for name in names if name.casefold() == wanted.casefold()
    ]:
        return found[0]
    if not wanted.isdecimal() or int(wanted) >= len(names):
        raise Error(
            f"It has no column {wanted!r} to take weights from. Give --weights one of {listed(names)}, "
            f"or a position from 0 to {len(names) - 1:,}."
        )
    return names[int(wanted)]


def _holds_weights(name: str, names: list[str], load: Callable[[str], Array], request: ReadRequest) -> bool:
    """A plain `weight` may be a parameter of the model."""
    if bare(name) not in ("weight", "weights") or name.startswith("."):
        return True
    numbers = load(name)
    leads_statistics = name == names[0] and bool(statistics(names[1:2]))  # as Cobaya and GetDist write it
    if leads_statistics or look_like_weights(numbers):
        return True
    if (numbers < 0).any() or request.weights == NO_WEIGHTS:
        return False
    raise Error(
        f"{name!r} may be a parameter or the draws' weights. For weights, give --weights {name}; "
        "for a parameter, give --weights none."
    )


def find_weights(stored: Iterable[str], load: Callable[[str], Array], request: ReadRequest) -> Weights:
    """`stored` are the names of a file's columns or arrays, in its order."""
    names = list(stored)
    if request.weights is None or request.weights == NO_WEIGHTS:
        parameters = request.like.names if request.like else request.columns or ()
        chosen = {name.partition("[")[0].casefold() for name in parameters}
        found = [name for name in names if names_weights(name) and name.casefold() not in chosen]
        found = [name for name in found if _holds_weights(name, names, load, request)]
    else:
        found = [_asked_for(names, request.weights)]
    if len(found) > 1:
        raise Error(f"It has more than one set of weights: {listed(found)}. Keep one.")
    if not found or request.weights == NO_WEIGHTS:
        return Weights(found[0] if found else None)
    numbers = load(found[0])
    return Weights(found[0], numbers if _LOGARITHMIC.fullmatch(bare(found[0])) else _logarithms(numbers))


def find_unnamed_weights(
    width: int, load: Callable[[int], Array], request: ReadRequest
) -> tuple[int, Weights]:
    """The position of the weights among columns with no names, or −1, and the weights."""
    if request.weights == NO_WEIGHTS or (request.weights is None and width in (1, request.stored_dim)):
        return -1, Weights()
    first = load(0).ravel()
    seem_first = len(first) >= _FEWEST_TO_TELL and width > 1 and look_like_weights(first)
    seem_first = seem_first and not counts_rows(first) and bool((load(1) % 1).any())
    if request.weights is None:
        if seem_first:
            raise Error(
                "Its first column has no name, and may hold weights. If so, give --weights 0; if it is a "
                "coordinate, give --weights none. GetDist's chains need their .paramnames file beside them, "
                "since their second column is no coordinate either."
            )
        return -1, Weights()
    if not request.weights.isdecimal() or (position := int(request.weights)) >= width:
        raise Error(f"Its columns have no names. Give --weights a position from 0 to {width - 1:,}.")
    if position == 1 and seem_first and not look_like_weights(load(1)):  # --columns counts from 1
        raise Error("--weights counts from 0, and the first column seems to hold them. Give --weights 0.")
    return position, Weights(f"the column at position {position}", _logarithms(load(position)))
