"""Checks of an external sampler, whose loop the engine cannot see into."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtri

from samplerbench.conformance.finding import CheckResult
from samplerbench.core.arrays import Array
from samplerbench.core.seeds import derive_seed
from samplerbench.core.target import Target
from samplerbench.engine.array_noise import SeededNoise
from samplerbench.engine.checkpoints import AMPLE_BUDGET
from samplerbench.engine.driver import sample
from samplerbench.engine.ensemble import Setup
from samplerbench.engine.external import ExternalAlgorithm, ExternalEnsemble

_CHAINS = 256
_BUDGET = AMPLE_BUDGET
_OVERRUN = 1.25  # a last step of uneven cost may end past the budget
_REPLICATES = 32
_FALSE_ALARMS = 1e-4


def _run(algorithm: ExternalAlgorithm, target: Target, x: Array, seed: int) -> ExternalEnsemble:
    ensemble = ExternalEnsemble(algorithm, Setup(target, x, None, SeededNoise(0, len(x)), seed))
    ensemble.keep = _BUDGET
    ensemble.spend(_BUDGET)
    return ensemble


def _independence(algorithm: ExternalAlgorithm, target: Target, seed: int) -> CheckResult:
    """Intervals rest on this: the mean over chains varies between runs as that of independent ones does."""
    ends = np.array(
        [
            sample(
                algorithm,
                target,
                chains=_CHAINS,
                evaluations=_BUDGET,
                start="target",
                seed=derive_seed(seed, k),
            ).positions[:, 0]
            for k in range(_REPLICATES)
        ]
    )
    ratio = _CHAINS * ends.mean(axis=1).var(ddof=1) / ends.var()
    low, high = chdtri(_REPLICATES - 1, [1 - _FALSE_ALARMS / 2, _FALSE_ALARMS / 2]) / (_REPLICATES - 1)
    detail = (
        f"their mean has {ratio:.2g} times the variance that it should, of {low:.2g} to {high:.2g} allowed"
    )
    return CheckResult("has independent chains", bool(low <= ratio <= high), detail)


def external_findings(algorithm: ExternalAlgorithm, target: Target, seed: int) -> Iterator[CheckResult]:
    algorithm, x = algorithm.prepared(target), target.draw(_CHAINS, seed)
    run = _run(algorithm, target, x, seed)
    spent = f"{run.evaluations:.4g} evaluations a chain, of {_BUDGET}"
    yield CheckResult(
        "is counted", run.evaluations > 0, spent if run.evaluations else "it never calls `target`"
    )
    yield CheckResult("keeps to its budget", run.evaluations <= _OVERRUN * _BUDGET, spent)
    varies = not np.array_equal(run.draws, _run(algorithm, target, x, seed + 1).draws)
    if algorithm.promise != "minimises":
        yield CheckResult(
            "varies with its seed", varies, "it does" if varies else "seed its generator with `seed`"
        )
    moved = not np.array_equal(run.draws[:, 0], _run(algorithm, target, x + 10, seed).draws[:, 0])
    yield CheckResult("begins at its start", moved, "it does" if moved else "its first draws ignore `start`")
    if algorithm.independent and algorithm.promise != "minimises":
        yield _independence(algorithm, target, seed)
