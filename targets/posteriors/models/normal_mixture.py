"""y ~ θ·N(μ₁, σ₁²) + (1 − θ)·N(μ₂, σ₂²) with μ₁ < μ₂. Each μ and σ is N(0, 2²), and θ ~ Beta(5, 5)."""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.numerics import exp, log
from samplerbench.core.oracle import Query
from samplerbench.formats.model_data import ModelData
from samplerbench.targets.posteriors.posterior import Model
from samplerbench.targets.posteriors.transforms import FRACTION, POSITIVE, REAL, above

_PRIOR = 1 / 2**2
_PRIOR_COUNT = 4.0  # Beta(5, 5) is worth this many data in each component
_BATCH = 512  # a product of this many factors of at most 2 cannot overflow, and takes one logarithm


@compiled
def _kernel(y: Array, query: Query) -> None:
    x, potential, gradient, active = query.x, query.potential, query.gradient, query.active
    # For each component: 1/σ, log(weight/σ), a datum's standard score s and its share r, then Σr, Σrs, Σrs².
    inverse, level, score, share, count, first, second = unstack(np.zeros((7, 2, active)), 7)
    total, product, gap = unstack(np.zeros((3, active)), 3)
    for k in range(2):
        for c in range(active):
            weight = 1.0 - x[4, c] if k else x[4, c]
            inverse[k, c], level[k, c] = 1.0 / x[2 + k, c], log(weight / x[2 + k, c])
            total[c] += 0.5 * _PRIOR * (x[k, c] ** 2 + x[2 + k, c] ** 2) - _PRIOR_COUNT * log(weight)

    for start in range(0, len(y), _BATCH):
        product[:] = 1.0
        for datum in y[start : start + _BATCH]:
            for k in range(2):
                for c in range(active):
                    score[k, c] = (datum - x[k, c]) * inverse[k, c]
            for c in range(active):
                one, other = level[0, c] - 0.5 * score[0, c] ** 2, level[1, c] - 0.5 * score[1, c] ** 2
                total[c] -= one if one > other else other
                gap[c] = one - other
            for c in range(active):
                # The floor keeps clear of subnormal numbers, which are slow.
                odds = exp(-500.0 if abs(gap[c]) > 500.0 else -abs(gap[c]))
                product[c] *= 1.0 + odds
                share[0, c] = (1.0 if gap[c] > 0 else odds) / (1.0 + odds)
            if query.wants_gradient:
                for k in range(2):
                    for c in range(active):
                        own = 1.0 - share[0, c] if k else share[0, c]
                        count[k, c] += own
                        first[k, c] += own * score[k, c]
                        second[k, c] += own * score[k, c] ** 2
        for c in range(active):
            total[c] -= log(product[c])

    if query.wants_potential:
        for c in range(active):
            potential[c] = total[c]
    if query.wants_gradient:
        for k in range(2):
            for c in range(active):
                gradient[k, c] = _PRIOR * x[k, c] - first[k, c] * inverse[k, c]
                gradient[2 + k, c] = _PRIOR * x[2 + k, c] + (count[k, c] - second[k, c]) * inverse[k, c]
        for c in range(active):
            gradient[4, c] = (count[1, c] + _PRIOR_COUNT) / (1.0 - x[4, c]) - (
                count[0, c] + _PRIOR_COUNT
            ) / x[4, c]


def normal_mixture_from(data: ModelData) -> Model:
    means = {"mu[1]": REAL, "mu[2]": above("mu[1]")}
    constraints = means | {"sigma[1]": POSITIVE, "sigma[2]": POSITIVE, "theta": FRACTION}
    return Model(constraints, _kernel, data.array("y", data.count("N")))
