"""Makes ground truth for any target by long runs of two samplers, or refuses."""

import itertools
import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, Mask, as_count
from samplerbench.core.errors import Error
from samplerbench.core.moments import Moments
from samplerbench.core.reference import Reference, signature_of
from samplerbench.core.registry import resolve
from samplerbench.core.seeds import derive_seed
from samplerbench.core.start import start_points
from samplerbench.core.target import Target
from samplerbench.engine.driver import AlgorithmSpec, Chains, TargetSpec, check_memory
from samplerbench.metrics.diagnostics.r_hat import r_hat

CHAINS = 32  # of each sampler. They are independent, so their scatter gives the standard errors
USUAL_DRAWS, USUAL_KEEP = 4000, 64
USUAL_ACCEPTANCE = 0.99  # at 0.8, NUTS misses the neck of `brownian-motion`, with hardly a divergence
_THINNED = 256  # draws of a chain that R-hat sees
_LARGEST_R_HAT = 1.01
_MOST_DIVERGENT = 2e-4  # as a share of a sampler's transitions
_FALSE_REFUSALS = 1e-3  # the chance that two sound samplers are found to disagree
_ROUGHEST_VARIANCE = 0.15  # the relative standard error of Var[x²]
_SCOUTS, _SCOUTING_STEPS = 128, 200
_WIDEST_SCOUT, _NEAREST_SCOUT = 100.0, 2.0  # standard deviations of their starts, on the free scale


class Refused(Error):
    """The runs cannot be trusted as ground truth."""


class _Sampled(NamedTuple):
    # (4, chain, dim): the means of x − c and x² − c² about a centre c, then the means of their squares
    means: Array
    thinned: Array  # (chain, draw, dim)
    divergences: int
    evaluations: float


def _samplers(target: Target, given: Sequence[AlgorithmSpec] | None, acceptance: float) -> list[Algorithm]:
    if not given:
        target.require(frozenset({"gradient"}), "a reference by the default samplers (name two others)")
        pair = "nuts", "mams" if target.free.dim > 1 else "hmc"
        given = [f"{name}:warmup=1000,acceptance={acceptance}" for name in pair]
    elif acceptance != USUAL_ACCEPTANCE:
        raise Error("acceptance is for the default samplers. Write it in the spec of each of yours.")
    samplers = [resolve(Algorithm, spec) for spec in ([given] if isinstance(given, str) else given)]
    if len(samplers) != 2 or samplers[0].name == samplers[1].name:
        raise Error("A reference takes two different samplers. Name two, or none for the defaults.")
    for sampler in samplers:
        if sampler.promise != "keeps-target" or sampler.kind != "independent":
            raise Error(
                f"{sampler.name} cannot make a reference, which takes independent chains that keep the "
                "target exactly. Use hmc, say, or your own with promise='keeps-target', independent=True."
            )
    return [sampler.prepared(target) for sampler in samplers]


@np.errstate(all="ignore")
def _scout(target: Target, sampler: Algorithm, widest: float, seed: int, threads: int | None) -> Array:
    """Run scouts from the default start and from far around. Those whose V ends about as low are returned."""
    rng, free = np.random.default_rng(derive_seed(seed, "scouts")), target.free
    spreads = np.geomspace(1, widest, _SCOUTS - CHAINS)[:, None]
    far = target.to_natural(spreads * rng.standard_normal((len(spreads), free.dim)))
    x = np.vstack([start_points(None, target, CHAINS, derive_seed(seed, "start")), far])
    inside = np.flatnonzero(np.isfinite(target.to_free(x)).all(axis=1))
    inside = inside[np.abs(free.potential(target.to_free(x[inside]))) < 1e100]
    if not len(inside):
        raise Error(f"No start was found at which {target.spec} has mass. Write it on a free scale.")
    if sampler.name == "nuts":  # long trajectories are wasted on the way down
        sampler = resolve(Algorithm, "nuts", warmup=_SCOUTING_STEPS, max_depth=6).prepared(target)
    scouts = Chains(sampler, target, x[inside], derive_seed(seed, "scouting"), threads).ensemble
    scouts.advance(scouts.warmup_steps or 10 * _SCOUTING_STEPS)
    potential = np.nan_to_num(free.potential(ends := scouts.positions()), nan=np.inf)
    # V varies by √(d/2) within a mode, and a wider mode holds its mass at a higher V.
    settled: Mask = potential <= np.median(potential[:CHAINS]) + 10 + 3 * np.sqrt(free.dim)
    return ends[settled]


