"""The bias of a scheme, from its chains at a step, at half of it and at a quarter, on one Brownian path.

The two differences between those three laws give the order. Their geometric series leads to the scheme's own
limit, and Stein's identity tells how far that lies from the target.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.seeds import derive_seed
from samplerbench.couplings.basis import Basis
from samplerbench.couplings.measurement import (
    GROUPS,
    LocalOrder,
    Measurement,
    is_affordable,
    jackknife,
    require_affordable,
)
from samplerbench.couplings.pilot import Pilot
from samplerbench.couplings.projection import GroupMoments, Projection, distance, solve
from samplerbench.couplings.stein import SteinTest
from samplerbench.couplings.step import CoupledState, CoupledStep, chain_count

Observable = Callable[[Array], Array]  # of points on the natural scale

METHOD = "step halving"
_BURN_IN, _RECORDED = 5, 6  # in relaxation times
_NUMBERS, _KEPT_NUMBERS = 2**13, 2**18  # in a step, and in the snapshots of one level
_ANALYSIS_STEPS = 40  # the test functions of a snapshot cost about as much as these
_SETTLING = 24  # of the pilot's steps
_SLOWEST_RATIO = 0.85  # of one difference to the one before, which is an order of a quarter
_TINY = (64, 1024)  # the scheme's limit is read at the step over these
_FEW_ROWS = 16 * GROUPS
_SETTLED = 0.1  # the share by which richer test functions may move an estimate
_WRONG_LIMIT = (
    "The scheme converges to another law than the target, as Stein's identity shows: "
    "its bias does not vanish with the step."
)


class _Batch(NamedTuple):
    moments: GroupMoments
    observed: Array  # (group, law): the observable's means, laid out as those of a test function
    apart: Array  # (group, 2): the mean squared distances between neighbouring levels
    shape: float
    remainder: float
    remainder_error: float


def _weights(ratio: float) -> Array:
    """Of the three laws and the tilt, in the difference between the first and the target."""
    tail = 1 / (1 - min(max(ratio, 0.0), _SLOWEST_RATIO))
    return np.array([1.0, tail - 1, -tail, 1.0])


def _ratio(means: Array, gram: Array) -> float:
    first, second = means[0] - means[1], means[1] - means[2]
    coefficients = solve(gram, first)
    return float(coefficients @ second / (coefficients @ first))


def _square(differences: Array, gram: Array, size: int | None = None) -> float:
    return float(solve(gram[:size, :size], differences[:size]) @ differences[:size])


class Halving:
    """One step size. Batches of chains are added as they are asked for.

    `horizon` stands for the relaxation time, in the pilot's steps. A shorter one leaves out the bias of slow
    modes, and gives chains less time to part. The order is the same, since it is that of one step from the
    target. Where that may fail, `needs_whole_run` is set.
    """

    def __init__(
        self,
        pilot: Pilot,
        basis: Basis,
        size: float,
        horizon: float,
        is_transport: bool,
        observable: Observable | None = None,
    ) -> None:
        self._pilot, self._basis, self._size, self._is_transport = pilot, basis, size, is_transport
        self._observable, self._target = observable, pilot.target.free
        self._levels = pilot.levels(size, depth=3)
        self.is_whole = horizon >= pilot.run.relaxation
        least = GROUPS * self._levels.members * (1 if is_transport else 2)
        self._chains = least * math.ceil(chain_count(self._target, _NUMBERS, least, most=4096) / least)
        kept = _KEPT_NUMBERS / (self._chains * (self._target.dim + 4))
        self._snapshots = round(min(max(kept, 4 if is_transport else 16), 32))
        relaxation = max(pilot.steps_for(horizon, size), 1.0)
        self._burn_in = math.ceil(_BURN_IN * relaxation)
        # A short run would still remember the bias of the pilot's step.
        self._settling = 0 if self.is_whole else math.ceil(pilot.steps_for(_SETTLING, size))
        self._spacing = math.ceil(relaxation * min(_RECORDED / self._snapshots, 0.5))
        analysis = _ANALYSIS_STEPS * self._levels.steps[0].seconds(self._chains * self._snapshots, 1)
        recorded = self._snapshots * self._spacing
        self._first_seconds = self._levels.seconds(self._chains, self._burn_in + recorded) + analysis
        later = recorded + (0 if self.is_whole else self._burn_in)
        self._later_seconds = self._levels.seconds(2 * self._chains, later) + 2 * analysis
        self._running: list[CoupledState] = []
        self._stein = SteinTest(self._target, basis, pilot.seed)
        self._offsets: Array | None = None
        self._batches: list[_Batch] = []
        self.limit_is_wrong = self.needs_whole_run = False

    def _batch_count(self, effort: int) -> int:
        """For so many times the first batch, as far as the budget allows. Later ones are twice as wide."""
        spec, budget = self._levels.steps[0].algorithm.spec, self._pilot.budget
        require_affordable(self._first_seconds, budget, f"Running {spec} to stationarity")
        seconds = self._first_seconds + self._later_seconds * np.arange(effort // 2 + 1)
        return sum(is_affordable(each, budget) for each in seconds)

    def _settled(self, chains: int, rng: np.random.Generator) -> list[CoupledState]:
        """The levels, once their difference has built up."""
        levels, first, families = self._levels, self._levels.steps[0], chains // self._levels.members
        if self._running and self.is_whole:
            return levels.advance(self._running, self._spacing, rng)
        starts = (
            self._running[0].rows(slice(families)) if self._running else self._pilot.starts(families, rng)
        )
        for _ in range(0 if self._running else self._settling):
            starts = first(starts, *first.noise(families, rng))
        return levels.advance(levels.start(starts), self._burn_in, rng)

    def _run(self, rng: np.random.Generator) -> list[CoupledState]:
        """The snapshots of each level, with the rows of a group together."""
        levels, chains = self._levels, self._chains * (2 if self._batches else 1)
        snapshots = [self._settled(chains, rng)]
        for _ in range(self._snapshots - 1):
            snapshots.append(levels.advance(snapshots[-1], self._spacing, rng))
        self._running = snapshots[-1] if self._batches else []
        rows = np.arange(self._snapshots * chains).reshape(self._snapshots * levels.members, GROUPS, -1)
        order = rows.swapaxes(0, 1).ravel()
        return [CoupledState.joined(list(level)).rows(order) for level in zip(*snapshots, strict=True)]

    def _limit_offsets(self, states: list[CoupledState], ratio: float) -> Array:
        """Stein's means under the scheme's limit, where neither noise nor the step explains them."""
        rows = np.arange(len(states[0].x)).reshape(GROUPS, -1)
        states = [state.rows(rows[:, :: max(1, rows.size // 8192)].ravel()) for state in states[1:]]
        tail, pilot = _weights(ratio)[2], self._pilot
        limit, middle = np.array([1 + tail, -tail]), np.array([1.0, 0.0])
        is_tiny = pilot.division.substeps > 1  # otherwise a step lasts as long however small it is
        small, tiny = (
            (CoupledStep(pilot.scheme(self._size / shrink), pilot.target) for shrink in _TINY)
            if is_tiny
            else self._levels.steps[1:]
        )
        found = self._stein.offsets(states, limit, tiny, is_tiny)
        is_seen = found.are_significant
        for step, weights in ((small, limit), (tiny, middle)):
            if is_seen.any():
                is_seen &= found.agree_with(self._stein.offsets(states, weights, step, is_tiny))
        if not self.is_whole:  # only an identity holds under a law that has not settled
            is_identity = is_seen & found.are_identities
            self.needs_whole_run |= bool(is_seen.any() and not is_identity.any())
            is_seen = is_identity
        offsets = np.where(is_seen, found.values, 0.0)
        if is_tiny and not is_seen.any():
            few = np.linspace(0, len(states[0].x) - 1, _FEW_ROWS).astype(int)
            offsets = self._stein.identity_offsets(states[0].rows(few), tiny, small)
        self.limit_is_wrong = bool(offsets.any())
        return offsets

    def _bias_is_in_velocity(self, states: list[CoupledState]) -> bool:
        """Then the position may have a higher order, which the transient of a short run would hide."""
        tables = []
        for x, v in states[:2]:
            if v is None:
                return False
            force, y = self._target.gradient(x), x - self._basis.mean
            products = [(a * b).sum(axis=1) for a, b in ((y, force), (force, force), (v, force), (v, v))]
            tables.append(np.array(products))
        shifts = (tables[0] - tables[1]).mean(axis=1) / tables[1].std(axis=1)
        return bool(np.hypot(*shifts[:2]) < 0.25 * np.hypot(*shifts[2:]))

    def _add_batch(self) -> None:
        seed = derive_seed(self._pilot.seed, "halving", self._size, len(self._batches))
        states = self._run(np.random.default_rng(seed))
        points = np.array([state.x for state in states]).reshape(3, GROUPS, -1, self._target.dim)
        tilt = np.zeros(points.shape[1:3])
        projection = None
        if self._offsets is None:
            self.needs_whole_run = not self.is_whole and self._bias_is_in_velocity(states)
            projection = Projection(self._basis, points, 1, tilt, self._is_transport)
            ratio = _ratio(*(part.mean(axis=0) for part in projection.moments))
            self._offsets = self._limit_offsets(states, ratio)
            if self.limit_is_wrong:  # it refutes claims outright, so fresh chains must show it too
                again = self._limit_offsets(self._run(np.random.default_rng(seed + 1)), ratio)
                self._offsets = np.where(self._offsets * again > 0, (self._offsets + again) / 2, 0.0)
                self.limit_is_wrong = bool(self._offsets.any())
        if self.limit_is_wrong:
            x, projection = states[1].x, None
            tilt = self._stein.density_change(x, self._offsets).reshape(GROUPS, -1)
        projection = projection or Projection(self._basis, points, 1, tilt, self._is_transport)
        ratio = _ratio(*(part.mean(axis=0) for part in projection.moments))
        observed = np.zeros((GROUPS, 4))
        if self._observable is not None:
            values = [
                self._observable(self._pilot.target.to_natural(s.x)).reshape(GROUPS, -1) for s in states
            ]
            observed = np.mean([*values, (values[1] - values[1].mean()) * tilt], axis=2).T
        apart = (np.diff(points, axis=0) ** 2).sum(axis=3).mean(axis=2).T
        rest = projection.shape_and_remainder(_weights(np.nan_to_num(ratio)))
        self._batches.append(_Batch(projection.moments, observed, apart, *rest))

    def _pooled(self, effort: int) -> _Batch:
        count = self._batch_count(effort)
        while len(self._batches) < count:
            self._add_batch()
        moments, *others = zip(*self._batches[:count], strict=True)
        mean = partial(np.average, axis=0, weights=[1] + [2] * (count - 1))
        pooled = _Batch(GroupMoments(*map(mean, zip(*moments, strict=True))), *map(mean, others))
        return pooled._replace(remainder_error=pooled.remainder_error / math.sqrt(count))

    def _order(self, ratio: float, error: float) -> LocalOrder | None:
        if self.limit_is_wrong:
            return LocalOrder(0.0, 1e-3)
        if not ratio > 3 * error:
            return None
        scale = math.log(self._pilot.division.ratio)
        return LocalOrder(-math.log(ratio) / scale, error / ratio / scale)

    def _require_convergence(self, ratio: float, error: float) -> None:
        if ratio - 3 * error > _SLOWEST_RATIO and not self.limit_is_wrong:
            spec = self._levels.steps[0].algorithm.spec
            raise Unsupported(f"The laws of {spec} do not draw together as its step is halved.")

    def _extrapolation_error(self, value_at: Callable[[float], float], ratio: float) -> float:
        """The later ratios lie between the one seen and that of the nearest half-integer order."""
        base = self._pilot.division.ratio
        order = max(round(-2 * math.log(min(max(ratio, 1e-3), 1.0), base)), 1) / 2
        return abs(value_at(ratio) - value_at(base**-order)) * 0.7

    def bias(self, metric: str, effort: int = 1) -> Measurement:
        batch, plain = self._pooled(effort), self._basis.plain

        def statistics(means: Array, gram: Array) -> list[float]:
            ratio = _ratio(means, gram)
            whole = _weights(ratio) @ means
            first = _square(means[0] - means[1], gram)
            return [_square(whole, gram), _square(whole, gram, plain), first, ratio]

        (square, poorer, first, ratio), (error, _, first_error, ratio_error) = jackknife(
            statistics, *batch.moments
        )
        if not (first > 3 * first_error or self.limit_is_wrong) or not square > 2 * error:
            return self._at_floor(
                metric, batch, max(np.nan_to_num(first), 0) + 3 * np.nan_to_num(first_error)
            )
        self._require_convergence(ratio, ratio_error)
        means, gram = (part.mean(axis=0) for part in batch.moments)
        method_error = self._extrapolation_error(lambda r: _square(_weights(r) @ means, gram), ratio) + max(
            square - poorer, 0.0
        )
        is_settled = poorer > (1 - _SETTLED) ** 2 * square - error
        if batch.remainder > 3 * batch.remainder_error:
            square, error = square + batch.remainder, math.hypot(error, batch.remainder_error)
            method_error += 0.2 * batch.remainder

        def measured(square: float) -> float:
            return distance(metric, math.sqrt(square), batch.shape)

        value, order = measured(square), self._order(ratio, ratio_error)
        slope = (measured(1.01 * square) - value) / (0.01 * square)
        if order is not None and metric == "kl":
            order = LocalOrder(2 * order.value, 2 * order.error)
        method_error = method_error * slope + (0.05 * value if metric in ("w1", "tv") else 0.0)
        measurement = Measurement(value, error * slope, METHOD, method_error=method_error, order=order)
        if self.limit_is_wrong:
            limit = measured(_square(means[3], gram))
            return replace(
                measurement, method_error=method_error + 0.1 * value, limit=limit, notes=(_WRONG_LIMIT,)
            )
        if not is_settled:
            note = "Richer test functions still raise the distance, so it is a lower bound."
            return replace(measurement, kind="lower bound", notes=(note,))
        return measurement

    def _at_floor(self, metric: str, batch: _Batch, square: float) -> Measurement:
        floor = distance(metric, 2 * math.sqrt(square), batch.shape)
        parted = batch.apart.mean(axis=0)[0] > 0.05 * self._basis.variances.sum()
        cause = "Chains on shared noise part, and the" if parted else "The"
        note = f"{cause} bias is lost in the noise of the coupling. A larger step or budget may show it."
        return Measurement(floor / 2, floor / 4, METHOD, at_floor=True, notes=(note,))

    def coupled_distance(self, effort: int = 1) -> Measurement:
        """The root mean square distance from the scheme's limit on the same path, which bounds W2 and W1."""
        apart = self._pooled(effort).apart

        def statistics(squares: Array) -> list[float]:
            first, second = np.sqrt(squares)
            return [first - _weights(second / first)[2] * second, second / first]

        (value, ratio), (error, ratio_error) = jackknife(statistics, apart)
        if self.limit_is_wrong or not ratio < _SLOWEST_RATIO:
            raise Unsupported(_WRONG_LIMIT if self.limit_is_wrong else "Chains on shared noise part.")
        return Measurement(
            value, error, "coupled distance", "upper bound", order=self._order(ratio, ratio_error)
        )

    def weak_error(self, effort: int = 1) -> Measurement:
        observed = self._pooled(effort).observed

        def ratio_of(means: Array) -> float:
            return float((means[1] - means[2]) / (means[0] - means[1]))

        def statistics(means: Array) -> list[float]:
            return [float(_weights(ratio_of(means)) @ means), means[0] - means[1], means[3], ratio_of(means)]

        (value, first, tilted, ratio), (error, first_error, tilt_error, ratio_error) = jackknife(
            statistics, observed
        )
        is_tilted = abs(tilted) > 5 * tilt_error
        if not (abs(first) > 4 * first_error or is_tilted):
            note = "The error is lost in the noise of the coupling. It may be zero, as by a symmetry."
            floor = 2 * abs(np.nan_to_num(first)) + abs(tilted)
            return Measurement(floor, 2 * first_error + tilt_error, METHOD, at_floor=True, notes=(note,))
        self._require_convergence(ratio, ratio_error)
        method_error = self._extrapolation_error(
            lambda r: float(_weights(r) @ observed.mean(axis=0)), ratio
        ) + 0.2 * abs(tilted)
        order = None if self.limit_is_wrong and not is_tilted else self._order(ratio, ratio_error)
        notes = (_WRONG_LIMIT,) if self.limit_is_wrong else ()
        return Measurement(
            abs(value),
            error,
            METHOD,
            method_error=method_error,
            order=order,
            limit=abs(tilted) if is_tilted else 0.0,
            notes=notes,
        )
