import hashlib
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import expit

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, inlined
from samplerbench.core.component import Count, Positive, Seed
from samplerbench.core.errors import Error, unknown
from samplerbench.core.files import user_path
from samplerbench.core.numerics import exp, log_positive
from samplerbench.core.oracle import MinibatchKernel, Query, TargetKernel
from samplerbench.core.resources import require_memory
from samplerbench.core.target import CompiledTarget, NormalLaw
from samplerbench.targets.bases.rejection import Rejection

_ROWS_AT_ONCE = 64
_MOST_DRAWN_DIM = 16
Text = Annotated[str, Field(coerce_numbers_to_str=True)]


@inlined
def _loss_slope(margin: float) -> float:
    """The derivative of log(1 + e^(−margin))."""
    return -1.0 / (1.0 + exp(margin))


@compiled
def _kernel(parameters: Array, query: Query) -> None:
    x, potential, gradient, precision = query.x, query.potential, query.gradient, parameters[0]
    dim, chains = x.shape
    signed = parameters[1:].reshape(-1, dim)
    if query.wants_potential:
        potential[:] = 0.0
        for i in range(dim):
            for c in range(chains):
                potential[c] += 0.5 * precision * x[i, c] * x[i, c]
    if query.wants_gradient:
        for i in range(dim):
            for c in range(chains):
                gradient[i, c] = precision * x[i, c]
    for first in range(0, len(signed), _ROWS_AT_ONCE):
        rows = signed[first : first + _ROWS_AT_ONCE]
        margins = np.dot(rows, x)
        if query.wants_potential:
            for j in range(len(rows)):
                for c in range(chains):
                    margin = margins[j, c]
                    potential[c] += 0.5 * (abs(margin) - margin) + log_positive(1.0 + exp(-abs(margin)))
        if query.wants_gradient:
            flat = margins.reshape(margins.size)
            for k in range(flat.size):
                flat[k] = _loss_slope(flat[k])
            pulls = np.dot(rows.T, margins)
            for i in range(dim):
                for c in range(chains):
                    gradient[i, c] += pulls[i, c]


@compiled
def _minibatch(parameters: Array, x: Array, picks: Array, gradient: Array) -> None:
    dim, chains = x.shape
    signed, slopes = parameters[1:].reshape(-1, dim), np.empty(chains)
    for i in range(dim):
        for c in range(chains):
            gradient[i, c] = parameters[0] * x[i, c]
    chosen = np.empty_like(x)
    for j in range(len(picks)):
        for c in range(chains):
            row = int(picks[j, c] * len(signed))
            for i in range(dim):
                chosen[i, c] = signed[row, i]
        slopes[:] = 0.0
        for i in range(dim):
            for c in range(chains):
                slopes[c] += chosen[i, c] * x[i, c]
        for c in range(chains):
            slopes[c] = _loss_slope(slopes[c]) * (len(signed) / len(picks))
        for i in range(dim):
            for c in range(chains):
                gradient[i, c] += slopes[c] * chosen[i, c]


def _is_binary(values: Array) -> bool:
    return bool(np.isin(values, (0, 1)).all() or np.isin(values, (-1, 1)).all())


def _response_of(columns: dict[str, Array], written: str | None, path: Path) -> str:
    if written is None:
        binary = [name for name, values in columns.items() if _is_binary(values)]
        if len(binary) != 1:
            found = f"{', '.join(binary)} all hold" if binary else "no column holds"
            raise Error(f"{path}: {found} only 0 and 1, so the response is not clear. Write response=NAME.")
        return binary[0]
    name = written if written in columns else {name.lower(): name for name in columns}.get(written.lower())
    if name is None:
        raise unknown(f"column of {path}", written, columns)
    if not _is_binary(columns[name]):
        raise Error(f"{path}: the response {name!r} must hold only 0 and 1, or −1 and 1. Recode it.")
    return name


