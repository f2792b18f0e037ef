"""Total variation between product laws, from the law of their log ratio.

The log ratio is a sum over coordinates, so the transform M(t) = ∫ √(pq)·(p/q)^(it) is a product, and
TV = (1/2π) ∫ (1 − Re M(t))/(¼ + t²) dt. The integrand has no pole, and the trapezoid rule is exact for it
once 2π over the spacing exceeds the range of the log ratio.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import expm1, psi

from samplerbench.core.arrays import Array

Complexes = NDArray[np.complex128]

_WIDEST = 80.0  # √(pq) leaves a weight of e⁻⁴⁰ to log ratios beyond this
_MOST_TERMS = 2048


def product_tv(log_transform: Callable[[Array], Complexes], tolerance: float = 1e-9) -> tuple[float, float]:
    """TV and a bound on its error, given log M, which is asked for at evenly spaced t."""
    log_affinity = float(log_transform(np.zeros(1))[0].real)
    if not log_affinity > -36:
        return 1.0, 0.0
    if log_affinity >= 0:
        return 0.0, 0.0
    spread = math.sqrt(-8 * log_affinity)  # about the standard deviation of the log ratio
    spacing = 2 * math.pi / min(_WIDEST, 40 * spread)
    total, done = -2 * math.expm1(log_affinity), 1
    while True:
        t: Array = np.arange(done, done + max(32, done // 2), dtype=np.float64) * spacing
        logs = log_transform(t)
        total -= float(np.sum(expm1(logs).real / (0.25 + t * t)))
        done += len(t)
        # The remaining terms with M left out: Σ 1/(¼ + t²) is a digamma function.
        rest = 2 / spacing * float(psi(done + 0.5j / spacing).imag)
        neglected = rest * float(np.exp(logs.real).max())
        if neglected < tolerance * total or done >= _MOST_TERMS:
            return min(1.0, spacing / math.pi * (total + rest)), spacing / math.pi * neglected
