"""y ~ N(Xβ, σ²), with each βₖ ~ N(0, 10²) and σ ~ half-N(0, 10²)."""

from samplerbench.formats.model_data import ModelData
from samplerbench.targets.posteriors.model import PosteriorModel
from samplerbench.targets.posteriors.models.regression import Regression, betas


def linear_from(data: ModelData) -> PosteriorModel:
    size, count = data.count("N"), data.count("D")
    design, y = data.array("X", size, count), data.array("y", size)
    return Regression(betas(count), design, y, coefficient_scale=10, noise_prior="normal", noise_scale=10)
