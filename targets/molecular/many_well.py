from samplerbench.targets.molecular.wells_and_normals import Quartic, WellsAndNormals


class ManyWell(WellsAndNormals):
    """The many-well of Wu, Köhler and Noé (2020), with 2^(d/2) modes of unequal weight.

    V(x) = Σ xᵢ⁴ − 6xᵢ² − xᵢ/2 over the first half of the coordinates, plus Σ xᵢ²/2 over the second.
    """

    name = "many-well"

    @property
    def well(self) -> Quartic:
        return Quartic(1.0, -6.0, -0.5)
