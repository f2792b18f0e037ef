"""Holds an algorithm to the promise that it declares.

Errors come from independent replicate runs, so they are valid for weighted and interacting particles too.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax, stdtrit

from samplerbench.conformance.externals import external_findings
from samplerbench.conformance.finding import CheckResult, compilation_finding, guarded, side_effects_finding
from samplerbench.conformance.silent_faults import algorithm_faults, is_users
from samplerbench.core.algorithm import Algorithm, Promise
from samplerbench.core.arrays import Array, Indices
from samplerbench.core.registry import resolve
from samplerbench.core.seeds import derive_seed
from samplerbench.core.start import Start, start_points
from samplerbench.core.target import NormalLaw, Target
from samplerbench.engine.checkpoints import AMPLE_BUDGET
from samplerbench.engine.driver import Chains, Run, sample
from samplerbench.engine.external import ExternalAlgorithm, ExternalEnsemble
from samplerbench.engine.interaction import probe_interaction

_REPLICATES = 32
_LEVELS = np.array([0.05, 0.5, 0.8])
_OF_A_COORDINATE = 2 + len(_LEVELS)  # statistics
_PAST_WARM_UP = 1000  # evaluations
_SHARED = "the chains depend on each other"
_FALSE_ALARMS = 1e-4  # for one check, over all its statistics


class _Errors(NamedTuple):
    """For each statistic, the error of its mean over replicates, and how far noise alone could take that."""

    bias: Array
    margin: Array
    typical: float  # the root mean square error of one run


def _distant_start(target: Target) -> NormalLaw:
    """Two standard deviations off, or the target's own start where that may leave its support."""
    constrained = {"mirror map", "proximal map"} & target.offers or target.free is not target
    if target.truth.mean is None or target.truth.variance is None or constrained:
        return target.start
    return NormalLaw(target.truth.mean + 2 * np.sqrt(target.truth.variance), target.truth.variance / 4)


def _independent_pairs(target: Target) -> tuple[Indices, ...]:
    return np.triu_indices(target.dim if target.structure.factors else 0, 1)


def _statistics(run: Run, target: Target) -> Array:
    """The error of each coordinate's mean, second moment and distribution function, all on a unit scale.

    Last come the products of the `_independent_pairs`.
    """
    first, second = _independent_pairs(target)
    if run.diverged.any() or target.truth.mean is None or target.truth.variance is None:
        return np.full(target.dim * _OF_A_COORDINATE + len(first), np.nan)
    standard = (run.positions - target.truth.mean) / np.sqrt(target.truth.variance)
    below = [
        (run.positions < quantile) - level
        for level, quantile in zip(_LEVELS, target.truth.quantiles(_LEVELS), strict=True)
    ]
    weights = None if run.log_weights is None else softmax(run.log_weights)
    errors = np.hstack([standard, standard**2 - 1, *below, standard[:, first] * standard[:, second]])
    return np.asarray(np.average(errors, axis=0, weights=weights))


def _errors(
    algorithm: Algorithm, target: Target, start: Start, steps: int, seed: int, chains: int | None = None
) -> _Errors:
    if isinstance(algorithm, ExternalAlgorithm) and algorithm.independent and chains is None:
        # Groups of independent chains are replicates, and a library is far quicker on one large run.
        chains = algorithm.conformance.chains * (1 if algorithm.adapted else 8)
        run = sample(algorithm, target, chains=chains, steps=steps, start=start, seed=seed)
        runs: Iterable[Run] = (
            replace(run, positions=part) for part in np.array_split(run.positions, _REPLICATES)
        )
    else:
        chains = chains or algorithm.conformance.chains
        runs = (
            sample(
                algorithm, target, chains=chains, steps=steps, start=start, seed=derive_seed(seed, replicate)
            )
            for replicate in range(_REPLICATES)
        )
    errors = np.array([_statistics(run, target) for run in runs])
    critical = stdtrit(_REPLICATES - 1, 1 - _FALSE_ALARMS / (2 * errors.shape[1]))
    margin = critical * errors.std(axis=0, ddof=1) / np.sqrt(_REPLICATES)
    return _Errors(errors.mean(axis=0), margin, float(np.sqrt(np.mean(errors**2))))


def _within(check: str, errors: _Errors, allowed: Array | float = 0.0) -> CheckResult:
    limit = allowed + errors.margin
    worst = np.argmax(np.abs(errors.bias) - limit)
    detail = f"worst error {errors.bias[worst]:+.4f}, limit {limit[worst]:.4f}"
    return CheckResult(check, bool((np.abs(errors.bias) <= limit).all()), detail)


def _length(algorithm: Algorithm, steps: int) -> int:
    """An external sampler takes this as its budget, which must outlast any warm-up."""
    return max(steps, _PAST_WARM_UP) if algorithm.kind == "external" and algorithm.adapted else steps


def _keeps_target(algorithm: Algorithm, target: Target, seed: int) -> Iterator[CheckResult]:
    steps = _length(algorithm, algorithm.conformance.steps)
    yield _within("keeps the target", _errors(algorithm, target, "target", steps, seed))
    if "step" in algorithm.parameters:
        at_large_step = algorithm.replace(step=algorithm.conformance.large_step)
        yield _within(
            "keeps the target at a large step",
            _errors(at_large_step, target, "target", algorithm.conformance.steps, seed),
        )


