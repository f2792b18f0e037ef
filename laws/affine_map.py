"""Gaussian transitions z′ = Az + c + noise, as independent blocks. The last axis counts the blocks."""

import math
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array

_CHUNK = 4096  # blocks whose powers stay in the cache
_FORGOTTEN = 1e-40


def times(a: Array, b: Array) -> Array:
    """The matrix product of each block."""
    if a.shape[2] == b.shape[2] == 1:
        return (a[:, :, 0] @ b[:, :, 0])[:, :, None]
    product: Array = np.einsum("ijb,jkb->ikb", a, b)
    return product


class Normal(NamedTuple):
    mean: Array  # (size, 1, blocks)
    covariance: Array  # (size, size, blocks)


class AffineMap(NamedTuple):
    matrix: Array  # (size, size, blocks)
    offset: Array  # (size, 1, blocks)
    covariance: Array  # of the noise

    def __call__(self, law: Normal) -> Normal:
        spread = times(times(self.matrix, law.covariance), self.matrix.transpose(1, 0, 2))
        return Normal(times(self.matrix, law.mean) + self.offset, spread + self.covariance)

    def repeated(self, law: Normal, steps: float) -> Normal:
        """The law after this many steps, by repeated squaring. With inf, the map must be stable."""
        chunks = [slice(first, first + _CHUNK) for first in range(0, self.matrix.shape[2], _CHUNK)]
        count = 2**80 if steps == math.inf else int(steps)
        laws = [
            AffineMap(*(a[..., c] for a in self))._repeated(Normal(*(a[..., c] for a in law)), count)
            for c in chunks
        ]
        return Normal(*(np.concatenate(parts, axis=2) for parts in zip(*laws, strict=True)))

    def _repeated(self, law: Normal, steps: int) -> Normal:
        power = self
        while steps:
            if np.abs(power.matrix).max() < _FORGOTTEN:
                return Normal(power.offset, power.covariance)
            if steps & 1:
                law = power(law)
            if steps := steps >> 1:
                noise = power(Normal(power.offset, power.covariance))
                power = AffineMap(times(power.matrix, power.matrix), *noise)
        return law

    def radii(self) -> Array:
        """The spectral radius of each block."""
        a = self.matrix
        if len(a) == 1:
            radii = np.abs(a[0, 0])
        elif len(a) == 2:
            centre, discriminant = (a[0, 0] + a[1, 1]) / 2, (a[0, 0] - a[1, 1]) ** 2 / 4 + a[0, 1] * a[1, 0]
            root = np.sqrt(np.abs(discriminant))
            radii = np.where(discriminant < 0, np.hypot(centre, root), np.abs(centre) + root)
        else:
            radii = np.abs(np.linalg.eigvals(a.transpose(2, 0, 1))).max(axis=1)
        return np.asarray(radii, dtype=np.float64)
