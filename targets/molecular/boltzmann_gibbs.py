from typing import Annotated

from pydantic import Field

from samplerbench.targets.molecular.wells_and_normals import Quartic, WellsAndNormals


class BoltzmannGibbs(WellsAndNormals):
    """The Boltzmann–Gibbs law of positions q in double wells and their momenta p.

    V(q, p) = β(U(q) + K(p)), with U = Σ 3qᵢ⁴/8 − 3qᵢ²/4 and K = |p|²/(2·`mass`). The first half of the
    coordinates is q.
    """

    name = "boltzmann-gibbs"

    beta: Annotated[float, Field(ge=1e-3, le=1e3)] = 8.0
    mass: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0

    @property
    def well(self) -> Quartic:
        return Quartic(3 * self.beta / 8, -3 * self.beta / 4)

    @property
    def precision(self) -> float:
        return self.beta / self.mass