def _bias_vanishes(algorithm: Algorithm, target: Target, seed: int) -> Iterator[CheckResult]:
    # Both run for the same time, long enough to settle. Any order above ⅓ halves the bias.
    coarse, fine = (
        _errors(algorithm.replace(step=step), target, "target", round(8 / step), seed)
        for step in (algorithm.conformance.large_step, algorithm.conformance.large_step / 8)
    )
    # The bias of the marginals is no excuse for a correlation.
    kinds = np.split(np.abs(coarse.bias), [target.dim * _OF_A_COORDINATE])
    allowed = np.concatenate([np.full(len(biases), biases.max(initial=0) / 2) for biases in kinds])
    yield _within("an eighth of the step halves the bias", fine, allowed)


def _improves_with_particles(algorithm: Algorithm, target: Target, seed: int) -> Iterator[CheckResult]:
    few, many = (
        _errors(
            algorithm, target, _distant_start(target), algorithm.conformance.approach, seed, chains
        ).typical
        for chains in (8, 256)
    )
    yield CheckResult(
        "32 times the particles halve the error", many < few / 2, f"from {few:.4f} to {many:.4f}"
    )


def _excess(target: Target, x: Array) -> float:
    lowest = np.nan if target.truth.minimiser is None else target.potential(target.truth.minimiser[None])[0]
    return float(target.potential(x).mean() - lowest)


def _minimises(algorithm: Algorithm, target: Target, seed: int) -> Iterator[CheckResult]:
    excess = _excess(
        target,
        sample(
            algorithm, target, chains=64, evaluations=2000, start=_distant_start(target), seed=seed
        ).positions,
    )
    yield CheckResult("minimises V", excess < 1e-3, f"V − V* is {excess:.2g} after 2,000 evaluations")


def _shares_no_noise(algorithm: Algorithm, target: Target, x: Array) -> CheckResult:
    """Particles may interact. Chains that have nothing in common but a random number do so by mistake."""
    check = "has independent chains, or particles that interact"
    if not probe_interaction(algorithm, target, x):
        return CheckResult(check, True, "no dependence was seen")
    if algorithm.promise == "improves-with-particles" or probe_interaction(
        algorithm, target, x, by_noise=False
    ):
        return CheckResult(check, True, f"{_SHARED}, so a study takes its intervals from the repeats")
    remedy = "Draw one for each chain, as in noise.uniform(len(x))"
    return CheckResult(check, False, f"{_SHARED}: they share a random number. {remedy}")


def _basics(algorithm: Algorithm, target: Target, seed: int) -> Iterator[CheckResult]:
    first, again = (
        sample(
            algorithm,
            target,
            chains=256,
            steps=_length(algorithm, algorithm.conformance.approach),
            start=_distant_start(target),
            seed=seed,
        )
        for _ in range(2)
    )
    same = np.array_equal(first.positions, again.positions)
    remedy = (
        "seed its generator with `seed`"
        if algorithm.kind == "external"
        else "draw random numbers from `noise` only"
    )
    yield CheckResult("repeats with its seed", same, "the same bits" if same else remedy)
    # Standing still keeps every target, and has no bias.
    left = float(np.abs(_statistics(first, target)[: target.dim]).max())
    yield CheckResult("approaches the target", left < 1, f"the mean is {left:.2f} standard deviations off")
    if algorithm.kind == "independent":
        mixed = probe_interaction(algorithm.prepared(target), target, target.draw(64, seed))
        yield CheckResult("has independent chains", not mixed, _SHARED if mixed else "as declared")
    elif algorithm.kind == "interacting" and is_users(algorithm):
        yield _shares_no_noise(algorithm.prepared(target), target, target.draw(64, seed))


_CHECKS: dict[Promise, Callable[[Algorithm, Target, int], Iterator[CheckResult]]] = {
    "keeps-target": _keeps_target,
    "bias-vanishes": _bias_vanishes,
    "improves-with-particles": _improves_with_particles,
    "minimises": _minimises,
}


def _has_accept_step(algorithm: Algorithm, target: Target, seed: int) -> bool:
    """Whether it reads V, and at a large step leaves some chains where they were."""
    at_large_step = algorithm.replace(step=algorithm.conformance.large_step).prepared(target)
    chains = Chains(at_large_step, target, target.draw(256, seed), seed)
    if isinstance(ensemble := chains.ensemble, ExternalEnsemble):
        ensemble.keep = 2
        ensemble.spend(_length(algorithm, AMPLE_BUDGET))
        return bool((np.diff(ensemble.draws[:, -2:], axis=1) == 0).all(axis=2).any())
    ensemble.advance(algorithm.conformance.steps)
    return bool(ensemble.usage and ensemble.usage.potential and 0 < (ensemble.acceptance or 1) < 1)


def _promise_of(algorithm: Algorithm, target: Target, seed: int) -> Promise:
    """One that declares none is held to what its form implies. An accept step is there to remove all bias."""
    if algorithm.promise:
        return algorithm.promise
    may_be_biased = "step" in algorithm.parameters and not _has_accept_step(algorithm, target, seed)
    return "bias-vanishes" if may_be_biased else "keeps-target"


def _findings(algorithm: Algorithm, target: Target, seed: int) -> Iterator[CheckResult]:
    if is_users(algorithm):
        start = start_points(_distant_start(target), target, 256, seed)
        yield side_effects_finding(algorithm_faults(algorithm.prepared(target), target, start))
        if algorithm.kind != "external":
            yield compilation_finding(sample(algorithm, target, steps=1, chains=256).not_compiled, ("step",))
    yield from _basics(algorithm, target, seed)
    if isinstance(algorithm, ExternalAlgorithm):
        yield from external_findings(algorithm, target, seed)
    yield from _CHECKS[_promise_of(algorithm, target, seed)](algorithm, target, seed)


def check_algorithm(algorithm: Algorithm, seed: int = 0) -> list[CheckResult]:
    return [
        found
        for spec in algorithm.conformance.targets
        for found in guarded(_findings(algorithm, resolve(Target, spec), seed), spec)
    ]
