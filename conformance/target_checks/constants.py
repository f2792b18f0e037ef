"""Searches for points that contradict m, R, L, the curvature or the minimiser. A search proves no bound."""

from typing import NamedTuple

import numpy as np

from samplerbench.conformance.target_checks.evidence import ROUNDING, Evidence
from samplerbench.conformance.target_checks.subject import TargetUnderTest
from samplerbench.core.arrays import Array, with_shape

_LARGEST_HESSIAN = 200


class _Secants(NamedTuple):
    """For each pair of points, with δ = x − y and Δ = ∇V(x) − ∇V(y)."""

    along: Array  # ⟨Δ, δ⟩/‖δ‖²
    size: Array  # ‖Δ‖/‖δ‖
    rounding: Array


def _secants(
    subject: TargetUnderTest, centres: Array, directions: Array, distance: float | Array
) -> _Secants:
    half = directions * (distance / 2 / np.linalg.norm(directions, axis=1))[:, None]
    x, y, target = centres + half, centres - half, subject.target
    inside = np.isfinite(target.potential(x.copy()) + target.potential(y.copy())) & (x != y).any(axis=1)
    x, y = x[inside], y[inside]
    at_x, at_y = target.gradient(x.copy()), target.gradient(y.copy())
    length = np.linalg.norm(x - y, axis=1)
    size = np.linalg.norm(at_x - at_y, axis=1) / length
    largest = np.linalg.norm(at_x, axis=1) + max(target.L or 0, target.m or 0) * np.linalg.norm(x, axis=1)
    along = np.einsum("ij,ij->i", at_x - at_y, x - y) / length**2
    return _Secants(along, size, 1e-7 * size + ROUNDING * largest / length)


