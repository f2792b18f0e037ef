"""A child's test score ~ N(β₁ + β₂ × the mother's IQ, σ²), with β flat and σ ~ half-Cauchy(0, 2.5)."""

import numpy as np

from samplerbench.formats.model_data import ModelData
from samplerbench.targets.posteriors.model import PosteriorModel
from samplerbench.targets.posteriors.models.regression import Regression, betas


def kid_scores_from(data: ModelData) -> PosteriorModel:
    size = data.count("N")
    iq, y = data.array("mom_iq", size), data.array("kid_score", size)
    design = np.column_stack([np.ones(size), iq])
    return Regression(betas(2), design, y, coefficient_scale=np.inf, noise_prior="cauchy", noise_scale=2.5)
