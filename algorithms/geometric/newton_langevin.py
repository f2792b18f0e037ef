from typing import ClassVar, Self

import numpy as np

from samplerbench.algorithms.geometric.symmetric import diagonals_of
from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView

_ACCURACY = 1e-12  # of the residual, relative to the move of ∇V
_ROUNDING = 1e-8  # a residual this small that a step fails to lower is left
_LEAST_FRACTION = 1e-9
_MOST_TRIALS = 200
_NOT_CONVEX = (
    "newton-langevin met a Hessian that is not positive definite, so the target is not strongly convex "
    "as it declares. Correct its Hessian or its m, or use riemannian-langevin."
)


def _cholesky(target: TargetView, x: Array) -> Array:
    """Of each chain's ∇²V, as (chain, dim) if all are diagonal."""
    hessian = target.hessian(x)
    if not (sound := np.abs(x[:, 0]) < 1e100).all():  # a chain that has blown up is reported as such
        hessian = np.where(sound[:, None, None], hessian, np.eye(target.dim))
    if (diagonals := diagonals_of(hessian)) is not None:
        if not (diagonals > 0).all():
            raise Error(_NOT_CONVEX)
        return np.sqrt(diagonals)
    try:
        return np.asfortranarray(np.linalg.cholesky(hessian))
    except np.linalg.LinAlgError:
        raise Error(_NOT_CONVEX) from None


def _times(root: Array, rows: Array) -> Array:
    return root * rows if root.ndim == 2 else np.einsum("nij,nj->ni", root, rows)


def _solve(root: Array, rows: Array) -> Array:
    """(root·rootᵀ)⁻¹ times each row, by substitution in all chains at once."""
    if root.ndim == 2:
        return rows / root**2
    rows = rows.copy("F")
    for i in range(rows.shape[1]):
        rows[:, i] /= root[:, i, i]
        rows[:, i + 1 :] -= root[:, i + 1 :, i] * rows[:, i, None]
    for i in reversed(range(rows.shape[1])):
        rows[:, i] /= root[:, i, i]
        rows[:, :i] -= root[:, i, :i] * rows[:, i, None]
    return rows


def _invert_gradient(
    target: TargetView, x: Array, gradient: Array, shift: Array, root: Array
) -> tuple[Array, Array]:
    """The point at which ∇V has grown by `shift`, and ∇V there, by damped Newton steps."""
    first = error = np.sum(shift**2, axis=1)
    residual, trial, fraction = shift, x + _solve(root, shift), np.ones(len(x))
    solving = np.ones(len(x), dtype=bool)
    for _ in range(_MOST_TRIALS):
        found = target.gradient(trial)  # a row that has not changed is free
        left = residual - (found - gradient)
        squares = np.sum(left**2, axis=1)
        better = solving & (squares <= (1 - fraction / 2) * error)
        fraction = np.where(
            better, np.minimum(1.0, 2 * fraction), fraction / 4 * (error > _ROUNDING**2 * first)
        )
        pairs = (trial, x), (found, gradient), (left, residual)
        x, gradient, residual = (np.where(better[:, None], new, old) for new, old in pairs)
        error = np.where(better, squares, error)
        solving &= (error > _ACCURACY**2 * first) & (fraction > _LEAST_FRACTION)
        if not solving.any():
            break
        rows = slice(None) if solving.all() else np.flatnonzero(solving)
        trial[rows] = x[rows] + fraction[rows, None] * _solve(_cholesky(target, x[rows]), residual[rows])
    return x, gradient


class NewtonLangevin(Stepped):
    """Mirror Langevin with V as its own mirror map, whose rate is free of the condition number.

    ∇V(x′) = (1 − h)∇V(x) + √(2h∇²V(x))ξ, solved for x′ by damped Newton steps of dim + 1 evaluations each:
    one on a Gaussian, and about four elsewhere. V must be strongly convex.
    """

    name = "newton-langevin"
    kind = "independent"
    promise = "bias-vanishes"
    needs = frozenset({"gradient", "hessian"})
    source = "Chewi, Le Gouic, Lu, Maunu, Rigollet and Stromme (2020)"
    conformance: ClassVar = ConformanceCase(
        targets=("gaussian:dim=2,condition=1e4,rotated=true", "log-cosh:condition=4"), chains=512
    )

    step: Positive = 0.1  # inflates every variance of a Gaussian by 5%

    def with_defaults(self, target: Target) -> Self:
        if not target.m or target.R != 0:
            raise Unsupported(
                f"{self.name} needs a Hessian that is positive definite everywhere, and {target.spec} is not "
                "known to be strongly convex. Use riemannian-langevin, or give the target its m."
            )
        return self

    def arrays_per_chain(self, target: Target) -> float:
        return 14 + 4 * target.dim

    def init(self, state: State, target: TargetView) -> None:
        state.cache["gradient"] = target.gradient(state.x)

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        x, h, gradient = state.x, self.h, state.cache["gradient"]
        root = _cholesky(target, x)
        shift = -h * gradient + np.sqrt(2 * h) * _times(root, noise.normal(x.shape))
        state.x, state.cache["gradient"] = _invert_gradient(target, x, gradient, shift, root)
