"""A mass matrix as a change of variables, so that no kernel needs to know of one.

With the inverse mass SSᵀ, a step from x₀ is the plain step from z = 0 on the potential V(x₀ + Sz).
A frame is a stack of fields: two of scratch space, x₀, then S as its diagonal or as each of its rows.
"""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.engine.block_ensemble import Block
from samplerbench.core.oracle import Oracle, Query, ask

ORIGIN, SCALE = 2, 3
# NumPy integers, since Numba compiles a helper anew for each literal that it is called with.
_AS_IS, _TRANSPOSED = np.arange(2, dtype=np.int64)


@compiled
def frame_of(block: Block) -> Array:
    """The fields between the first two constants. Without a warm-up there are none."""
    if not block.constants.size:
        return block.fields[:0]
    return block.fields[int(block.constants[0]) : int(block.constants[1])]


@compiled
def _multiply(out: Array, scale: Array, vector: Array, transposed: np.int64, active: int) -> None:
    """out ← S·vector, or Sᵀ·vector."""
    for i in range(out.shape[0]):
        if len(scale) == 1:
            for c in range(active):
                out[i, c] = scale[0, i, c] * vector[i, c]
            continue
        for c in range(active):
            out[i, c] = 0.0
        for j in range(out.shape[0]):
            entry = scale[j, i] if transposed else scale[i, j]
            for c in range(active):
                out[i, c] += entry[c] * vector[j, c]


@compiled
def place(frame: Array, z: Array, active: int) -> Array:
    """x₀ + Sz, in the frame's scratch space."""
    x, _, origin = unstack(frame, 3)
    _multiply(x, frame[SCALE:], z, _AS_IS, active)
    for i in range(x.shape[0]):
        for c in range(active):
            x[i, c] += origin[i, c]
    return x


@compiled
def ask_in(frame: Array, target: Oracle, query: Query) -> None:
    """`ask` for the gradient, and perhaps the potential, in the frame's variables if there is a frame."""
    if not len(frame):
        ask(target, query)
        return
    x, gradient = place(frame, query.x, query.active), frame[1]
    ask(target, Query(x, query.potential, gradient, query.active, query.wants_potential, True))
    _multiply(query.gradient, frame[SCALE:], gradient, _TRANSPOSED, query.active)
