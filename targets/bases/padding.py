"""Targets that are hard in their first coordinate and Gaussian in the others."""

import numpy as np

from samplerbench.core.target import Factor, Target
from samplerbench.targets.strongly_convex.gaussian import Gaussian


def padded_factors(target: Target, precision: float) -> tuple[Factor, ...]:
    """The target's own one-dimensional form, then centred normals of this precision."""
    if target.dim == 1:
        return (Factor(target, np.arange(1)),)
    return (
        Factor(target.replace(dim=1), np.arange(1)),
        Factor(Gaussian(precision=precision), np.arange(1, target.dim)),
    )
