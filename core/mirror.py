"""The mirror map that a target may offer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import MATRIX, address


class MirrorMap(NamedTuple):
    """A strictly convex φ on the target's support, as compiled kernels that change (dim, chains) arrays."""

    move: Callable[[Array, Array], None]  # (x, δ): x ← (∇φ)⁻¹(∇φ(x) + δ)
    spread: Callable[[Array, Array], None]  # (x, ξ): ξ ← Bξ, where BBᵀ = ∇²φ(x)
    curvature: float  # of V relative to φ, where the mass is. It sets default steps
    reach: float  # the largest change of a coordinate of ∇φ over which ∇²φ stays comparable

    @property
    def addresses(self) -> Array:
        """Of `move` and `spread`, as `Program.constants` can hold them."""
        found = [address(kernel, MATRIX, MATRIX) for kernel in (self.move, self.spread)]
        return np.array(found, dtype=np.int64).view(np.float64)

    def moved(self, x: Array, shift: Array) -> Array:
        """`move` for points as rows."""
        columns = np.array(x.T, order="C")
        self.move(columns, np.array(shift.T, order="C"))
        return columns.T

    def hessian(self, x: Array) -> Array:
        """∇²φ at each row of x, as (n, dim, dim)."""
        n, dim = x.shape
        roots = np.tile(np.eye(dim), n)
        self.spread(np.repeat(x.T, dim, axis=1), roots)
        roots = roots.reshape(dim, n, dim)
        return np.asarray(np.einsum("ink,jnk->nij", roots, roots))
