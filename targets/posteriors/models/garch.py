"""GARCH(1, 1): yₜ ~ N(μ, vₜ), with v₁ given and vₜ = α₀ + α₁(yₜ₋₁ − μ)² + β₁vₜ₋₁.

The prior is flat on α₀ > 0, 0 < α₁ < 1 and 0 < β₁ < 1 − α₁.
"""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.numerics import log
from samplerbench.core.oracle import Query
from samplerbench.formats.model_data import ModelData
from samplerbench.targets.posteriors.posterior import Model
from samplerbench.targets.posteriors.transforms import FRACTION, POSITIVE, REAL, below_complement


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    potential, gradient, active = query.potential, query.gradient, query.active
    mu, alpha0, alpha1, beta1 = unstack(query.x, 4)
    variance, error, by_variance = unstack(np.empty((3, active)), 3)
    slopes = np.zeros((4, active))  # of vₜ in each parameter, carried forwards with it
    variance[:] = parameters[0]
    if query.wants_potential:
        potential[:active] = 0.0
    if query.wants_gradient:
        gradient[:, :active] = 0.0
    for y in parameters[1:]:
        for c in range(active):
            error[c] = y - mu[c]
        if query.wants_potential:
            for c in range(active):
                potential[c] += 0.5 * (log(variance[c]) + error[c] * error[c] / variance[c])
        if query.wants_gradient:
            for c in range(active):
                precision = 1.0 / variance[c]
                gradient[0, c] -= error[c] * precision
                by_variance[c] = 0.5 * precision * (1.0 - error[c] * error[c] * precision)
            for i in range(4):
                for c in range(active):
                    gradient[i, c] += by_variance[c] * slopes[i, c]
                    slopes[i, c] *= beta1[c]
            for c in range(active):
                slopes[0, c] -= 2.0 * alpha1[c] * error[c]
                slopes[1, c] += 1.0
            for c in range(active):
                slopes[2, c] += error[c] * error[c]
                slopes[3, c] += variance[c]
        for c in range(active):
            variance[c] = alpha0[c] + alpha1[c] * error[c] * error[c] + beta1[c] * variance[c]


def garch_from(data: ModelData) -> Model:
    constraints = {"mu": REAL, "alpha0": POSITIVE, "alpha1": FRACTION, "beta1": below_complement("alpha1")}
    first_variance = data.array("sigma1", positive=True) ** 2
    return Model(constraints, _kernel, np.append(first_variance, data.array("y", data.count("T"))))
