"""A posterior with constrained parameters, and its counterpart on the free scale."""

from functools import cached_property

import numpy as np

from samplerbench.core.arrays import Array, with_columns
from samplerbench.core.models.model import CompiledModel
from samplerbench.core.normal_law import FreeLaw
from samplerbench.core.target import NormalLaw, Target
from samplerbench.targets.bases.from_data import DimFromData
from samplerbench.targets.bases.pilot import pilot_curvature
from samplerbench.targets.posteriors.model import PosteriorModel


class Posterior(DimFromData):
    """A subclass gives its `model`, and its ground truth. All that it declares is natural."""

    family = "posterior"

    @cached_property
    def model(self) -> PosteriorModel | CompiledModel:
        raise self.lacks("model")

    def check(self) -> None:
        self.set_dim(len(self.names))

    @property
    def names(self) -> tuple[str, ...]:
        return self.model.names

    @cached_property
    def free(self) -> "FreePosterior":
        return FreePosterior(self)

    def to_free(self, x: Array) -> Array:
        return self.model.to_free(with_columns(x, self.dim, self.spec))

    def to_natural(self, z: Array) -> Array:
        return self.model.to_natural(with_columns(z, self.model.free_dim, self.spec))

    @property
    def numbers_per_point(self) -> float:
        return self.model.numbers_per_point

    def potential(self, x: Array) -> Array:
        return self.model.natural_potential(x)

    def gradient(self, x: Array) -> Array:
        if isinstance(self.model, CompiledModel):
            raise self.lacks("gradient on the natural scale. Use target.free.gradient")
        return self.model.natural_gradient(x)

    @property
    def start(self) -> NormalLaw:
        return FreeLaw(*self.free.start)


class FreePosterior(Target):
    """What algorithms run on. Its potential holds the Jacobian, so that the normaliser is the same."""

    family = "posterior"

    natural: Posterior

    def __init__(self, natural: Posterior) -> None:
        vars(self).update(dim=natural.model.free_dim, natural=natural)
        if isinstance(natural.model, CompiledModel):
            vars(self)["compiled_model"] = natural.model

    @property
    def spec(self) -> str:
        return self.natural.spec

    @property
    def offers(self) -> frozenset[str]:
        return self.natural.offers & {"gradient", "exact draws"}

    @property
    def numbers_per_point(self) -> float:
        return self.natural.model.numbers_per_point

    def potential(self, x: Array) -> Array:
        return self.natural.model.free_potential(x)

    def gradient(self, x: Array) -> Array:
        return self.natural.model.free_gradient(x)

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        return self.natural.to_free(np.asarray(self.natural.truth.compute_draws(n, rng)))

    @property
    def log_normaliser(self) -> float | None:
        return self.natural.truth.log_normaliser

    @cached_property
    def curvature(self) -> float:
        return pilot_curvature(self)

    @property
    def start(self) -> NormalLaw:
        """Near the origin, where every effect is 0 and every scale is 1. It knows nothing of the data."""
        return NormalLaw(0.0, 0.1)
