"""Names of columns: `theta.1.2` and `theta[1, 2]` are both the element `theta[1,2]` of `theta`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

Index = tuple[str, ...]

_BRACKETED = re.compile(r"(.+?)\[(.+)\]")
_DOTTED = re.compile(r"(.*?[^.\d].*?)((?:\.\d+)+)\.?")  # Stan's, with the last dot that R's read.csv adds
_NUMBERED = re.compile(r"(\D*)(\d{1,9})")
_TUPLE = re.compile(r"\('([^']+)', (?:'([^']+)')?")
_OTHER_GROUP = re.compile(r"log_likelihood|log_prior|predictions|\w+_predictive|warmup_\w+")
_LONGEST = 200  # longer text is no name with indices, and the patterns above are slow on it


def split_name(name: str) -> tuple[str, Index]:
    """The variable and the indices of a column."""
    if len(name) <= _LONGEST:
        if found := _BRACKETED.fullmatch(name):
            return found[1].strip(), tuple(part.strip() for part in re.split(r",|\]\[", found[2]))
        if found := _DOTTED.fullmatch(name):
            return found[1], tuple(found[2][1:].split("."))
    return name, ()


def join_name(variable: str, index: Iterable[object]) -> str:
    inside = ",".join(map(str, index))
    return f"{variable}[{inside}]" if inside else variable


def standard_name(name: str) -> str:
    return join_name(*split_name(name.strip()))


def without_tuple(heading: str) -> str:
    """ArviZ's `to_dataframe` heads a column `('theta[0]', 'a')`, or `('posterior', 'theta[0]', 'a')`.

    A column of another group is marked as Stan marks what is no parameter.
    """
    if not (found := _TUPLE.match(heading)):
        return heading
    first, second = found.groups()
    if first.endswith("]"):
        return first
    if first == "posterior" and second:
        return second
    if first == "sample_stats" and second:
        return f"{second}__"
    return f"{first} {second}__" if second and _OTHER_GROUP.fullmatch(first) else heading


def element_names(variable: str, labels: Sequence[Iterable[object]]) -> list[str]:
    """The columns of an array with these labels along its axes, last index fastest."""
    return [join_name(variable, index) for index in product(*labels)]


def default_names(dim: int) -> list[str]:
    return element_names("x", [range(1, dim + 1)])


def split_list(text: str) -> list[str]:
    """Split at commas, but not at those of `theta[1,2]`."""
    return [item.strip() for item in re.findall(r"(?:\[[^\]]*\]|[^,])+", text) if item.strip()]


def in_index_order(names: Sequence[str]) -> list[int]:
    """An order of the columns with `theta[2]` before `theta[10]`, and `x2` before `x10`.

    The elements of a variable trade places only among themselves. Stan's order, first index fastest, stays.
    """
    members: dict[tuple[str, int], list[tuple[tuple[int, ...], int]]] = defaultdict(list)
    for position, name in enumerate(names):
        variable, index = split_name(name)
        if not index and (found := _NUMBERED.fullmatch(name)):
            variable, index = found[1], (found[2],)
        if index and all(part.isdecimal() for part in index):
            members[variable, len(index)].append((tuple(map(int, index)), position))
    order = list(range(len(names)))
    for elements in members.values():
        if elements != sorted(elements, key=lambda element: element[0][::-1]):
            for (_, place), (_, position) in zip(elements, sorted(elements), strict=True):
                order[place] = position
    return order


def listed(items: Iterable[object], most: int = 12) -> str:
    """A list that is short enough for a message."""
    texts = [text if len(text := str(item)) <= 60 else f"{text[:57]}..." for item in items]
    return ", ".join(texts if len(texts) <= most else [*texts[: most - 2], "...", texts[-1]])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
