import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.targets.bases.bent_quadratic import BentQuadratic
from samplerbench.targets.bases.product import diagonal


def _log_cosh(y: Array) -> Array:
    """From tanh y, by two identities: the first does not cancel near 0, nor the second far out."""
    near, tanh = abs(y) < 1, np.tanh(y)
    logarithm = np.log1p(np.where(near, -(tanh**2), abs(tanh)))
    return np.where(near, -0.5 * logarithm, abs(y) - logarithm)


class LogCosh(BentQuadratic):
    """A smooth, strongly convex product that is not Gaussian: by default Σ x²/2 + log cosh x.

    V(x) = Σ yᵢ²/2 + w log cosh yᵢ with yᵢ = √λᵢ xᵢ.
    For d = 1, λ is `precision` and w = `condition` − 1. In more dimensions w is at most 1. The rest of the
    condition comes from the λᵢ, which are log-spaced from m to L/(1 + w).
    """

    name = "log-cosh"

    def potential(self, x: Array) -> Array:
        y = self.stretch * x
        return np.sum(0.5 * y**2 + self.bend * _log_cosh(y), axis=1)

    def gradient(self, x: Array) -> Array:
        y = self.stretch * x
        return self.stretch * (y + self.bend * np.tanh(y))

    def hessian(self, x: Array) -> Array:
        return diagonal(self.stretch**2 * (1 + self.bend * (1 - np.tanh(self.stretch * x) ** 2)))
