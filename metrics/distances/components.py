"""Directions in which white points are far from normal: FastICA with an even and an odd contrast.

An even contrast alone is blind to two modes with weights near 0.2 and 0.8, whose tails look normal.
"""

import numpy as np

from samplerbench.core.arrays import Array

_ITERATIONS = 16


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
    left, _, right = np.linalg.svd(matrix)
    rotation: Array = left @ right
    return rotation


def independent_components(white: Array) -> tuple[Array, Array]:
    """A rotation of these (dim, n) points, and how far from normal each of its rows finds them."""
    dim, n = white.shape
    points, rotation = white.astype(np.float32), np.eye(dim)
    for _ in range(_ITERATIONS):
        t = np.tanh(rotation.astype(np.float32) @ points)
        squares = t * t
        m1, m2, m3, m4 = (
            each / n
            for each in (t.sum(1), squares.sum(1), np.vecdot(t, squares), np.vecdot(squares, squares))
        )
        # Each row climbs odd·tanh + even·tanh², weighted by how much of each it has found.
        odd, even = m1 / _ODD_VARIANCE, (m2 - _NORMAL_MEAN) / _EVEN_VARIANCE
        slopes = (1 - squares) * (odd[:, None] + 2 * even[:, None] * t)
        curvatures = 2 * odd * (m3 - m1) + 2 * even * (1 - 4 * m2 + 3 * m4)
        update = slopes @ points.T / n - curvatures[:, None] * rotation
        previous, rotation = rotation, nearest_rotation(update)
        if np.abs(np.vecdot(previous, rotation)).min() > 1 - 1e-4:
            break
    return rotation, np.linalg.norm(update, axis=1)
