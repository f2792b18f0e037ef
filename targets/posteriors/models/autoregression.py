"""For t > K, yₜ ~ N(α + Σₖ βₖyₜ₋ₖ, σ²), with α and each βₖ ~ N(0, 10²) and σ ~ half-Cauchy(0, 2.5)."""

import numpy as np

from samplerbench.formats.model_data import ModelData
from samplerbench.targets.posteriors.model import PosteriorModel
from samplerbench.targets.posteriors.models.regression import Regression, betas


def autoregression_from(data: ModelData) -> PosteriorModel:
    order, size = data.count("K"), data.count("T")
    y = data.array("y", size)
    if order >= size:
        raise data.fault("K", "less than T")
    design = np.column_stack([np.ones(size - order), *(y[order - lag : -lag] for lag in range(1, order + 1))])
    names = ["alpha", *betas(order)]
    return Regression(names, design, y[order:], coefficient_scale=10, noise_prior="cauchy", noise_scale=2.5)
