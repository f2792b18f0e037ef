"""Which columns of a file are read: those that the user asks for, or those that match another file's."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.names import (
    Index,
    counted,
    in_index_order,
    listed,
    split_name,
    standard_name,
)
from samplerbench.formats.roles import statistics


@dataclass(frozen=True)
class Columns:
    stored: tuple[str, ...]  # all that the file offers
    chosen: tuple[int, ...]  # positions in `stored`
    named: bool  # False where the names only count the columns
    asked: bool = False  # whether the user made the choice
    note: str = ""

    @property
    def names(self) -> list[str]:
        return [self.stored[position] for position in self.chosen]


class _Variables:
    """Finds a variable by its name, or else by the only name that differs from it in case alone."""

    def __init__(self, names: Sequence[str]) -> None:
        self.elements: dict[str, dict[Index, int]] = defaultdict(dict)
        for position in in_index_order(names):
            variable, index = split_name(names[position])
            self.elements[variable][index] = position
        self.spellings: dict[str, list[str]] = defaultdict(list)
        for variable in self.elements:
            self.spellings[variable.casefold()].append(variable)

    def __getitem__(self, variable: str) -> dict[Index, int]:
        spellings = self.spellings.get(variable.casefold(), [])
        return self.elements.get(spellings[0] if len(spellings) == 1 else variable, {})


def _standard(names: Sequence[str]) -> tuple[str, ...]:
    limits.require_within(len(names), limits.COLUMNS, "columns")
    stored = tuple(map(standard_name, names))
    if repeated := [name for name, count in Counter(stored).items() if count > 1]:
        raise Error(f"More than one column is named {listed(repeated)}. Rename or remove one.")
    return stored


def _parameters(stored: Sequence[str]) -> list[int]:
    left_out = statistics(stored)
    return [position for position in in_index_order(stored) if stored[position] not in left_out]


def _find(wanted: Sequence[str], stored: Sequence[str]) -> list[int]:
    variables = _Variables(stored)
    by_number = not any(name.isdecimal() for name in stored)
    parameters = _parameters(stored)
    chosen: list[int] = []
    for name in wanted:
        variable, index = split_name(name)
        elements = variables[variable]
        if index in elements:
            chosen.append(elements[index])
        elif elements and not index:
            chosen.extend(elements.values())
        elif by_number and name.isdecimal() and 1 <= int(name) <= len(parameters):
            chosen.append(parameters[int(name) - 1])
        else:
            offered = [stored[position] for position in elements.values()] or list(variables.elements)
            nearest = "".join(f" The nearest is {near!r}." for near in get_close_matches(name, offered, n=1))
            raise Error(f"It has no column {name!r}.{nearest} Choose from {listed(offered, 30)}.")
    if repeated := [stored[position] for position, count in Counter(chosen).items() if count > 1]:
        raise Error(f"--columns chooses {listed(repeated)} twice. Name each column once.")
    return chosen


def choose_columns(names: Sequence[str], named: bool, wanted: Sequence[str] | None) -> Columns:
    """The wanted columns in the order asked for, or all the parameters."""
    stored = _standard(names)
    if wanted is not None:
        return Columns(stored, tuple(_find(wanted, stored)), named, asked=True)
    chosen = _parameters(stored)
    if not chosen:
        raise Error("It has no column of draws. Save the parameters in it.")
    notes = [] if chosen == sorted(chosen) else ["columns put in the order of their indices"]
    left_out = (stored[at] for at in sorted(set(range(len(stored))) - set(chosen)))
    if unmarked := [name for name in left_out if not name.endswith("__")]:
        notes.append(f"{listed(unmarked)} left out as the sampler's statistics")
    return Columns(stored, tuple(chosen), named, note="; ".join(notes))


def _places(indices: Sequence[Index]) -> tuple[list[str], list[tuple[int, ...]]]:
    """How each axis of a variable is counted, and the place of each element whatever the counting."""
    countings, places = [], []
    for labels in zip(*indices, strict=False):
        if all(label.isdecimal() for label in labels):
            first = min(1, *map(int, labels))
            countings.append(f"from {first}")
            places.append([int(label) - first for label in labels])
        else:
            order = {label: place for place, label in enumerate(dict.fromkeys(labels))}
            countings.append("by label")
            places.append([order[label] for label in labels])
    return countings, list(zip(*places, strict=True))


def _pair_elements(variable: str, first: dict[Index, int], second: dict[Index, int]) -> dict[int, int]:
    """Positions in the second file for those in the first. ArviZ's `theta[0]` is Stan's `theta[1]`."""
    (counting, places), (other_counting, other_places) = _places(list(first)), _places(list(second))
    if counting == other_counting or len(counting) != len(other_counting):
        return {position: second[index] for index, position in first.items() if index in second}
    if set(places) != set(other_places):
        raise Error(
            f"Its {counted(len(second), 'element')} of {variable} are counted {listed(other_counting)}, and "
            f"the first file's {len(first):,} {listed(counting)}, so they cannot be paired. Name them alike."
        )
    at_place = dict(zip(other_places, second.values(), strict=True))
    return {position: at_place[place] for position, place in zip(first.values(), places, strict=True)}


def _match_by_position(stored: tuple[str, ...], named: bool, like: Columns) -> Columns:
    parameters, others = _parameters(stored), _parameters(like.stored)
    same_layout = len(parameters) == len(others) and set(like.chosen) <= set(others)
    if len(parameters) == len(like.chosen) and (like.named or named or not same_layout):
        chosen = parameters
    elif same_layout:
        counterpart = dict(zip(others, parameters, strict=True))
        chosen = [counterpart[position] for position in like.chosen]
    else:
        raise Error(
            f"It has {counted(len(parameters), 'column')}, but the first file has {len(like.chosen):,} "
            f"({listed(like.names)}), and there are no names to match them by. Save the same columns in both."
        )
    return Columns(stored, tuple(chosen), named, like.asked, "columns matched by position")


def match_columns(names: Sequence[str], named: bool, like: Columns) -> Columns:
    """The columns that stand for those chosen from the first file, in their order."""
    stored = _standard(names)
    if not (named and like.named):
        return _match_by_position(stored, named, like)
    first, second = _Variables(like.stored), _Variables(stored)
    pairs: dict[int, int] = {}
    for variable in dict.fromkeys(split_name(name)[0] for name in like.names):
        if variable in second.elements or len(first.spellings[variable.casefold()]) == 1:
            pairs |= _pair_elements(variable, first[variable], second[variable])
    chosen = [pairs[position] for position in like.chosen if position in pairs]
    missing = [like.stored[position] for position in like.chosen if position not in pairs]
    extra = [] if like.asked else [stored[at] for at in sorted(set(_parameters(stored)) - set(chosen))]
    if missing or extra:
        shared = dict.fromkeys(split_name(stored[position])[0] for position in chosen)
        sides = {"it lacks": missing, "only it has": extra}
        faults = [f"{side} {listed(names)}" for side, names in sides.items() if names]
        remedy = (
            f"Choose among {listed(shared)} with --columns."
            if shared
            else f"Name them alike (it has {listed(stored)}), or pair a reference's with --reference-columns."
        )
        raise Error(f"Its columns differ from the first file's: {', and '.join(faults)}. {remedy}")
    renamed = (
        f"its {stored[at]} matched to {name}"
        for at, name in zip(chosen, like.names, strict=True)
        if stored[at] != name
    )
    return Columns(stored, tuple(chosen), named, like.asked, next(renamed, ""))
