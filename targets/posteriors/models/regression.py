"""Linear regression with unknown noise, which three of the models are.

y ~ N(Xβ, σ²). With R from the QR decomposition of [X y], ‖y − Xβ‖² = ‖R·(β, −1)‖², so that the cost of an
evaluation does not depend on the number of data.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.numerics import log
from samplerbench.core.oracle import Query
from samplerbench.targets.posteriors.posterior import Model
from samplerbench.targets.posteriors.transforms import POSITIVE, REAL


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    x, potential, gradient, active = query.x, query.potential, query.gradient, query.active
    size, prior, noise_prior, is_cauchy = parameters[0], parameters[1], parameters[2], parameters[3] > 0
    last = x.shape[0] - 1
    triangle, sigma = parameters[4:].reshape((last + 1, last + 1)), x[last]
    precision, residual, squares = unstack(np.empty((3, active)), 3)  # the squares are in units of σ²
    for c in range(active):
        precision[c] = 1.0 / (sigma[c] * sigma[c])
        squares[c] = precision[c] * triangle[last, last] ** 2
    if query.wants_gradient:
        for i in range(last):
            for c in range(active):
                gradient[i, c] = prior * x[i, c]
    for row in range(last):
        for c in range(active):
            residual[c] = -triangle[row, last]
        for i in range(row, last):
            entry = triangle[row, i]
            for c in range(active):
                residual[c] += entry * x[i, c]
        for c in range(active):
            squares[c] += precision[c] * residual[c] * residual[c]
        if query.wants_gradient:
            for i in range(row, last):
                entry = triangle[row, i]
                for c in range(active):
                    gradient[i, c] += entry * precision[c] * residual[c]
    if query.wants_gradient:
        for c in range(active):
            ratio = noise_prior * sigma[c] * sigma[c]
            of_prior = 2.0 * ratio / (1.0 + ratio) if is_cauchy else ratio
            gradient[last, c] = (size - squares[c] + of_prior) / sigma[c]
    if query.wants_potential:
        for c in range(active):
            ratio = noise_prior * sigma[c] * sigma[c]
            of_prior = log(1.0 + ratio) if is_cauchy else 0.5 * ratio
            potential[c] = size * log(sigma[c]) + 0.5 * squares[c] + of_prior
        for i in range(last):
            for c in range(active):
                potential[c] += 0.5 * prior * x[i, c] * x[i, c]


def regression(
    names: Sequence[str],
    design: Array,
    y: Array,
    *,
    coefficient_scale: float,
    noise_prior: Literal["normal", "cauchy"],
    noise_scale: float,
) -> Model:
    """Each coefficient is N(0, coefficient_scale²), which is flat at ∞. The prior of σ is cut at zero."""
    triangle = np.asarray(np.linalg.qr(np.column_stack([design, y]), mode="r"))
    triangle = np.pad(triangle, ((0, triangle.shape[1] - len(triangle)), (0, 0)))
    settings = [len(y), coefficient_scale**-2, noise_scale**-2, noise_prior == "cauchy"]
    return Model(dict.fromkeys(names, REAL) | {"sigma": POSITIVE}, _kernel, np.append(settings, triangle))


def betas(count: int) -> list[str]:
    return [f"beta[{k + 1}]" for k in range(count)]
