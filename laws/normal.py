"""Distances from a Gaussian law to a Gaussian target, in closed form."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import erf, log1p, ndtr

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.normal_law import GaussianForm
from samplerbench.laws.interface import EPSILON, Distance
from samplerbench.laws.metrics import farthest, renyi_order
from samplerbench.laws.product_tv import Complexes, product_tv

_POOLED_FROM = 2048  # coordinates
_POOL_WIDTH = 2e-3  # relative, in the log of the ratio of variances


class NormalPair(NamedTuple):
    """Independent coordinates, each of which occurs `copies` times."""

    shift: Array  # the law's mean less the target's
    variance: Array
    target_variance: Array
    rounding: Array  # relative error of the law's moments
    copies: int = 1

    def distance(self, metric: str) -> Distance:
        if not (np.isfinite(self.shift).all() and np.isfinite(self.variance).all()):
            return Distance.of(farthest(metric), 0.0)
        if metric in ("w1", "w2"):
            return self._wasserstein(metric)
        ratio, squared_shift = self.variance / self.target_variance, self.shift**2 / self.target_variance
        if not (ratio > 0).all():
            return Distance.of(farthest(metric), 0.0)
        error = self._norm(self.rounding)
        if metric == "tv":
            if ratio.size * self.copies == 1:
                return Distance.of(_scalar_tv(float(ratio[0]), math.sqrt(squared_shift[0])), error)
            value, neglected = _tv(ratio, squared_shift, self.copies)
            return Distance.of(value, error + neglected)
        if metric == "fisher":
            terms = ((ratio - 1) ** 2 / ratio + squared_shift) / self.target_variance
            error = self._norm(self.rounding / np.sqrt(self.target_variance))
        elif (order := renyi_order(metric)) is not None:
            terms, error = _renyi_terms(order, ratio - 1, squared_shift), error * math.sqrt(order)
        else:
            terms = (ratio - 1 - np.log(ratio) + squared_shift) / 2
        value = max(self.copies * float(terms.sum()), 0.0)
        floor = error * (error + 2 * math.sqrt(value)) + 2 * value * self.rounding.max()
        return (
            Distance.of(np.expm1(value), floor * np.exp(value))
            if metric == "chi2"
            else Distance.of(value, floor)
        )

    def _wasserstein(self, metric: str) -> Distance:
        deviation = np.sqrt(np.maximum(self.variance, 0))
        stretch = np.abs(deviation - np.sqrt(self.target_variance))
        w2 = math.hypot(self._norm(self.shift), self._norm(stretch))
        floor = self._norm(self.rounding * (deviation + np.abs(self.shift))) + 4 * EPSILON * w2
        if metric == "w2":
            return Distance.of(w2, floor)
        # E|shift + stretch·Z| in each coordinate. Their norm is a lower bound, and exact in one dimension.
        z = np.where(stretch > 0, np.abs(self.shift) / stretch, np.inf) / math.sqrt(2)
        low = self._norm(np.abs(self.shift) * erf(z) + stretch * math.sqrt(2 / math.pi) * np.exp(-z * z))
        return Distance.of(low if stretch.size * self.copies == 1 else w2, floor, low)

    def _norm(self, values: Array) -> float:
        return math.sqrt(self.copies) * float(np.linalg.norm(values))


def _renyi_terms(order: float, excess: Array, squared_shift: Array) -> Array:
    """Of N(shift, 1 + excess) from N(0, 1)."""
    mixed = (1 - order) * excess
    logs = np.log1p(mixed) / (order - 1) + np.log1p(excess)
    return np.where(mixed > -1, (order * squared_shift / (1 + mixed) - logs) / 2, math.inf)


def dense_distance(
    metric: str, mean: Array, covariance: Array, target: GaussianForm, rounding: float
) -> Distance:
    """For a law with any covariance."""
    if not (np.isfinite(mean).all() and np.isfinite(covariance).all()):
        return Distance.of(farthest(metric), 0.0)
    shift, scale = mean - target.mean, np.sqrt(target.precisions)
    if target.rotation is not None:
        shift, covariance = shift @ target.rotation, target.rotation.T @ covariance @ target.rotation
    roundings = np.full(len(shift), rounding)
    if metric not in ("w1", "w2"):
        # These do not change under a linear map, and one makes both covariances diagonal.
        ratios, axes = np.linalg.eigh(covariance * np.outer(scale, scale))
        ratios[ratios < 1e-15 * len(ratios) * ratios.max()] = 0
        if metric == "fisher" and ratios.all():  # but this does
            # In the standard coordinates w of the law, ∇log(p/π) is affine.
            slope = scale[:, None] * axes * (np.sqrt(ratios) - 1 / np.sqrt(ratios))
            value, error = (
                np.sum(slope**2) + np.sum((scale**2 * shift) ** 2),
                rounding * np.linalg.norm(scale),
            )
            return Distance.of(value, error * (error + 2 * math.sqrt(value)) + 2 * value * rounding)
        return NormalPair(shift * scale @ axes, ratios, np.ones_like(ratios), roundings).distance(metric)
    marginals = NormalPair(shift, np.diag(covariance), 1 / target.precisions, roundings).distance(metric)
    variances, axes = np.linalg.eigh(covariance)
    root = axes * np.sqrt(np.maximum(variances, 0))
    # The Bures distance as a norm of a difference: its trace formula loses half the digits.
    left, _, right = np.linalg.svd(root / scale[:, None])
    w2 = math.hypot(np.linalg.norm(shift), np.linalg.norm(root - left @ right / scale[:, None]))
    return Distance.of(w2, marginals.floor, marginals.low if metric == "w1" else None)


def normal_density(x: Array, mean: float, variance: float) -> Array:
    if not 0 < variance < math.inf:
        raise Unsupported("The law is a point mass or has overflowed, so it has no density.")
    return np.exp(-((x - mean) ** 2) / (2 * variance)) / math.sqrt(2 * math.pi * variance)


def _scalar_tv(ratio: float, shift: float) -> float:
    """Between N(shift, ratio) and N(0, 1), whose densities cross at two points."""
    if ratio == 1:
        return math.erf(shift / math.sqrt(8))
    deviation, log_ratio = math.sqrt(ratio), math.log(ratio)
    q = -(shift + deviation * math.sqrt(shift * shift + (ratio - 1) * log_ratio))
    crossings = np.array([q / (ratio - 1), -(shift * shift + ratio * log_ratio) / q])
    first, second = ndtr((crossings - shift) / deviation) - ndtr(crossings)
    return 1.0 if math.isnan(first - second) else abs(float(first - second))


def _tv(ratio: Array, squared_shift: Array, copies: int) -> tuple[float, float]:
    counts, pooled = np.ones_like(ratio), ratio.size >= _POOLED_FROM
    if pooled:
        ratio, counts, squared_shift = _pool(ratio, squared_shift)
    excess = ratio - 1

    def log_transform(t: Array) -> Complexes:
        s = 0.5 + 1j * t[:, None]
        widening = (1 - s) * excess
        logs: Complexes = ((1 - s) * np.log(ratio) - log1p(widening)) @ counts
        logs -= (s * (1 - s) / (1 + widening)) @ squared_shift
        return copies / 2 * logs

    value, neglected = product_tv(log_transform)
    return value, neglected + pooled * value * _POOL_WIDTH**2 / 8


def _pool(ratio: Array, squared_shift: Array) -> tuple[Array, Array, Array]:
    """Coordinates of nearly the same ratio as one: the ratio, the count and the summed shift of each pool."""
    logs = np.log(ratio)
    smallest = 1e-4 * math.sqrt(logs @ logs + squared_shift.sum()) + 1e-300
    pools = (np.sign(logs) * np.ceil(np.log1p(np.abs(logs) / smallest) / _POOL_WIDTH)).astype(np.int64)
    pools -= pools.min()
    counts = np.bincount(pools).astype(np.float64)
    used = counts > 0
    sums, squares, shifts = (np.bincount(pools, weights)[used] for weights in (logs, logs**2, squared_shift))
    return np.exp(np.sign(sums) * np.sqrt(squares / counts[used])), counts[used], shifts.astype(np.float64)
