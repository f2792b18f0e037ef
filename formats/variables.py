"""Draws stored as one array for each variable. Only the variables with chosen columns are loaded."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.formats import limits
from samplerbench.formats.columns import Columns
from samplerbench.formats.names import element_names
from samplerbench.formats.reader import ReadRequest


@dataclass(frozen=True)
class Variable:
    name: str
    labels: Sequence[Sequence[object]]  # along each of its own axes
    load: Callable[[], Array]  # the axes of chains and draws come first

    @property
    def size(self) -> int:
        return math.prod(map(len, self.labels))


def gather(
    variables: Sequence[Variable], leading: tuple[int, ...], request: ReadRequest
) -> tuple[Array, Columns]:
    """The chosen columns, as an array of shape (*leading, dim)."""
    limits.require_within(sum(variable.size for variable in variables), limits.COLUMNS, "columns")
    columns = request.choose([name for each in variables for name in element_names(each.name, each.labels)])
    owners = [(owner, element) for owner, each in enumerate(variables) for element in range(each.size)]
    wanted: dict[int, dict[int, int]] = defaultdict(dict)
    for place, position in enumerate(columns.chosen):
        owner, element = owners[position]
        wanted[owner][place] = element
    limits.require_numbers(math.prod(leading) * sum(variables[owner].size for owner in wanted))
    values = np.empty((*leading, len(columns.chosen)))
    for owner, elements in wanted.items():
        loaded = variables[owner].load().reshape(*leading, variables[owner].size)
        values[..., list(elements)] = loaded[..., list(elements.values())]
    return values, columns
