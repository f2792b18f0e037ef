"""A NumPy function of rows of points, evaluated through its trace, a block of points at a time."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.tracing.graph import Graph, Node, Shape, unlikely_length
from samplerbench.tracing.purity import Reach
from samplerbench.tracing.recording import as_rows, recording, variable

if TYPE_CHECKING:
    from samplerbench.runtime.tiles import Tiles

_FEWEST_NUMBERS = 2**13  # below this, NumPy takes no longer than filling a kernel's tiles
_FEWEST_POINTS = 4  # a kernel computes as many at once
_FEW_POINTS, _MANY_POINTS = 8, 64  # in a block: the first gives the narrowest tiles, the second the widest
_NUMBERS_IN_BLOCK = 2**15
_LONGEST_KEPT = 2**14  # the tiles for longer rows would hold too much memory between calls


def is_worth_compiling(points: int, numbers_per_point: float) -> bool:
    """It goes by the call alone, so that the rounding of a result never depends on earlier calls."""
    return points * numbers_per_point >= _FEWEST_NUMBERS and (
        points >= _FEWEST_POINTS or math.isinf(numbers_per_point)
    )


@lru_cache(maxsize=32)
def _tiles_for(
    function: Callable[[Array], Array], dim: int, shape: Shape, block: int, thread: int
) -> tuple["Tiles", Node, Node]:
    """With the variables for the points and the values. Each thread gets tiles of its own."""
    from samplerbench.runtime.kernel import Program  # which loads LLVM
    from samplerbench.runtime.tiles import Tiles

    graph = Graph(chains=unlikely_length(dim))
    with recording(graph, Reach(())):
        x, out = variable(graph, (dim,)), variable(graph, shape).node
        value = as_rows(graph, function(np.copy(x)), shape).node
    loop = graph.loop(graph.new("variable", (), (), "i", varies=False), [x.node, out], [x.node, value])
    return Tiles(Program(loop), block), x.node, out


def compiled_call(function: Callable[[Array], Array], x: Array, shape: Shape) -> Array:
    """`function(x)`, which has this shape for each row. The function must be pure, and must trace."""
    count, dim = x.shape
    is_long = dim > _LONGEST_KEPT
    block = _MANY_POINTS * max(1, _NUMBERS_IN_BLOCK // _MANY_POINTS // dim)
    block = _FEW_POINTS if count < _MANY_POINTS or is_long else block
    tiles_for = _tiles_for.__wrapped__ if is_long else _tiles_for
    tiles, points, out = tiles_for(function, dim, shape, block, threading.get_ident())
    values = np.empty((count, out.size))
    for first in range(0, count, block):
        part = x[first : first + block]
        # A plain copy brings long rows into the cache faster than the transposing one would.
        tiles.write(points, part.copy() if dim > 8 and part.flags.c_contiguous else part)
        tiles.run(range(-(-len(part) // tiles.lanes)), 0, 1)
        tiles.read_into(values[first : first + block], out)
    return values.reshape(count, *shape)