def _starts(target: Target, sampler: Algorithm, seed: int, threads: int | None) -> tuple[Array, float]:
    """Those of both samplers, and how widely scouts looked. From the default start both would miss modes."""
    widest = _WIDEST_SCOUT
    try:
        ends = _scout(target, sampler, widest, seed, threads)
    except (ArithmeticError, ValueError):  # far out, a user's math.exp overflows or a factorisation fails
        ends = _scout(target, sampler, widest := _NEAREST_SCOUT, seed, threads)
    return target.to_natural(np.resize(_most_apart(ends, 2 * CHAINS), (2 * CHAINS, ends.shape[1]))), widest


def _most_apart(points: Array, count: int) -> Array:
    """Each is the furthest from those before it, so that a mode which one scout found is not dropped."""
    scaled = points / (points.std(axis=0) + 1e-300)
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        distances = np.minimum(distances, np.sum((scaled - scaled[chosen[-1]]) ** 2, axis=1))
        chosen.append(int(distances.argmax()))
    return points[chosen]


@np.errstate(all="ignore")
def _sample(chains: Chains, draws: int, centre: Array, on_progress: Callable[[], None]) -> _Sampled:
    ensemble, target = chains.ensemble, chains.target
    ensemble.advance(ensemble.warmup_steps or draws // 2)
    before, earlier = ensemble.evaluations, chains.snapshot().divergences
    sums, thinned = np.zeros((4, CHAINS, target.dim)), np.empty((CHAINS, _THINNED, target.dim))
    most = max(1, 2**20 // (CHAINS * target.dim))
    for kept, length in enumerate(np.diff(np.arange(_THINNED + 1) * draws // _THINNED).tolist()):
        for done in range(0, length, most):
            block = np.empty((CHAINS, min(most, length - done), target.free.dim))
            ensemble.advance(block.shape[1], block)
            x = target.to_natural(block)
            both = np.stack([x - centre, (x - centre) * (x + centre)])
            sums += np.concatenate([both.sum(axis=2), (both**2).sum(axis=2)])
        thinned[:, kept] = x[:, -1]
        on_progress()
    end = chains.snapshot()
    if end.diverged.any() or not np.isfinite(sums).all():
        raise Refused(
            f"No reference for {target.spec}: chains of {chains.algorithm.name} blew up. "
            "Check that the density has a finite integral, and that its gradient is right."
        )
    divergences = 0 if earlier is None or end.divergences is None else int(np.sum(end.divergences - earlier))
    return _Sampled(sums / draws, thinned, divergences, ensemble.evaluations - before)


def _error(of_chains: Array) -> Array:
    """The standard error of the mean over the last axis but one."""
    return np.asarray(of_chains.std(axis=-2, ddof=1) / np.sqrt(of_chains.shape[-2]))


@np.errstate(all="ignore")
def _judged(target: Target, samplers: list[Algorithm], runs: list[_Sampled], draws: int) -> dict[str, Any]:
    """The diagnostics, if they allow a reference."""
    thinned = np.concatenate([run.thinned for run in runs])
    # A constraint may fix an entry, such as the diagonal of a correlation matrix. The others are judged.
    fixed = np.ptp(thinned, axis=(0, 1)) <= 1e-14 * np.abs(thinned[0, 0])
    judged = np.flatnonzero(~fixed | (target.free.dim == target.dim) | fixed.all())
    names = [target.names[k] if target.names else f"coordinate {k}" for k in judged]
    mixing = r_hat(thinned[..., judged])
    first, second = (run.means[:2, :, judged] for run in runs)
    gaps = np.abs(first.mean(axis=1) - second.mean(axis=1)) / np.hypot(_error(first), _error(second))
    power, apart = np.unravel_index(gaps.argmax(), gaps.shape)
    _, square, _, fourth = np.concatenate([run.means[..., judged] for run in runs], axis=1)
    spreads = fourth - 2 * square * square.mean(axis=0) + square.mean(axis=0) ** 2
    roughness = _error(spreads) / spreads.mean(axis=0)

    faults = []
    if not mixing.max() <= _LARGEST_R_HAT:
        faults.append(
            f"The chains have not mixed: R-hat of {names[mixing.argmax()]} is {mixing.max():.3f}, "
            f"above {_LARGEST_R_HAT}. More draws help, unless modes lie apart."
        )
    if not gaps.max() <= -stdtrit(CHAINS - 1, _FALSE_REFUSALS / (2 * gaps.size)):
        faults.append(
            f"{samplers[0].name} and {samplers[1].name} disagree by {gaps.max():.1f} standard errors "
            f"on the {('mean', 'mean square')[power]} of {names[apart]}."
        )
    faults += [
        f"{run.divergences:,} of {CHAINS * draws:,} transitions of {sampler.name} diverged, so it misses "
        "a narrow region or meets a wall. Raise acceptance, or write the model in non-centred variables."
        for sampler, run in zip(samplers, runs, strict=True)
        if run.divergences > _MOST_DIVERGENT * CHAINS * draws
    ]
    if not roughness.max() <= _ROUGHEST_VARIANCE:
        faults.append(
            f"The variance of the square of {names[roughness.argmax()]} is known only to "
            f"{roughness.max():.0%}. More draws help, unless its tails are too heavy for it to exist."
        )
    if faults:
        raise Refused("\n- ".join([f"No reference for {target.spec}:", *faults]))
    return {
        "evaluations": [round(run.evaluations) for run in runs],
        "divergences": [run.divergences for run in runs],
        "r_hat": round(float(mixing.max()), 4),
        "largest_gap": round(float(gaps.max()), 2),
    }


def _moments(runs: list[_Sampled], centre: Array) -> Moments:
    """An error is at least half the gap between the samplers, which may hold a bias too small to refuse."""
    chains = np.concatenate([run.means for run in runs], axis=1)
    shifts, squares = np.split(chains.mean(axis=1), 2)
    half_gap = np.abs((runs[0].means - runs[1].means)[:2].mean(axis=1)) / 2
    (mean, square_mean), (variance, square_variance) = (
        shifts + np.array([centre, centre**2]),
        np.maximum(squares - shifts**2, 0),
    )
    return Moments(mean, variance, square_mean, square_variance, *np.maximum(_error(chains[:2]), half_gap))


def make_reference(
    target: TargetSpec,
    *,
    draws: int = USUAL_DRAWS,
    keep: int = USUAL_KEEP,
    acceptance: float = USUAL_ACCEPTANCE,
    samplers: Sequence[AlgorithmSpec] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> Reference:
    """Make ground truth for a target that has no exact draws, from 32 long chains of each of two samplers.

    Parameters
    ----------
    target
        A spec or a target, with a gradient.
    draws
        How many draws each chain makes.
    keep
        How many thinned draws of each chain the result holds, up to 256.
    acceptance
        The rate for which NUTS and MAMS tune their steps.
    samplers
        Two algorithms in place of NUTS and MAMS.
    seed
        Seeds the chains.
    threads
        How many threads share the chains. By default, one for each core.
    progress
        A function that is told the share done.

    Returns
    -------
    Reference
        Moments with their standard errors, and the thinned draws.

    Raises
    ------
    Error
        If the chains have not mixed, the samplers disagree, transitions diverge, or the tails are too heavy.

    Examples
    --------
    >>> quartic = sb.Target.from_functions(2, lambda x: (x**4).sum(axis=1), lambda x: 4 * x**3)
    >>> print(sb.make_reference(quartic, draws=1000).moments.square_mean.round(1))
    [0.3 0.3]
    """
    target, seed = resolve(Target, target), as_count(seed, "seed", least=0)
    draws, keep = as_count(draws, "draws", least=_THINNED), as_count(keep, "keep", least=0)
    threads = None if threads is None else as_count(threads, "threads")
    if keep > _THINNED:
        raise Error(f"keep is at most {_THINNED}, not {keep}.")
    pair = _samplers(target, samplers, acceptance)
    for sampler in pair:
        check_memory(sampler, target, _SCOUTS, _THINNED)
    starts, widest = _starts(target, pair[0], seed, threads)
    centre = np.median(starts, axis=0)
    done, runs = itertools.count(1), []
    for k, sampler in enumerate(pair):
        chains = Chains(sampler, target, starts[k::2], derive_seed(seed, k), threads)
        runs.append(_sample(chains, draws, centre, lambda: progress(next(done) / (2 * _THINNED))))
    words = ["samplerbench", "reference", target.spec, f"--draws={draws}", f"--keep={keep}", f"--seed={seed}"]
    words += [f"--sampler={sampler.spec}" for sampler in pair] if samplers else [f"--acceptance={acceptance}"]
    made: dict[str, Any] = {
        "target": target.spec,
        "command": shlex.join(words),
        "samplers": [each.spec for each in pair],
    }
    made |= {"widest_scout": widest} | _judged(target, pair, runs, draws)
    moments = _moments(runs, centre)
    thinned = np.concatenate([run.thinned for run in runs])[:, np.arange(keep) * _THINNED // max(keep, 1)]
    return Reference(moments, thinned, target.names, signature_of(target, moments, thinned), made)
