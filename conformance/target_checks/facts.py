"""Checks of what a target declares about its law, against its draws and against quadrature."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from samplerbench.conformance.target_checks.evidence import (
    Evidence,
    agree,
    average_to_zero,
    critical_score,
    match_shares,
)
from samplerbench.conformance.target_checks.subject import TargetUnderTest
from samplerbench.core.arrays import Array, with_shape
from samplerbench.core.target import Target

_TAILS = np.array([1e-9, 1e-6, 1e-4, 1e-3, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.49])
_LEAST_OVERLAP = 100  # draws


def check_normaliser(subject: TargetUnderTest) -> list[Evidence] | None:
    if (declared := subject.target.truth.log_normaliser) is None:
        return None
    evidence = _bridge(subject, declared) if subject.has_draws else []
    if (grid := subject.grid) is not None:
        evidence.append(agree("by quadrature", declared, grid.log_normaliser, grid.errors.sum()))
    parts = _of_factors(subject, lambda line: line.truth.log_normaliser)
    if (form := subject.target.structure.gaussian_form) is not None:
        at_mean = subject.target.potential(np.array([form.mean]))
        parts = np.append(np.log(2 * np.pi / form.precisions) / 2, -at_mean)
    if parts is not None:
        evidence.append(agree("from the factors", declared, parts.sum(), 1e-9 * (1 + np.abs(parts).sum())))
    return evidence


def _bridge(subject: TargetUnderTest, declared: float) -> list[Evidence]:
    """Bennett's bridge between the draws and a fitted Gaussian, if the two overlap."""
    from scipy.optimize import brentq

    target, pilot = subject.target, subject.pilot
    mean, widths, axes = pilot.mean(axis=0), pilot.std(axis=0), None
    if target.dim**2 <= len(pilot):  # enough points to fit a full covariance
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(pilot.T)))
        widths = np.sqrt(variances)

    def log_ratio(x: Array) -> Array:
        white = (x - mean if axes is None else (x - mean) @ axes) / widths
        log_fit = -(white**2).sum(axis=1) / 2 - np.log(np.sqrt(2 * np.pi) * widths).sum()
        ratio: Array = -target.potential(x.copy()) - log_fit
        return ratio

    fitted = widths * subject.rng("bridge").standard_normal(subject.draws.shape)
    own, other = log_ratio(subject.draws), log_ratio(mean + (fitted if axes is None else fitted @ axes.T))
    other[np.isnan(other)] = -np.inf
    if not np.isfinite(own).all() or other.max() < own.min() - 50:
        return []
    ends = own.min() - 100, max(own.max(), other.max()) + 50
    found = brentq(lambda z: expit(z - own).sum() - expit(other - z).sum(), *ends)
    leaving, arriving = expit(found - own), expit(other - found)
    if leaving.sum() < _LEAST_OVERLAP:
        return []
    error = np.sqrt(subject.n * (leaving.var() + arriving.var())) / leaving.sum()
    return [agree("by bridge sampling", declared, found, critical_score(1) * error + 1e-9)]


def _of_factors(subject: TargetUnderTest, fact: Callable[[Target], ArrayLike | None]) -> Array | None:
    """A fact of each coordinate's factor, along the last axis, if every factor has it."""
    if subject.factors is None:
        return None
    values = [fact(line) for line, _ in subject.factors]
    if any(value is None for value in values):
        return None
    factor_of = np.zeros(subject.target.dim, dtype=np.int64)
    for index, (_, coordinates) in enumerate(subject.factors):
        factor_of[coordinates] = index
    return np.hstack([np.asarray(value) for value in values])[..., factor_of]


def check_mean(subject: TargetUnderTest) -> list[Evidence] | None:
    """Draws are the last resort here and for the variance: a rare, distant mode may be absent from them."""
    if subject.target.truth.mean is None:
        return None
    mean, evidence = with_shape(subject.target.truth.mean, (subject.target.dim,), "The mean"), []
    if (parts := _of_factors(subject, lambda line: line.truth.mean)) is not None:
        evidence.append(agree("from the factors", mean, parts, 1e-9 * (np.abs(parts) + subject.scale)))
    if (grid := subject.grid) is not None:
        offset, error = grid.average(grid.centres - mean)
        evidence.append(agree("by quadrature", mean, mean + offset, error))
    if subject.has_draws and not evidence:
        evidence.append(average_to_zero("against the draws", subject.draws - mean))
    return evidence


