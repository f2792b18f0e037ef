import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.targets.bases.bent_quadratic import BentQuadratic
from samplerbench.targets.bases.product import diagonal


class Huber(BentQuadratic):
    """A strongly convex product whose Hessian jumps: by default Σ x²/2 + Huber(x).

    V(x) = Σ yᵢ²/2 + w Huber(yᵢ) with yᵢ = √λᵢ xᵢ, where Huber(y) is y²/2 for |y| ≤ 1 and |y| − ½ beyond.
    `condition` sets w and the λᵢ as for `log-cosh`.
    """

    name = "huber"

    def potential(self, x: Array) -> Array:
        y = self.stretch * x
        clipped = np.clip(y, -1.0, 1.0)
        return np.sum(0.5 * y**2 + self.bend * clipped * (y - 0.5 * clipped), axis=1)

    def gradient(self, x: Array) -> Array:
        y = self.stretch * x
        return self.stretch * (y + self.bend * np.clip(y, -1.0, 1.0))

    def hessian(self, x: Array) -> Array:
        return diagonal(self.stretch**2 * (1 + self.bend * (abs(self.stretch * x) <= 1)))

    @property
    def kinks(self) -> tuple[float, ...]:
        corner = self.precision**-0.5
        return (-corner, corner) if self.dim == 1 and self.condition > 1 else ()
