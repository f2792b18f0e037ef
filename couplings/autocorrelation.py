"""How fast an ordinary run forgets: the autocorrelations of its slowest test functions."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.couplings.measurement import GROUPS, Measurement, is_affordable, jackknife
from samplerbench.couplings.step import CoupledState, CoupledStep, require_bounded
from samplerbench.engine.driver import Chains

SNAPSHOTS = 40
_LAGS = np.array([1, 2, 3, 4, 6, 8])  # in snapshots
_FORGOTTEN = 0.3  # an autocorrelation
_MOST_COORDINATES = 128  # that are looked at: the widest, and others evenly spread
_MOST_RITZ_DIM = 16
_SAMPLE_NUMBERS = 2**21
METHOD = "autocorrelations"


class Curves(NamedTuple):
    """For each set of test functions, the means that give its autocorrelation at each lag."""

    increments: Array  # (group, set, lag): half the mean squared change
    variances: Array  # (group, set)
    is_rich: list[bool]  # whether the set needs the richer basis

    @property
    def correlations(self) -> Array:
        return np.asarray(1 - self.increments.mean(axis=0) / self.variances.mean(axis=0)[:, None])


def _standardised(values: Array) -> Array:
    values = values - values.mean(axis=(0, 1))
    return np.asarray(values / np.maximum(np.sqrt((values**2).mean(axis=(0, 1))), 1e-300))


def _ritz_vector(features: Array) -> Array:
    """The combination that changes least over two snapshots, for its variance."""
    rows, changes = features.reshape(-1, features.shape[2]), features[2:] - features[:-2]
    changes = changes.reshape(-1, features.shape[2])
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    kept = variances > 1e-8 * variances[-1]
    whitening = axes[:, kept] / np.sqrt(variances[kept])
    return np.asarray(whitening @ eigh(whitening.T @ changes.T @ changes @ whitening)[1][:, :1])


def _curves(snapshots: list[CoupledState], target: Target) -> Curves:
    """Functions that are fitted on half of the chains are scored on the rest."""
    chains, dim = snapshots[0].x.shape
    halves = slice(0, chains // 2), slice(chains // 2, None)
    means = np.mean([[x[half].mean(axis=0) for half in halves] for x, _ in snapshots], axis=0)
    # In high dimension a chain stays visibly near a centre that it helped to set.
    mean, centres = means.mean(axis=0), np.repeat(means[::-1], chains // 2, axis=0)
    sums = [(target.potential(x), ((x - centres) ** 2).sum(axis=1)) for x, _ in snapshots]
    overall, chosen = _standardised(np.transpose(sums, (0, 2, 1))), np.arange(dim)
    if dim > _MOST_COORDINATES:
        widest = np.argsort(-np.vstack([x for x, _ in snapshots[::8]]).var(axis=0))[:16]
        chosen = np.union1d(widest, np.linspace(0, dim - 1, _MOST_COORDINATES).astype(int))
    centred = np.array([x[:, chosen] for x, _ in snapshots]) - mean[chosen]
    z = _standardised(centred)

    def cross_fitted(features: Array, weights: list[Array]) -> Array:
        parts = [_standardised(features[:, half] @ w) for half, w in zip(halves, weights[::-1], strict=True)]
        return np.concatenate(parts, axis=1)

    sets = [(z, False), (overall[:, :, :1], False), (overall[:, :, 1:], False)]
    if dim > 1:
        rows = [centred[::2, half].reshape(-1, z.shape[2]) for half in halves]
        principal = cross_fitted(centred, [np.linalg.eigh(r.T @ r)[1][:, :-9:-1] for r in rows])
        own = (_standardised(centred[:, half]) for half in halves)  # a shared scale would tell of the rest
        slowest = [((each[2:] - each[:-2]) ** 2).mean(axis=(0, 1)).argmin() for each in own]
        single = cross_fitted(z, [np.eye(z.shape[2])[:, [index]] for index in slowest])
        sets += [(principal[:, :, :1], False), (principal, False), (single, False)]
        z = z if dim <= _MOST_RITZ_DIM else principal
    basic = np.dstack([z, overall])
    rich = np.dstack([basic, _standardised(np.dstack([np.tanh(2 * z), np.sqrt(1 + z**2)]))])
    for features, is_rich in ((basic, False), (rich, True)):
        sets.append((cross_fitted(features, [_ritz_vector(features[:, half]) for half in halves]), is_rich))

    def mean_square(values: Array) -> Array:
        each = np.einsum("tck,tck->c", values, values) / (values.shape[0] * values.shape[2])
        return np.asarray(each.reshape(GROUPS, -1).mean(axis=1))

    increments = [[mean_square(f[lag:] - f[:-lag]) / 2 for lag in _LAGS] for f, _ in sets]
    variances = [mean_square(f) for f, _ in sets]
    return Curves(np.transpose(increments, (2, 0, 1)), np.transpose(variances), [rich for _, rich in sets])


class StationaryRun:
    """Chains that have run until they forgot their start. `relaxation` is a rough count of steps for that."""

    def __init__(self, algorithm: Algorithm, target: Target, x: Array, seed: int, budget: float) -> None:
        self.step, self._target, self._budget = CoupledStep(algorithm, target), target, budget
        self.step.require_fixed()
        self.ensemble = Chains(algorithm, target.free, x, seed, threads=1).ensemble
        self.stride = 1
        while True:
            snapshots = self.record()
            self.curves = _curves(snapshots, target.free)
            memory = np.nan_to_num(np.abs(self.curves.correlations), nan=1.0).max(axis=0)
            if memory[-3:].max() < _FORGOTTEN and not self._drifts(snapshots):
                break
            self.stride *= 2 if memory[-1] < 0.5 else 4
            if not is_affordable(self.seconds(SNAPSHOTS * self.stride), budget):
                raise Unsupported(
                    f"{algorithm.spec} does not mix on {target.spec}: after {self.ensemble.steps:,} steps "
                    "its chains still remember their start. A larger budget would wait longer."
                )
        last = max(np.flatnonzero(memory >= _FORGOTTEN), default=0)
        decay = -math.log(max(min(memory[last + 1], _FORGOTTEN), 0.1)) if _LAGS[last] > 1 else 1.0
        rough = _LAGS[last + 1] / decay if _LAGS[last] > 1 else -1 / math.log(min(max(memory[0], 0.1), 0.9))
        self.relaxation = max(1.0, self.stride * float(rough))
        spacing = min(1 + SNAPSHOTS * x.size // _SAMPLE_NUMBERS, 8)
        self.sample = CoupledState.joined(snapshots[SNAPSHOTS // 4 :: spacing])

    def seconds(self, steps: int) -> float:
        """An ordinary run pays for no calls, and for no noise from NumPy."""
        return self.step.seconds(self.ensemble.chains, steps) / 3

    def record(self) -> list[CoupledState]:
        snapshots = []
        for _ in range(SNAPSHOTS):
            with np.errstate(all="ignore"):
                self.ensemble.advance(self.stride)
            snapshots.append(CoupledState(self.ensemble.positions(), self.ensemble.velocities()))
            require_bounded(snapshots[-1].x, self.step.algorithm, self._target)
        return snapshots

    def _drifts(self, snapshots: list[CoupledState]) -> bool:
        first, last = (self._target.free.potential(snapshots[k].x) for k in (0, -1))
        return not abs(first.mean() - last.mean()) < last.std()

    def gap(self, windows: int) -> Measurement:
        """1 − |λ| of the slowest test function. For a reversible chain, none is slower than the gap."""
        self.stride = max(1, round(self.relaxation / 3))
        while windows > 1 and not is_affordable(
            self.seconds(windows * SNAPSHOTS * self.stride), self._budget
        ):
            windows //= 2
        runs = [_curves(self.record(), self._target.free) for _ in range(windows)]
        increments = np.mean([run.increments for run in runs], axis=0)
        variances = np.mean([run.variances for run in runs], axis=0)
        curves = Curves(increments, variances, runs[0].is_rich)
        lag = min(int(np.argmax(np.abs(curves.correlations).max(axis=0) < 0.65)), 3)
        lags = [lag, int(np.searchsorted(_LAGS, 2 * _LAGS[lag]))]

        def gaps(increment: Array, variance: Array) -> Array:
            correlation = np.abs(1 - increment[:, lags] / variance[:, None])
            return np.asarray(1 - correlation ** (1 / (self.stride * _LAGS[lags])))

        values, errors = jackknife(gaps, increments, variances)
        highest = values[:, 0] + 4 * errors[:, 0]  # so that no function is chosen for its noise
        best, basic = highest.argmin(), np.where(curves.is_rich, np.inf, highest).argmin()
        value, error = float(values[best, 0]), float(errors[best, 0])
        # What a richer basis, or a longer lag, takes off beyond the noise.
        moves = (values[basic, 0] - value - 2 * error, value - values[best, 1] - 2 * errors[best, 1])
        # A correlation near zero is all noise at the longer lag.
        move = max(0.0, *moves) if value < 0.5 else 0.0
        if move > 0.15 * value:
            note = "Richer test functions or longer lags still lower the gap, so it is an upper bound."
            return Measurement(value, error, METHOD, "upper bound", notes=(note,))
        return Measurement(value, error, METHOD, method_error=float(move))
