"""Leapfrog steps in a row. The two half kicks between them are one, so each takes one pass over memory."""

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled
from samplerbench.core.simd import each
from samplerbench.core.sums import add_up


@compiled
def leap(y: Array, x: Array, v: Array, gradient: Array, h: Array, share: float) -> None:
    """v ← v − share·h∇V, then y ← x + hv, for the first `h.size` chains. `y` may be `x`."""
    for i in range(x.shape[0]):
        for c in each(h.size):
            velocity = v[i, c] = v[i, c] - share * h[c] * gradient[i, c]
            y[i, c] = x[i, c] + h[c] * velocity


@compiled
def landing_energy(energy: Array, v: Array, gradient: Array, h: Array) -> None:
    """½|v − ½h∇V|²: the kinetic energy after the last half kick."""
    for c in each(h.size):
        energy[c] = 0.0
    add_up(energy[: h.size], len(v), lambda i, c: 0.5 * (v[i, c] - 0.5 * h[c] * gradient[i, c]) ** 2)
