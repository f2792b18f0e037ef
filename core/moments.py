"""The moments of a target that b² is held against, with their standard errors."""

from typing import NamedTuple, Self

import numpy as np

from samplerbench.core.arrays import Array


class Moments(NamedTuple):
    """The first moments of each coordinate x, as arrays (dim,).

    Attributes
    ----------
    mean, variance
        E[x] and Var[x].
    square_mean, square_variance
        E[x²] and Var[x²].
    mean_error, square_mean_error
        The standard errors of the two means. They are 0 where the moments are exact.
    """

    mean: Array
    variance: Array
    square_mean: Array
    square_variance: Array
    mean_error: Array
    square_mean_error: Array

    @classmethod
    def exact(cls, first: Array, second: Array, fourth: Array) -> Self:
        """From E[x], E[x²] and E[x⁴]."""
        no_error = np.zeros_like(first)
        return cls(first, second - first**2, second, fourth - second**2, no_error, no_error)
