import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, cast

import numpy as np
from pydantic import Field
from scipy.special import expit

from samplerbench.core.arrays import Array, Mask
from samplerbench.core.component import Count, Seed, Text
from samplerbench.core.errors import Error
from samplerbench.core.files import user_path
from samplerbench.core.resources import require_memory
from samplerbench.targets.bases.outcomes import read_outcomes
from samplerbench.targets.bases.referenced import Referenced
from samplerbench.targets.posteriors.model import PosteriorModel
from samplerbench.targets.posteriors.posterior import Posterior
from samplerbench.targets.posteriors.transforms import POSITIVE, REAL

_TRUE_WEIGHTS = np.array([1.0, -0.7, 0.4])  # of the first seeded features. The others have none


class _Outcomes(PosteriorModel):
    def __init__(self, names: Sequence[str], features: Array, happened: Mask) -> None:
        standard = (features - features.mean(axis=0)) / features.std(axis=0)
        signed = np.column_stack([np.ones(len(happened)), standard]) * np.where(happened, 1, -1)[:, None]
        scales = ["global_scale", *(f"local_scale[{name}]" for name in ("intercept", *names))]
        weights = [f"unscaled_weight[{name}]" for name in ("intercept", *names)]
        super().__init__(dict.fromkeys(scales, POSITIVE) | dict.fromkeys(weights, REAL), signed)
        self._scales, self._signed = len(scales), signed

    @property
    def numbers_per_point(self) -> float:
        return len(self.names) + len(self._signed)

    def _weights(self, x: Array) -> Array:
        return x[:, :1] * x[:, 1 : self._scales] * x[:, self._scales :]

    def potential(self, x: Array) -> Array:
        scales, unscaled = x[:, : self._scales], x[:, self._scales :]
        prior = 0.5 * (np.sum(np.log(scales) + scales, axis=1) + np.sum(unscaled**2, axis=1))
        return prior + np.sum(np.logaddexp(0, -(self._weights(x) @ self._signed.T)), axis=1)

    def gradient(self, x: Array) -> Array:
        scales, unscaled = x[:, : self._scales], x[:, self._scales :]
        pull = expit(-(self._weights(x) @ self._signed.T)) @ self._signed
        overall, local = scales[:, :1], scales[:, 1:]
        on_scales = np.column_stack([np.sum(pull * unscaled * local, axis=1), pull * unscaled * overall])
        return np.hstack([0.5 + 0.5 / scales - on_scales, unscaled - pull * overall * local])


class SparseRegression(Referenced, Posterior):
    """Logistic regression with a prior that favours few features, on seeded data or on your CSV file.

    The weight of feature j is τλⱼβⱼ, where τ and each λ are Gamma(½, rate ½) and each β is N(0, 1). Features
    are standardised, and an intercept is added. Seeded features are standard normal, and three of them
    matter. With `data`, the features are all columns but the `response`.
    """

    name = "sparse-logistic-regression"

    features: Annotated[int, Field(ge=1, le=10_000)] = 11
    rows: Annotated[Count, Field(ge=2)] = 200
    seed: Seed = 0
    data: Text | Path | None = None
    response: Text | None = None

    def check(self) -> None:
        # Read here, since a potential that can reach the reading of a file is not traced.
        vars(self)["_model"] = self._seeded() if self.data is None else self._from_file(user_path(self.data))
        super().check()

    @property
    def model(self) -> PosteriorModel:
        return cast(PosteriorModel, vars(self)["_model"])

    def _seeded(self) -> PosteriorModel:
        if self.response is not None:
            raise Error(f"{self.name}: response names a column of a file. Write data=FILE too.")
        require_memory(4.0 * self.rows * self.features, f"A table of {self.rows:,} rows", "Use fewer.")
        rng, weights = np.random.default_rng(self.seed), _TRUE_WEIGHTS[: self.features]
        features = rng.standard_normal((self.rows, self.features))
        happened = rng.random(self.rows) < expit(features[:, : len(weights)] @ weights)
        return _Outcomes([f"x{k + 1}" for k in range(self.features)], features, happened)

    def _from_file(self, path: Path) -> PosteriorModel:
        if seeded := sorted(self.changed_parameters.keys() & {"features", "rows", "seed"}):
            raise Error(f"{self.name}: {path} gives the data. Leave {seeded[0]} out.")
        columns, happened = read_outcomes(path, self.response)
        for name, values in columns.items():
            if name == "intercept" or not np.ptp(values):
                raise Error(f"{path}: {name!r} is constant or an intercept, and one is added. Remove it.")
        if not columns:
            raise Error(f"{path} holds only the response. Add a column for each feature.")
        return _Outcomes(list(columns), np.column_stack(list(columns.values())), happened)

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.model.data.tobytes()).hexdigest() + super().fingerprint
