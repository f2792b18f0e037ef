"""Finds the kinks and jumps of functions, by zooming in on wherever a polynomial does not fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Unsupported

_NODES = (np.polynomial.chebyshev.chebpts2(13) + 1) / 2
_TOP_COEFFICIENTS = np.linalg.inv(np.polynomial.chebyshev.chebvander(2 * _NODES - 1, 12))[-2:]
VIEWS = 2**13  # intervals in which a narrow branch is looked for
_ZOOM = 4
_DEPTHS = 18
_KINK_DEPTH = 4  # an analytic function fits before this


class Roughness(NamedTuple):
    kinks: Array  # of all the functions; jumps are among them
    jumps: bool


def roughness(
    function: Callable[[Indices, Array], Array], count: int, edges: Array, magnitude: float, views: int = 0
) -> Roughness:
    """`function(which, t)` gives (point, output) for `count` functions, from numbers of this magnitude.

    A narrow branch can hide between the nodes, so it zooms in everywhere while that takes at most `views`.
    """
    which = np.repeat(np.arange(count), len(edges) - 1)
    left, width = np.tile(edges[:-1], count), np.tile(np.diff(edges), count)
    kinks, size, everywhere = np.empty(0), None, len(which)
    for depth in range(_DEPTHS):
        t = np.clip(left[:, None] + width[:, None] * _NODES, edges[0], edges[-1])
        values = function(np.repeat(which, len(_NODES)), t.ravel()).reshape(*t.shape, -1)
        size = np.abs(values).max(axis=(1, 2)) if size is None else size
        misfit = np.abs(_TOP_COEFFICIENTS @ values).max(axis=(1, 2))
        rough = misfit > 1e-10 * size + 1e-14 * magnitude
        rough |= depth < _KINK_DEPTH and len(rough) * _ZOOM <= views and len(rough) == everywhere
        everywhere *= _ZOOM
        if not rough.any():
            return Roughness(kinks, False)
        if depth >= _KINK_DEPTH:
            if rough.sum() > 48 * count:
                raise Unsupported("its step is not smooth")
            # A closer view of a kink replaces the last one.
            found = (left + width / 2)[rough]
            replaced = (np.abs(kinks[:, None] - found) < _ZOOM * width.max()).any(axis=1)
            kinks = np.concatenate([kinks[~replaced], found])
        jumps = bool((rough & (misfit > 1e-6 * size + 1e-12 * magnitude)).any())
        which, left, width, size = (np.repeat(a[rough], _ZOOM) for a in (which, left, width / _ZOOM, size))
        left += width * np.resize(np.arange(_ZOOM), len(left))
    return Roughness(kinks, jumps)
