import math
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.component import Seed
from samplerbench.targets.bases.referenced import Referenced
from samplerbench.targets.posteriors.model import PosteriorModel, numbered
from samplerbench.targets.posteriors.posterior import Posterior

# As Møller, Syversveen and Waagepetersen (1998) fitted to 126 Scots pines.
_VARIANCE = 1.91
_LOG_INTENSITY = math.log(126) - _VARIANCE / 2


class _Counts(PosteriorModel):
    def __init__(self, counts: Array, covariance: Array) -> None:
        super().__init__(numbered("x", len(counts)), counts)
        self._precision, self._rate = np.linalg.inv(covariance), math.exp(_LOG_INTENSITY) / len(counts)

    def potential(self, x: Array) -> Array:
        return np.sum(x * (0.5 * (x @ self._precision) - self.data) + self._rate * np.exp(x), axis=1)

    def gradient(self, x: Array) -> Array:
        return x @ self._precision - self.data + self._rate * np.exp(x)


class CoxProcess(Referenced, Posterior):
    """A log-Gaussian Cox process on a grid over the unit square, on seeded counts.

    The field x is normal with mean 0 and covariance 1.91·exp(−distance/`length`). The count in each of the
    `side`² cells is Poisson with mean exp(μ + x)/`side`², where μ makes 126 points expected in all.
    """

    name = "cox-process"

    side: Annotated[int, Field(ge=2, le=64)] = 10
    length: Annotated[float, Field(ge=1e-3, le=10)] = 0.3
    seed: Seed = 0

    @cached_property
    def model(self) -> PosteriorModel:
        rng, (row, column) = np.random.default_rng(self.seed), np.indices((self.side, self.side)) / self.side
        distances = np.hypot(row.ravel() - row.reshape(-1, 1), column.ravel() - column.reshape(-1, 1))
        covariance = _VARIANCE * np.exp(-distances / self.length)
        field = np.linalg.cholesky(covariance) @ rng.standard_normal(len(covariance))
        return _Counts(rng.poisson(np.exp(_LOG_INTENSITY + field) / len(field)).astype(float), covariance)
