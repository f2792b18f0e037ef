from typing import Annotated

from pydantic import Field

from samplerbench.core.component import Dimension
from samplerbench.core.target import NormalLaw
from samplerbench.targets.bases.twisted import Twist, TwistedGaussian


class Rosenbrock(TwistedGaussian):
    """Rosenbrock's narrow, curved valley, in each pair of coordinates.

    V = Σ (x − 1)²/2 + stiffness·(y − x²)²/2 over the pairs (x, y). With stiffness 100 it is half of the
    optimisers' test function. A coordinate that is left over is standard normal.
    """

    name = "rosenbrock"

    dim: Annotated[Dimension, Field(ge=2)] = 2
    stiffness: Annotated[float, Field(ge=1e-2, le=1e6)] = 10.0

    @property
    def twist(self) -> Twist:
        return Twist(self.dim // 2, centre=1.0, length=1.0, bend=1.0, lift=0.0, width=self.stiffness**-0.5)

    @property
    def start(self) -> NormalLaw:
        """In the valley at (−1, 1), on the far side of the bend."""
        narrow = 1 / (1 + 4 * self.stiffness)
        return NormalLaw(self.each_pair(-1.0, 1.0, 3.0), self.each_pair(narrow, narrow, 1.0))
