"""The two halves of a MALA move. Between them a caller evaluates whichever potential it samples."""

import math

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled
from samplerbench.core.simd import each
from samplerbench.core.sums import add_up


def mala_step(curvature: float, dim: int) -> float:
    """Half the best step for a round Gaussian, which would stall from a cold start."""
    return 0.7 / (curvature * math.cbrt(dim))


@compiled
def propose(y: Array, x: Array, gradient: Array, xi: Array, h: Array, spread: Array) -> None:
    """y = x − h∇V(x) + spread·ξ, where spread is √(2h)."""
    for i in range(x.shape[0]):
        for c in each(x.shape[1]):
            y[i, c] = x[i, c] - h[c] * gradient[i, c] + spread[c] * xi[i, c]


@compiled
def hastings(log_ratio: Array, gradient: Array, gradient_y: Array, xi: Array, spread: Array) -> None:
    """log q(y → x) − log q(x → y) = (|ξ|² − |ξ − √(h/2)(∇V(x) + ∇V(y))|²)/2, expanded."""

    def term(i: int, c: int) -> float:
        shift: float = 0.5 * spread[c] * (gradient[i, c] + gradient_y[i, c])
        return shift * (float(xi[i, c]) - 0.5 * shift)

    log_ratio[:] = 0.0
    add_up(log_ratio, len(xi), term)