def _extreme_directions(subject: TargetUnderTest, points: Array, stiffest: bool) -> tuple[Array, Array]:
    """Leading points, and at each the direction of the greatest or least curvature as far as it is found."""
    dim = subject.target.dim
    if dim > _LARGEST_HESSIAN:
        points, order = points[:32], np.argsort(subject.scale if stiffest else -subject.scale)
        return points, (np.arange(dim) == order[: len(points), None]).astype(np.float64)
    points, steps = points[: max(8, 100_000 // dim**2)], 1e-5 * subject.scale
    above, below = (
        subject.target.gradient((points[:, None] + sign * np.diag(steps)).reshape(-1, dim))
        for sign in (1, -1)
    )
    hessians = (above - below).reshape(-1, dim, dim) / (2 * steps[:, None])
    hessians[~np.isfinite(hessians)] = 0
    return points, np.linalg.eigh(hessians)[1][:, :, -1 if stiffest else 0]


def _search(subject: TargetUnderTest, distances: Array) -> _Secants:
    """Pairs at these distances around the probes, along axes, diagonals, chords and extreme directions."""
    probes, rng, dim = subject.probes, subject.rng("pairs"), subject.target.dim
    axes = np.arange(dim) == rng.permutation(max(dim, len(probes)))[: len(probes), None] % dim
    aims = [
        (probes, axes.astype(np.float64)),
        (probes, rng.choice([-1.0, 1.0], probes.shape)),
        (probes, probes - np.roll(probes, 1, axis=0)),
        _extreme_directions(subject, probes, stiffest=True),
        _extreme_directions(subject, probes, stiffest=False),
    ]
    found = [_secants(subject, *aim, distance) for aim in aims for distance in distances]
    return _Secants(*map(np.concatenate, zip(*found, strict=True)))


def _all_distances(subject: TargetUnderTest) -> Array:
    return np.geomspace(1e-4 * subject.scale.min(), 10 * subject.scale.max(), 6)


def check_convexity(subject: TargetUnderTest) -> list[Evidence] | None:
    m, radius = subject.target.m, subject.target.R
    if m is None and radius is None:
        return None
    if radius is None:
        return [Evidence(False, "m means nothing without R: declare R, or the family strongly-convex")]
    if radius > 0 and subject.target.family == "strongly-convex":
        return [Evidence(False, f"a strongly convex target has R = 0, not {radius:g}")]
    if not subject.has_gradient:
        return []
    found = _search(subject, radius * np.array([1, 1.1, 1.3, 2, 10]) if radius else _all_distances(subject))
    holds = bool((found.along + found.rounding >= (m or 0)).all())
    least = f"the least curvature between {len(found.along):,} pairs at least {radius:g} apart"
    return [Evidence(holds, f"m = {m or 0:g}, and {least} is {found.along.min(initial=np.inf):.6g}")]


def check_smoothness(subject: TargetUnderTest) -> list[Evidence] | None:
    if (bound := subject.target.L) is None:
        return None
    if not subject.has_gradient:
        return []
    found = _search(subject, _all_distances(subject))
    holds = bool((found.size - found.rounding <= bound).all())
    steepest = f"the steepest change of ∇V between {len(found.size):,} pairs is {found.size.max():.6g}"
    return [Evidence(holds, f"L = {bound:g}, and {steepest}")]


def check_pl(subject: TargetUnderTest) -> list[Evidence] | None:
    target = subject.target
    if (pl := target.pl) is None or (target.R == 0 and pl == target.m):  # strong convexity implies it
        return None
    if not subject.has_gradient or target.truth.minimiser is None:
        return []
    lowest = target.potential(target.truth.minimiser[None].copy())[0]
    excess = target.potential(subject.probes.copy()) - lowest
    clear = excess > 1e-6 * (1 + abs(lowest))
    least = ((target.gradient(subject.probes[clear]) ** 2).sum(axis=1) / (2 * excess[clear])).min()
    found = f"the least ½‖∇V‖²/(V − V*) at {clear.sum():,} points is {least:.6g}"
    return [Evidence(bool(least >= pl * (1 - 1e-7)), f"pl = {pl:g}, and {found}")]


def check_curvature(subject: TargetUnderTest) -> list[Evidence] | None:
    """It promises no bound. But if typical points are twice as stiff, the default steps are unsafe."""
    curvature = subject.target.curvature
    if curvature is None or curvature == subject.target.L:
        return None
    if not (subject.has_gradient and subject.has_draws):
        return []
    aim = _extreme_directions(subject, subject.pilot, stiffest=True)
    typical = np.median(_secants(subject, *aim, 1e-4 * subject.scale.min()).along)
    holds = bool(0 < curvature < np.inf and typical <= 2 * curvature)
    return [Evidence(holds, f"curvature = {curvature:g}, and the largest at a typical draw is {typical:.4g}")]


def check_minimiser(subject: TargetUnderTest) -> list[Evidence] | None:
    """No point nearby, no probe and no descent from the lowest probes may do better."""
    from scipy.optimize import minimize

    target = subject.target
    if target.truth.minimiser is None:
        return None
    point = with_shape(target.truth.minimiser, (target.dim,), "The minimiser")
    value = target.potential(point[None].copy())[0]
    nudges = np.geomspace(1e-6, 1, 128)[:, None] * subject.rng("minimiser").standard_normal((128, target.dim))
    rivals = np.vstack([point + subject.scale * nudges, point - subject.scale * nudges, subject.probes])
    lowest = float(np.nanmin(target.potential(rivals)))
    if subject.has_gradient:

        def value_and_gradient(x: Array) -> tuple[float, Array]:
            return target.potential(x[None].copy())[0], target.gradient(x[None].copy())[0]

        low_probes = subject.probes[np.argsort(target.potential(subject.probes.copy()))[:4]]
        for first in (point, *low_probes, *subject.pilot[:8]):
            descent = minimize(
                value_and_gradient, first, jac=True, method="L-BFGS-B", options={"maxiter": 50}
            )
            lowest = min(lowest, descent.fun)
    holds = bool(np.isfinite(value) and value <= lowest + 1e-9 * (1 + abs(lowest)))
    return [Evidence(holds, f"V is {value:.12g} at the minimiser, and the lowest found is {lowest:.12g}")]
