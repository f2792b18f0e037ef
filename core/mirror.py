"""The mirror map that a target may offer."""

from collections.abc import Callable
from typing import NamedTuple

from samplerbench.core.arrays import Array


class MirrorMap(NamedTuple):
    """A strictly convex φ on a target's support, for the mirror methods. A target sets it as `mirror_map`.

    Attributes
    ----------
    moved
        `moved(x, shift)` gives (∇φ)⁻¹(∇φ(x) + shift). Like the next two, it takes points as rows.
    spread
        `spread(x, xi)` gives B·xi, where BBᵀ = ∇²φ(x).
    hessian
        `hessian(x)` gives ∇²φ(x), as (n, dim, dim).
    curvature
        That of V relative to φ, where the mass is. It sets default steps.
    reach
        The largest change of a coordinate of ∇φ over which ∇²φ stays comparable.

    Examples
    --------
    >>> entropic = sb.MirrorMap(  # φ = Σ x log x − x
    ...     moved=lambda x, shift: x * np.exp(shift),
    ...     spread=lambda x, xi: xi / np.sqrt(x),
    ...     hessian=lambda x: np.eye(x.shape[1]) / x[:, None],
    ...     curvature=1.0,
    ...     reach=2.0,
    ... )
    >>> print(entropic.moved(np.array([[1.0, 2.0]]), np.log(3)))
    [[3. 6.]]
    """

    moved: Callable[[Array, Array], Array]
    spread: Callable[[Array, Array], Array]
    hessian: Callable[[Array], Array]
    curvature: float
    reach: float
