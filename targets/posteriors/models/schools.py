"""The hierarchical model of the eight schools.

yⱼ ~ N(θⱼ, σⱼ²), θⱼ ~ N(μ, τ²), μ ~ N(0, 5²) and τ ~ half-Cauchy(0, 5). V keeps every constant, so that the
normaliser is the evidence.
"""

import math

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.numerics import exp, log
from samplerbench.core.oracle import Query
from samplerbench.formats.model_data import ModelData
from samplerbench.targets.posteriors.posterior import Model
from samplerbench.targets.posteriors.transforms import POSITIVE, REAL, non_centred

PRIOR_SCALE = 5.0  # of μ and of τ


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    x, potential, gradient, active = query.x, query.potential, query.gradient, query.active
    count, constant, prior = x.shape[0] - 2, parameters[-1], 1 / PRIOR_SCALE**2
    mu, tau = x[count], x[count + 1]
    precision = np.empty(active)
    for c in range(active):
        precision[c] = 1.0 / (tau[c] * tau[c])
    if query.wants_potential:
        for c in range(active):
            of_tau = log(1.0 + prior * tau[c] * tau[c]) + count * log(tau[c])
            potential[c] = constant + 0.5 * prior * mu[c] * mu[c] + of_tau
        for j in range(count):
            y, weight = parameters[j], parameters[count + j]
            for c in range(active):
                potential[c] += 0.5 * (weight * (x[j, c] - y) ** 2 + precision[c] * (x[j, c] - mu[c]) ** 2)
    if query.wants_gradient:
        by_mu, by_tau = gradient[count], gradient[count + 1]  # the latter times τ, until the end
        for c in range(active):
            by_mu[c] = prior * mu[c]
            by_tau[c] = count + 2.0 * prior / (precision[c] + prior)
        for j in range(count):
            y, weight = parameters[j], parameters[count + j]
            for c in range(active):
                gradient[j, c] = precision[c] * (x[j, c] - mu[c])
            for c in range(active):
                by_mu[c] -= gradient[j, c]
                by_tau[c] -= gradient[j, c] * (x[j, c] - mu[c])
            for c in range(active):
                gradient[j, c] += weight * (x[j, c] - y)
        for c in range(active):
            by_tau[c] /= tau[c]


@compiled
def _non_centred_kernel(parameters: Array, query: Query) -> None:
    """In (z, μ, log τ), where θ = μ + τz. At a tiny τ, z could not be recovered from θ."""
    z, potential, gradient, active = query.x, query.potential, query.gradient, query.active
    count, constant, prior = z.shape[0] - 2, parameters[-1], 1 / PRIOR_SCALE**2
    mu, log_tau = z[count], z[count + 1]
    tau, pull = unstack(np.empty((2, active)), 2)
    for c in range(active):
        tau[c] = exp(log_tau[c])
    if query.wants_potential:
        for c in range(active):
            potential[c] = constant + 0.5 * prior * mu[c] ** 2 + log(1.0 + prior * tau[c] ** 2) - log_tau[c]
        for j in range(count):
            y, weight = parameters[j], parameters[count + j]
            for c in range(active):
                potential[c] += 0.5 * (weight * (mu[c] + tau[c] * z[j, c] - y) ** 2 + z[j, c] ** 2)
    if query.wants_gradient:
        by_mu, by_log_tau = gradient[count], gradient[count + 1]
        for c in range(active):
            by_mu[c] = prior * mu[c]
            by_log_tau[c] = 1.0 - 2.0 / (1.0 + prior * tau[c] ** 2)
        for j in range(count):
            y, weight = parameters[j], parameters[count + j]
            for c in range(active):
                pull[c] = weight * (mu[c] + tau[c] * z[j, c] - y)
                by_mu[c] += pull[c]
            for c in range(active):
                gradient[j, c] = z[j, c] + tau[c] * pull[c]
                by_log_tau[c] += tau[c] * pull[c] * z[j, c]


def schools(y: Array, sigma: Array, centred: bool = False) -> Model:
    """Unless it is centred, the free coordinate of θⱼ is (θⱼ − μ)/τ."""
    effect = REAL if centred else non_centred("mu", "tau")
    constraints = {f"theta[{j + 1}]": effect for j in range(len(y))} | {"mu": REAL, "tau": POSITIVE}
    constant = (
        (len(y) + 0.5) * math.log(math.tau) + np.log(sigma).sum() + math.log(PRIOR_SCALE**2 * math.pi / 2)
    )
    parameters = np.concatenate([y, sigma**-2.0, [constant]])
    return Model(constraints, _kernel, parameters, None if centred else _non_centred_kernel)


def schools_from(data: ModelData) -> Model:
    count = data.count("J")
    return schools(data.array("y", count), data.array("sigma", count, positive=True))
