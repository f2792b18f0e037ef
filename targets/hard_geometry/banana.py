from typing import Annotated

from pydantic import Field

from samplerbench.core.component import Dimension
from samplerbench.core.target import NormalLaw
from samplerbench.targets.bases.twisted import Twist, TwistedGaussian

_LENGTH = 10.0


class Banana(TwistedGaussian):
    """A long Gaussian that is bent into a parabola.

    x₁ ~ N(0, 10²) and x₂ ~ N(bend·(x₁² − 100), 1). Further coordinates are standard normal.
    """

    name = "banana"

    dim: Annotated[Dimension, Field(ge=2)] = 2
    bend: Annotated[float, Field(gt=0, le=10)] = 0.03

    @property
    def twist(self) -> Twist:
        return Twist(1, centre=0.0, length=_LENGTH, bend=self.bend, lift=-self.bend * _LENGTH**2, width=1.0)

    @property
    def start(self) -> NormalLaw:
        """On one arm, two standard deviations out, and as narrow as the arm is there."""
        slope = 4 * self.bend * _LENGTH
        mean = self.each_pair(2 * _LENGTH, 3 * self.bend * _LENGTH**2, 3.0)
        return NormalLaw(mean, self.each_pair(1 / (1 + slope**2), 1.0, 1.0))
