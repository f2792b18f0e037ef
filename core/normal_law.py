"""Normal laws: where chains start, and the form of a Gaussian target."""

from typing import NamedTuple

from samplerbench.core.arrays import Array


class NormalLaw(NamedTuple):
    """A normal law with independent coordinates, from which chains start.

    Attributes
    ----------
    mean, variance
        One number, or one for each coordinate. A variance of 0 gives a point.

    Examples
    --------
    >>> law = sb.chain_law("ula:step=0.1", "gaussian", start=sb.NormalLaw(mean=2, variance=1))
    >>> print(round(law.distance("w2", step=0).value, 6))
    2.0
    """

    mean: float | Array
    variance: float | Array


class FreeLaw(NormalLaw):
    """Independent normal coordinates on a target's free scale."""


class GaussianForm(NamedTuple):
    """N(mean, Q diag(1/precisions) Qᵀ). Q is `rotation`, or the identity where that is None."""

    mean: Array
    precisions: Array
    rotation: Array | None
