"""Chains with an accept step. They part by jumps and should have no bias, so ordinary runs measure them."""

import math
from dataclasses import replace

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target
from samplerbench.couplings.autocorrelation import StationaryRun
from samplerbench.couplings.basis import Basis
from samplerbench.couplings.measurement import GROUPS, CannotCouple, Measurement
from samplerbench.couplings.projection import Projection, distance, solve
from samplerbench.couplings.stein import SIGMAS, SteinTest
from samplerbench.couplings.step import CoupledState, CoupledStep, Scheme
from samplerbench.engine.driver import Chains

METHOD = "Stein's identity"
_RATIO, _STEPS = 1.5, 16  # between the steps that are tried, and the length of a trial


def fastest_step(scheme: Scheme, target: Target, x: Array, seed: int) -> float:
    """The step at which the slower of the position and V changes most, from stationary points."""
    target, spread = target.free, x.std(axis=0)
    speeds: dict[float, float] = {}
    unit = 0.5 / (target.curvature or spread.min() ** -2)

    def speed(level: float) -> float:
        if level not in speeds:
            ensemble = Chains(scheme(unit * _RATIO**level), target, x, seed, threads=1).ensemble
            before, changes = (x, first := target.potential(x)), np.zeros(2)
            with np.errstate(all="ignore"):
                for _ in range(_STEPS):
                    ensemble.advance(1)
                    after = (moved := ensemble.positions()), target.potential(moved)
                    scaled = zip(after, before, (spread, first.std()), strict=True)
                    changes += [np.mean(((new - old) / scale) ** 2) for new, old, scale in scaled]
                    before = after
            speeds[level] = math.log(max(np.nan_to_num(changes.min(), posinf=0.0), 1e-12))
        return speeds[level]

    level = 0
    for _ in range(80):
        lower, middle, upper = (speed(level + k) for k in (-1, 0, 1))
        if middle > max(lower, upper):
            # A parabola over the whole gap would lean away from the steep fall of the acceptance.
            near = level + (upper - lower) / (2 * (2 * middle - lower - upper)) + np.linspace(-0.4, 0.6, 5)
            fitted = np.polyval(
                np.polyfit(near, [speed(each) for each in near], 2), fine := np.linspace(*near[::4])
            )
            return float(unit * _RATIO ** fine[fitted.argmax()])
        level += 1 if upper > lower and middle > -10 else -1
    raise Unsupported(f"No step of {scheme(unit).name} is the fastest on {target.spec}.")


def stein_bias(run: StationaryRun, metric: str, seed: int) -> Measurement:
    """A lower bound. Where Stein's identity holds within its noise, it is at its floor of zero."""
    target = run.step.target
    target.require(frozenset({"gradient"}), "the test of a chain's law")
    run.ensemble.advance(math.ceil(4 * run.relaxation))  # away from the points that the basis is fitted to
    basis, snapshots = Basis(target, run.sample.x), run.record()[:: 1 + target.dim // 1024]
    rows = np.arange(len(snapshots) * run.ensemble.chains).reshape(len(snapshots), GROUPS, -1)
    state = CoupledState.joined(snapshots).rows(rows.swapaxes(0, 1).ravel())
    step: CoupledStep | None = run.step
    try:
        run.step.require_markov()
    except CannotCouple:
        step = None
    stein = SteinTest(target, basis, seed)
    found = stein.offsets([state], np.ones(1), step, is_tiny=False)
    is_seen = np.abs(found.values) > SIGMAS * found.errors + 1e-7
    if not is_seen.any():
        note = "Stein's identity shows no bias, so the accept step is taken to keep the target."
        return Measurement(0.0, 0.0, METHOD, "lower bound", at_floor=True, notes=(note,))
    tilt = stein.density_change(state.x, np.where(is_seen, found.values, 0.0)).reshape(GROUPS, -1)
    points = state.x.reshape(1, GROUPS, -1, target.dim)
    projection = Projection(basis, points, 0, tilt, is_transport=metric in ("w2", "w1"))
    means, gram = (part.mean(axis=0) for part in projection.moments)
    norm = math.sqrt(solve(gram, means[1]) @ means[1])
    value = distance(metric, norm, projection.shape_and_remainder(np.array([0.0, 1.0]))[0])
    error = value * float((found.errors / np.abs(found.values))[is_seen].min())
    measurement = Measurement(value, error, METHOD, "lower bound", method_error=0.3 * value)
    return replace(
        measurement, notes=("Stein's identity shows that the accept step does not keep the target.",)
    )
