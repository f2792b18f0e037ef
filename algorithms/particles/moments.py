"""The mean and covariance of a cloud, and what methods that rest on them share."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from samplerbench.algorithms.particles.base import ParticleAlgorithm, finite
from samplerbench.core.arrays import Array
from samplerbench.core.target import Target

_FLAT = 1e-12  # a spread this small beside a coordinate's size may be rounding


class Whitened(NamedTuple):
    """x = mean + z·root, where z has mean 0 and covariance I. Covariances are normalised by the count."""

    mean: Array
    root: Array  # upper triangular: the covariance is rootᵀ·root
    z: Array


def whitened(x: Array) -> Whitened:
    """QR never forms the covariance, so rounding cannot cost that its definiteness."""
    mean, scale = x.mean(axis=0), math.sqrt(len(x))
    q, r = qr(x - mean, mode="economic", overwrite_a=True, check_finite=False)
    signs = np.copysign(1.0, np.diag(r))
    return Whitened(mean, finite(r) * (signs / scale)[:, None], q * (signs * scale))


class CovarianceAlgorithm(ParticleAlgorithm):
    """Needs a cloud that spans the whole space."""

    def least_particles(self, dim: int) -> int:
        return dim + 2

    def is_degenerate(self, x: Array) -> bool:
        return bool((np.diag(whitened(x).root) <= _FLAT * np.abs(x).max(axis=0)).any())

    def arrays_per_chain(self, target: Target) -> float:
        return 20  # a square matrix is smaller than the cloud
