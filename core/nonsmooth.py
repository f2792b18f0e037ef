"""The term of a potential that a target may offer with its proximal map."""

from collections.abc import Callable
from typing import NamedTuple

from samplerbench.core.arrays import Array


class NonsmoothTerm(NamedTuple):
    """The convex g of V = f + g, where f is smooth. A target sets it as `nonsmooth_term`.

    Attributes
    ----------
    prox
        `prox(x, smoothing)` gives, for each row of x, the z that minimises g(z) + ‖z − x‖²/(2·smoothing).
    subgradient
        `subgradient(x)` gives what g adds to ∇f in the target's `gradient`.
    is_constraint
        Whether g is 0 on a convex set and +∞ outside it, so that `prox` is the projection.

    Examples
    --------
    >>> positive = sb.NonsmoothTerm(lambda x, smoothing: np.maximum(x, 0), np.zeros_like, is_constraint=True)
    >>> print(positive.prox(np.array([[-1.0, 2.0]]), 0.1))
    [[0. 2.]]
    """

    prox: Callable[[Array, float], Array]
    subgradient: Callable[[Array], Array]
    is_constraint: bool = False