def check_variance(subject: TargetUnderTest) -> list[Evidence] | None:
    if subject.target.truth.variance is None:
        return None
    variance, evidence = with_shape(subject.target.truth.variance, (subject.target.dim,), "The variance"), []
    if (parts := _of_factors(subject, lambda line: line.truth.variance)) is not None:
        evidence.append(agree("from the factors", variance, parts, 1e-9 * parts))
    if (grid := subject.grid) is not None:
        mean, _ = grid.average(grid.centres)
        evidence.append(agree("by quadrature", variance, *grid.average((grid.centres - mean) ** 2)))
    if subject.has_draws and not evidence:
        squares = (subject.draws - subject.draws.mean(axis=0)) ** 2 * (subject.n / (subject.n - 1))
        evidence.append(average_to_zero("against the draws", squares / variance - 1))
    return evidence


def check_quantiles(subject: TargetUnderTest) -> list[Evidence] | None:
    if "quantiles" not in (target := subject.target).offers:
        return None
    levels = np.append(_TAILS, 1 - _TAILS[::-1])
    quantiles = with_shape(
        target.truth.quantiles(levels), (len(levels), target.dim), "The array of quantiles"
    )
    if not (np.isfinite(quantiles).all() and (np.diff(quantiles, axis=0) >= 0).all()):
        return [Evidence(False, "the quantiles must be finite, and rise with the level")]
    evidence = []
    parts = _of_factors(
        subject, lambda line: line.truth.quantiles(levels) if "quantiles" in line.offers else None
    )
    if parts is not None:
        evidence.append(agree("from the factors", quantiles, parts, 1e-6 * (np.abs(parts) + subject.scale)))
    if subject.has_draws:
        counts = [(subject.draws <= row).sum(axis=0) for row in quantiles]
        evidence.append(match_shares("against the draws", counts, subject.n, levels[:, None]))
    if (grid := subject.grid) is not None:
        lower, upper = quantiles[: len(_TAILS)], quantiles[: -len(_TAILS) - 1 : -1]
        tails = [
            grid.tail(axis, points[:, axis], upper=points is upper)
            for axis in range(target.dim)
            for points in (lower, upper)
        ]
        masses, errors = np.swapaxes(tails, 0, 1)
        evidence.append(agree("tail mass by quadrature", _TAILS, masses, errors + 1e-6 * _TAILS))
    return evidence


def check_modes(subject: TargetUnderTest) -> list[Evidence] | None:
    target, weights = subject.target, subject.target.truth.mode_weights
    if weights is None and "modes" not in target.offers:
        return None
    if weights is None or "modes" not in target.offers:
        return [Evidence(False, "`mode_of` and `mode_weights` go together: define both")]
    if not (np.min(weights) >= 0 and abs(np.sum(weights) - 1) < 1e-9):
        return [
            Evidence(False, f"the weights must be shares that sum to 1, but sum to {np.sum(weights):.9g}")
        ]
    labels = target.truth.mode_of(subject.probes.copy())
    if np.shape(labels) != (len(subject.probes),) or not np.isin(labels, np.arange(len(weights))).all():
        return [Evidence(False, f"`mode_of` must give each point an index from 0 to {len(weights) - 1}")]
    evidence = []
    if subject.has_draws:
        counts = np.bincount(target.truth.mode_of(subject.draws.copy()), minlength=len(weights))
        evidence.append(match_shares("against the draws", counts, subject.n, weights))
    if (grid := subject.grid) is not None:
        regions = target.truth.mode_of(grid.centres.reshape(-1, target.dim).copy()).reshape(grid.masses.shape)
        on_border = np.any([np.gradient(regions, axis=axis) != 0 for axis in range(target.dim)], axis=0)
        masses = np.bincount(regions.ravel(), grid.masses.ravel(), len(weights))
        error = grid.masses[on_border].sum() + masses * grid.errors.sum() + 1e-12
        error += np.bincount(regions.ravel(), grid.errors.ravel(), len(weights))
        evidence.append(agree("by quadrature", weights, masses, error))
    return evidence
