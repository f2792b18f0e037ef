"""A plug-in for the benchmark of laws: a product along rotated axes, as a user declares one."""

from functools import cached_property

import numpy as np
from scipy.fft import dct

import samplerbench as sb


class RotatedLogCosh(sb.Target):
    name = "rotated-log-cosh"
    family = "strongly-convex"

    @cached_property
    def product(self) -> np.ndarray:
        return np.asarray(dct(np.eye(self.dim), norm="ortho"))

    def potential(self, x: np.ndarray) -> np.ndarray:
        y = x @ self.product
        return np.asarray((y * y / 2 + np.logaddexp(y, -y)).sum(axis=1))

    def gradient(self, x: np.ndarray) -> np.ndarray:
        y = x @ self.product
        return np.asarray((y + np.tanh(y)) @ self.product.T)
