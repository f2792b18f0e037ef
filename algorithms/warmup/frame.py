"""A mass matrix as a change of variables, so that no kernel needs to know of one.

With the inverse mass SSᵀ, a step from x₀ is the plain step from z = 0 on the potential V(x₀ + Sz).
A frame is a stack of fields: two of scratch space, x₀, then S as its diagonal or as each of its rows.
"""

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, inlined, unstack
from samplerbench.core.engine.block_ensemble import Block
from samplerbench.core.oracle import Oracle, Query, ask
from samplerbench.core.simd import WIDTH, each
from samplerbench.core.sums import add_up

ORIGIN, SCALE = 2, 3


@inlined
def frame_of(block: Block) -> Array:
    """The fields between the first two constants. Without a warm-up there are none."""
    if not block.constants.size:
        return block.fields[:0]
    return block.fields[int(block.constants[0]) : int(block.constants[1])]


@inlined
def whole_vectors(active: int, chains: int) -> int:
    """The active columns and a few more, whose contents do not matter: a scalar loop would be slower."""
    return min((active + WIDTH - 1) // WIDTH * WIDTH, chains)


@compiled
def place(x: Array, frame: Array, z: Array, active: int) -> None:
    """x ← x₀ + Sz. Sz is summed apart, so that it is rounded to the size of x₀ only once."""
    origin, scale = frame[ORIGIN], frame[SCALE:]
    if len(scale) == 1:
        for i in range(len(x)):
            for c in each(active):
                x[i, c] = origin[i, c] + scale[0, i, c] * z[i, c]
        return
    for i in range(len(x)):
        for c in each(active):
            x[i, c] = 0.0
        add_up(x[i, :active], len(x), lambda j, c: scale[i, j, c] * z[j, c])  # noqa: B023 (called at once)
        for c in each(active):
            x[i, c] += origin[i, c]


@compiled
def _pull_back(out: Array, scale: Array, gradient: Array, active: int) -> None:
    """out ← Sᵀ∇V."""
    if len(scale) == 1:
        for i in range(len(out)):
            for c in each(active):
                out[i, c] = scale[0, i, c] * gradient[i, c]
        return
    for i in range(len(out)):
        for c in each(active):
            out[i, c] = 0.0
        add_up(out[i, :active], len(out), lambda j, c: scale[j, i, c] * gradient[j, c])  # noqa: B023


@compiled
def ask_in(frame: Array, target: Oracle, query: Query) -> None:
    """`ask` for the gradient, and perhaps the potential, in the frame's variables if there is a frame."""
    if not len(frame):
        ask(target, query)
        return
    x, gradient = unstack(frame, 2)
    columns = whole_vectors(query.active, x.shape[1])
    place(x, frame, query.x, columns)
    ask(target, Query(x, query.potential, gradient, query.active, query.wants_potential, True))
    _pull_back(query.gradient, frame[SCALE:], gradient, columns)
