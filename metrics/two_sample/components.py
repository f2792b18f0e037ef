"""Directions in which white points are far from normal: FastICA with an even and an odd contrast.

An even contrast alone is blind to two modes with weights near 0.2 and 0.8, whose tails look normal.
"""

from functools import lru_cache

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.metrics.two_sample.histograms import Singles
from samplerbench.runtime.numba.compiled import compiled

_ITERATIONS = 16
_REMEMBERED = 48  # every metric asks about the same sample, and the same 39 exact ones
_LANES = 256
_STARTS = (16, 48, 48)  # in each round, of which a quarter are for heavy tails: those are easier to climb


def _normal_constants() -> tuple[float, float, float]:
    """E tanh²Z, and the variances of tanh Z and tanh²Z that the mean and variance of Z leave unexplained."""
    z, weights = np.polynomial.hermite_e.hermegauss(80)
    t, weights = np.tanh(z), weights / weights.sum()
    mean = float(weights @ t**2)
    odd = mean - (weights @ (t * z)) ** 2
    even = weights @ t**4 - mean**2 - (weights @ (t**2 * (z**2 - 1))) ** 2 / 2
    return mean, float(odd), float(even)


_NORMAL_MEAN, _ODD_VARIANCE, _EVEN_VARIANCE = _normal_constants()


def nearest_rotation(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    rotation: Array = left @ right
    return rotation


@compiled
def _climb(t: Singles, sums: Singles, curvatures: Array) -> None:
    """Each row climbs odd·tanh + even·tanh², weighted by how much of each it has found.

    Its values of tanh become the slopes of that contrast.
    """
    n, one = t.shape[1], np.float32(1)
    first, second, third, fourth = sums[0], sums[1], sums[2], sums[3]
    for r in range(len(t)):
        row = t[r]
        for i in range(_LANES):  # separate sums, since one would not vectorise
            first[i] = second[i] = third[i] = fourth[i] = 0
        for start in range(0, n, _LANES):
            part = row[start : start + _LANES]
            for i in range(len(part)):
                value = part[i]
                square = value * value
                first[i] += value
                second[i] += square
                third[i] += square * value
                fourth[i] += square * square
        m1 = m2 = m3 = m4 = 0.0
        for i in range(_LANES):
            m1, m2, m3, m4 = m1 + first[i], m2 + second[i], m3 + third[i], m4 + fourth[i]
        odd, even = m1 / n / _ODD_VARIANCE, (m2 / n - _NORMAL_MEAN) / _EVEN_VARIANCE
        curvatures[r] = 2 * (odd * (m3 - m1) + even * (n - 4 * m2 + 3 * m4))
        constant, slope = np.float32(odd), np.float32(2 * even)
        for i in range(n):
            row[i] = (one - row[i] * row[i]) * (constant + slope * row[i])


def _fast_ica(points: Singles, rotation: Array) -> tuple[Array, Array]:
    """From these orthonormal rows, which may be fewer than the dimension."""
    t = np.empty((len(rotation), points.shape[1]), np.float32)
    sums, curvatures = np.empty((4, _LANES), np.float32), np.empty(len(rotation))
    for _ in range(_ITERATIONS):
        np.tanh(np.matmul(rotation.astype(np.float32), points, out=t), out=t)
        _climb(t, sums, curvatures)
        update = t @ points.T - curvatures[:, None] * rotation
        previous, rotation = rotation, nearest_rotation(update)
        if np.abs(np.vecdot(previous, rotation)).min() > 1 - 1e-4:
            break
    return rotation, np.linalg.norm(update, axis=1) / points.shape[1]


@lru_cache(maxsize=_REMEMBERED)
def _components(numbers: bytes, dim: int) -> tuple[Array, Array]:
    return _fast_ica(np.frombuffer(numbers, np.float32).reshape(dim, -1), np.eye(dim))


def independent_components(white: Array) -> tuple[Array, Array]:
    """A rotation of these (dim, n) points, and how far from normal each of its rows finds them."""
    return _components(white.astype(np.float32).tobytes(), len(white))


def _starts(points: Singles, count: int) -> Array:
    """The covariance weighted by the radius is small along light tails, and large along heavy ones."""
    squares = np.einsum("ij,ij->j", points, points)
    weights = np.tanh((squares - squares.mean()) / (2 * squares.std() + 1e-9))
    vectors = np.linalg.eigh((points * weights) @ points.T)[1].T.astype(float)
    return vectors if len(vectors) <= count else np.roll(vectors, count // 4, axis=0)[:count]


def _negentropies(rows: Singles) -> Array:
    """About the KL of each standardised row from the normal law."""
    t = np.tanh(rows)
    odd, even = t.mean(axis=1), (t**2).mean(axis=1) - _NORMAL_MEAN
    return np.asarray((odd**2 / _ODD_VARIANCE + even**2 / _EVEN_VARIANCE) / 2)


def least_normal_directions(white: Array, least: float) -> Array:
    """Orthonormal rows, along each of which these points are further than a KL of `least` from normal.

    Too few points for all components can still show some. Once those are left out, others may show.
    """
    points, rest = white.astype(np.float32), np.eye(len(white))
    found = rest[:0]
    for count in _STARTS:
        rows = _fast_ica(points, _starts(points, count))[0]
        rows = rows[_negentropies(rows.astype(np.float32) @ points) > least]
        found = np.vstack([found, rows @ rest])
        if len(rows) in (0, len(rest)):
            break
        others = np.linalg.svd(rows)[2][len(rows) :]
        points, rest = others.astype(np.float32) @ points, others @ rest
    return found
