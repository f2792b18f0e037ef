"""Runs any algorithm on any target."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array, Indices, Mask, as_count, column_major
from samplerbench.core.errors import Error
from samplerbench.core.registry import resolve
from samplerbench.core.resampling import systematic_resample
from samplerbench.core.resources import require_memory
from samplerbench.core.seeds import derive_seed
from samplerbench.core.start import Start, free_start, start_points
from samplerbench.core.target import Target
from samplerbench.engine.array_noise import SeededNoise
from samplerbench.engine.compiling import ensemble_for
from samplerbench.engine.ensemble import Ensemble, Setup
from samplerbench.engine.external import ExternalEnsemble
from samplerbench.formats.arviz_layout import inference_data
from samplerbench.runtime.noise import FEWEST_LANES

AlgorithmSpec = str | Algorithm | type[Algorithm]
TargetSpec = str | Target | type[Target]

_BLOWN_UP = 1e6  # a rise of V for each coordinate that no chain near its target makes
_OUT_OF_RANGE = 1e100


@dataclass(frozen=True)
class Run:
    """What `sample` returns. Points are on the target's natural scale.

    Attributes
    ----------
    algorithm, target
        What was run, with default parameters filled in.
    positions
        Where the chains ended, (chain, dim).
    draws
        The steps that were kept, (chain, draw, dim).
    names
        The names of the target's coordinates, if it has any.
    steps
        The number of steps taken.
    evaluations, warmup_evaluations
        The mean cost of a chain, and the part of it that the warm-up took.
    seconds
        The time spent stepping.
    acceptance
        The mean over chains and steps.
    diverged
        For each chain, whether it blew up.
    divergences, divergent
        For a sampler that tells divergent transitions, as NUTS does: each chain's count after the warm-up,
        and whether each draw came of one.
    log_weights, log_z
        The log weight of each chain and an estimate of the log normaliser, if the method has them.
    adapted
        What the warm-up chose for each chain, by name.
    compiled
        Whether the step ran as compiled code.
    not_compiled
        The reason for each part, such as "step" or "gradient", that ran in NumPy.

    Examples
    --------
    >>> run = sb.sample("ula:step=0.1", "gaussian:dim=2", chains=4, steps=100, keep=10)
    >>> print(run.draws.shape, run.evaluations, run.compiled)
    (4, 10, 2) 100.0 True
    """

    algorithm: Algorithm
    positions: Array
    draws: Array
    steps: int
    evaluations: float
    seconds: float
    acceptance: float | None
    diverged: Mask
    log_weights: Array | None
    log_z: float | None
    adapted: dict[str, Array] = field(default_factory=dict)
    names: tuple[str, ...] | None = None
    compiled: bool = False
    not_compiled: dict[str, str] = field(default_factory=dict)
    warmup_evaluations: float = 0.0
    divergences: Indices | None = None
    divergent: Mask | None = None
    target: Target | None = None

    def to_arviz(self) -> Any:
        """A `DataTree`, or `InferenceData` before ArviZ 1. ArviZ has no weights, so they are resampled."""
        if self.diverged.any() or not self.draws.size:
            cause = f"{self.diverged.sum()} of its chains blew up" if self.draws.size else "it kept no draws"
            raise Error(f"This run cannot go to ArviZ: {cause}. Run it again with other settings.")
        draws, facts = self.draws, {"algorithm": self.algorithm.spec, "evaluations": self.evaluations}
        if self.log_weights is not None:
            weights = np.exp(self.log_weights - self.log_weights.max())
            chosen = systematic_resample(weights, len(weights))
            draws, facts["resampled"] = self.positions[chosen, None], "systematically, by the weights"
        return inference_data(draws, self.names, facts, None if "resampled" in facts else self.divergent)

    def __repr__(self) -> str:
        facts = [f"draws {self.draws.shape}", f"{self.evaluations:g} evaluations"]
        if self.divergences is not None:
            facts.append(f"{self.divergences.sum()} divergent transitions")
        return f"<run of {self.algorithm.spec}: {', '.join(facts)}, {self.diverged.sum()} chains blew up>"


def check_memory(algorithm: Algorithm, target: Target, chains: int, keep: int = 1) -> None:
    """Refuse a run that cannot fit. Its size follows what is kept, not the number of steps."""
    dim = target.dim
    keep_arrays = keep if target.free is target else 2 * keep  # on both scales
    numbers = max(chains, FEWEST_LANES) * (
        float(dim) * (algorithm.arrays_per_chain(target) + keep_arrays) + SeededNoise.NUMBERS_PER_CHAIN + 16
    )
    what = f"A run of {chains:,} chains in {dim:,} dimensions that keeps {keep:,} draws of each"
    require_memory(numbers, what, "Use fewer chains, or keep fewer draws.")


class Chains:
    """A run in progress. `algorithm` has been `prepared` for the target.

    The start and the snapshots are on the natural scale, and `ensemble` is on the free one.
    """

    def __init__(self, algorithm: Algorithm, target: Target, x: Array, seed: int, threads: int | None = None):
        self.algorithm, self.target = algorithm, target
        x, target = free_start(x, target), target.free
        with np.errstate(all="ignore"):
            self._start_potential = target.potential(column_major(x))
            if len(x) == target.dim > 1:  # a square array hides a function that mixes up the axes
                target.potential(np.vstack([x, x[0]]))
                if "gradient" in target.offers:
                    target.gradient(np.vstack([x, x[0]]))
        if not (inside := np.isfinite(self._start_potential)).all():
            chain = inside.argmin()
            raise Error(
                f"The potential of {target.spec} is {self._start_potential[chain]} "
                f"at the start of chain {chain}. Start every chain inside the target's support."
            )
        v = None
        if (variance := algorithm.velocity_variance) is not None:
            v = start_points({"variance": variance}, target, len(x), derive_seed(seed, "velocity"))
        noise = SeededNoise(derive_seed(seed, "noise"), len(x))
        self.ensemble: Ensemble = ensemble_for(
            algorithm, Setup(target, x, v, noise, derive_seed(seed, "own"), threads)
        )

    def _diverged(self, x: Array, natural: Array, log_weights: Array | None) -> Mask:
        diverged: Mask = ~(np.einsum("ij,ij->i", natural, natural) < _OUT_OF_RANGE**2)
        with np.errstate(all="ignore"):
            # A user's potential is spared points that are not finite.
            safe = (
                np.where(diverged[:, None], self.ensemble.setup.x, x) if diverged.any() else column_major(x)
            )
            if "proximal map" in self.algorithm.needs:  # such a method may stray beyond a wall by design
                safe = self.target.free.structure.nonsmooth_term.prox(safe, 0.0)
            diverged |= ~(self.target.free.potential(safe) - self._start_potential < _BLOWN_UP * x.shape[1])
        if log_weights is not None:
            # A point of zero weight is out of the sample, wherever it is.
            weightless = log_weights == -np.inf
            diverged = (diverged & ~weightless) | ~(log_weights < np.inf) | weightless.all()
        return diverged

    def _divergent(self, kept: int) -> Mask | None:
        """For the last steps, which were recorded."""
        only_counted = self.algorithm.kind == "external" and not self.ensemble.recorded_divergences
        if self.ensemble.divergences is None or only_counted:
            return None
        divergent = np.zeros((self.ensemble.chains, kept), dtype=bool)
        for found in self.ensemble.recorded_divergences:
            divergent[found[:, 0], found[:, 1] - self.ensemble.index] = True
        return divergent

    def snapshot(self, draws: Array | None = None) -> Run:
        ensemble = self.ensemble
        x, log_weights = ensemble.positions(), ensemble.log_weights
        natural = self.target.to_natural(x)
        return Run(
            algorithm=self.algorithm,
            positions=natural,
            draws=natural[:, None] if draws is None else self.target.to_natural(draws),
            steps=ensemble.steps,
            evaluations=ensemble.evaluations,
            seconds=ensemble.seconds,
            acceptance=ensemble.acceptance,
            diverged=self._diverged(x, natural, log_weights),
            log_weights=log_weights,
            log_z=ensemble.log_z,
            adapted=ensemble.adapted,
            names=self.target.names,
            target=self.target,
            compiled=ensemble.compiled,
            not_compiled=ensemble.not_compiled,
            warmup_evaluations=ensemble.warmup_evaluations,
            divergences=ensemble.divergences,
            divergent=None if draws is None else self._divergent(draws.shape[1]),
        )

    def checkpoints(self, budgets: Iterable[int]) -> Iterator[tuple[int, Run]]:
        """Each of these rising budgets, with the run at it. One that buys no step is passed over."""
        reached = None
        for budget in budgets:
            self.ensemble.spend(budget)
            moved = reached != (reached := (self.ensemble.steps, self.ensemble.evaluations))
            if moved or self.algorithm.kind == "external":  # which runs afresh for each budget
                yield budget, self.snapshot()


def sample(
    algorithm: AlgorithmSpec,
    target: TargetSpec,
    *,
    chains: int = 1024,
    steps: int | None = None,
    evaluations: int | None = None,
    draws: int | None = None,
    seed: int = 0,
    start: Start = None,
    keep: int = 1,
    threads: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> Run:
    """Run an algorithm on a target. Give one of `steps`, `evaluations` and `draws`.

    Parameters
    ----------
    algorithm, target
        Specs such as "mala:step=0.1" and "gaussian:dim=10", or objects.
    chains
        The number of chains.
    steps
        The number of steps. An external algorithm takes it as its budget.
    evaluations
        The mean budget of a chain.
    draws
        The number of steps after any warm-up. All of them are kept.
    seed
        The same seed gives the same run, with any number of threads.
    start
        One point, a point for each chain, {"mean": …, "variance": …}, or "target" for exact draws. By default
        it is the target's `start`.
    keep
        With `steps`, how many of the last are kept as draws.
    threads
        How many threads share the chains. By default, one for each core.
    progress
        A function that is told the steps taken so far.

    Returns
    -------
    Run
        The draws, their cost and their diagnostics.

    Examples
    --------
    >>> run = sb.sample("mala:step=0.5", "gaussian:dim=2", chains=4, draws=100)
    >>> print(run.draws.shape, run.evaluations)
    (4, 100, 2) 101.0
    """
    target = resolve(Target, target)
    method = resolve(Algorithm, algorithm).prepared(target)
    lengths = {"steps": steps, "evaluations": evaluations, "draws": draws}
    if len(given := [name for name, value in lengths.items() if value is not None]) != 1:
        raise Error("Give one of draws, steps or evaluations, to say how long the chains run.")
    length = as_count(lengths[given[0]], given[0])
    if draws is not None and keep != 1:
        raise Error("All draws are kept, so leave out keep.")
    chains, seed = as_count(chains, "chains"), as_count(seed, "seed", least=0)
    keep = as_count(keep, "keep", least=0) if draws is None else length
    if method.kind != "external" and keep > (length if evaluations is None else 1):
        raise Error(f"keep={keep} needs steps of at least {keep}. Raise steps, or keep fewer draws.")
    threads = None if threads is None else as_count(threads, "threads")
    check_memory(method, target, chains, keep)

    running = Chains(
        method, target, start_points(start, target, chains, derive_seed(seed, "start")), seed, threads
    )
    ensemble = running.ensemble
    if progress is not None:
        ensemble.on_progress = lambda: progress(ensemble.steps)
    if isinstance(ensemble, ExternalEnsemble):
        ensemble.keep = keep
        (ensemble.spend if draws is None else ensemble.draw_after_warmup)(length)
        if keep > (made := ensemble.draws.shape[1]):
            raise Error(f"keep={keep}, but {method.name} returned {made} draws a chain. Raise its budget.")
        return running.snapshot(ensemble.draws[:, made - keep :].copy())
    if evaluations is not None:
        ensemble.spend(length)
        return running.snapshot(None if keep else np.empty((chains, 0, target.free.dim)))
    ensemble.advance(length - keep if draws is None else ensemble.warmup_steps)
    if keep == 1 and draws is None:  # the positions serve, with no second copy
        ensemble.advance(1)
        return running.snapshot()
    kept = np.empty((chains, keep, target.free.dim))
    ensemble.advance(keep, kept)
    return running.snapshot(kept)