class LogisticRegression(CompiledTarget):
    """Bayesian logistic regression, on seeded data or on your CSV file, with minibatch gradients.

    V(x) = Σⱼ log(1 + exp(−yⱼ·uⱼᵀx)) + ‖x‖²/(2·`prior`²), with yⱼ = ±1. The first feature is 1, for the
    intercept. Seeded features are standard normal, and the true coefficients N(0, I/d). With `data`, the
    features are all columns but the `response`, as they stand. L holds since the loss curves by ¼ at most.
    """

    name = "logistic-regression"
    family = "strongly-convex"

    dim: Annotated[int, Field(ge=1, le=10_000)] = 5
    rows: Count = 256
    seed: Seed = 0
    prior: Positive = 2.5
    data: Text | Path | None = None
    response: Text | None = None

    def check(self) -> None:
        if self.data is None:
            if self.response is not None:
                raise Error(f"{self.name}: response names a column of a file. Write data=FILE too.")
            require_memory(3.0 * self.rows * self.dim, f"A table of {self.rows:,} rows", "Use fewer.")
            return
        from samplerbench.formats.data_table import read_columns

        path = user_path(self.data)
        columns = read_columns(path)
        outcome = columns.pop(_response_of(columns, self.response, path))
        signed = (
            np.column_stack([np.ones(len(outcome)), *columns.values()])
            * np.where(outcome > 0, 1, -1)[:, None]
        )
        for key, found in zip(("rows", "dim"), signed.shape, strict=True):
            if getattr(self, key) not in (found, self.defaults()[key]):
                raise Error(f"{self.name}: {path} gives {key}={found}. Leave {key} out.")
            vars(self)[key] = found
        vars(self).update(_signed=signed, names=("intercept", *columns))

    @cached_property
    def _signed(self) -> Array:
        """yⱼ·uⱼ, a row for each datum."""
        rng = np.random.default_rng(self.seed)
        features = np.column_stack([np.ones(self.rows), rng.standard_normal((self.rows, self.dim - 1))])
        chance = expit(features @ rng.standard_normal(self.dim) / np.sqrt(self.dim))
        return np.asarray(features * np.where(rng.random(self.rows) < chance, 1, -1)[:, None])

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        return None

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self._signed.tobytes()).hexdigest()

    def kernel(self) -> tuple[TargetKernel, ArrayLike]:
        return _kernel, np.append(self.m, self._signed)

    def minibatch_kernel(self) -> tuple[MinibatchKernel, ArrayLike]:
        return _minibatch, self.kernel()[1]

    @property
    def data_size(self) -> int:
        return self.rows

    def compute_hessian(self, x: Array) -> Array:
        def at(point: Array) -> Array:
            chance = expit(self._signed @ point)
            return np.asarray((self._signed.T * (chance * (1 - chance))) @ self._signed)

        return np.array([at(point) for point in x]).reshape(-1, self.dim, self.dim) + self.m * np.eye(
            self.dim
        )

    @property
    def offers(self) -> frozenset[str]:
        return super().offers - ({"exact draws"} if self.dim > _MOST_DRAWN_DIM else set())

    @cached_property
    def _rejection(self) -> Rejection:
        return Rejection(self, self.minimiser, np.linalg.inv(self.hessian(self.minimiser[None])[0]))

    def compute_draws(self, n: int, rng: np.random.Generator) -> Array:
        self.require(frozenset({"exact draws"}), "this call")
        return self._rejection.draw(n, rng)

    @property
    def m(self) -> float:
        return self.prior**-2

    @cached_property
    def L(self) -> float:
        return float(self.m + np.linalg.norm(self._signed, 2) ** 2 / 4)

    @cached_property
    def minimiser(self) -> Array:
        """By Newton's method, halving a step until it descends."""
        x = np.zeros((1, self.dim))
        for _ in range(200):
            gradient = self.gradient(x)[0]
            move = np.linalg.solve(self.hessian(x)[0], gradient)
            if (decrement := gradient @ move) < 1e-20:
                break
            while decrement > 1e-8 and self.potential(x - move) > self.potential(x):
                move /= 2
            x = x - move
        return np.asarray(x[0])

    @property
    def start(self) -> NormalLaw:
        """No effect of any feature."""
        return NormalLaw(0.0, 1 / self.L)
