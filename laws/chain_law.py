"""`sb.law`: the exact law of a chain, by the first method whose premises hold."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import as_floats
from samplerbench.core.driver import AlgorithmSpec, TargetSpec
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.registry import resolve
from samplerbench.core.target import NormalLaw, Target
from samplerbench.laws.affine_law import affine_law
from samplerbench.laws.cascade import Cascade, no_law
from samplerbench.laws.grid_law import grid_law
from samplerbench.laws.interface import (
    DEFAULT_START,
    ChainLaw,
    checked_start,
    checked_step,
)
from samplerbench.laws.step import Step

if TYPE_CHECKING:
    import pandas as pd


def chain_law(algorithm: AlgorithmSpec, target: TargetSpec, start: NormalLaw = DEFAULT_START) -> ChainLaw:
    """The law of the chain from a normal start, read from its own step.

    This, and any later question, raises `Unsupported` with the reason if no method applies.
    """
    target = resolve(Target, target)
    sampler = resolve(Algorithm, algorithm).prepared(target)
    moments, subject = checked_start(start, target.dim), f"{sampler.spec} on {target.spec}"
    with np.errstate(all="ignore"):
        try:
            step = Step(sampler, target, *moments)
        except Unsupported as reason:
            raise no_law(subject, [reason]) from None
        cascade = Cascade(subject, [lambda: affine_law(step, moments), lambda: grid_law(step, moments)])
    return ChainLaw(cascade, sampler, target, step.evaluations)


def law(
    algorithm: AlgorithmSpec,
    target: TargetSpec,
    steps: float | Iterable[float] = (math.inf,),
    start_mean: ArrayLike = 3.0,
    start_variance: ArrayLike = 1.0,
    *,
    metrics: str | Sequence[str] = ("w2", "kl", "tv"),
    floors: bool = False,
) -> "pd.DataFrame":
    """Distances from the chain's law to the target, free of Monte Carlo noise, with a row for each step.

    np.inf stands for the stationary law. W1 comes as the bounds `w1_low` and `w1_high`, which are equal in
    one dimension. With `floors`, each metric also gets a column that holds the size of its numerical error.
    """
    import pandas as pd

    listed = steps if isinstance(steps, Iterable) and not isinstance(steps, str) else [steps]
    counts = [checked_step(step) for step in listed]
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if not counts or not names:
        raise Error("Give at least one step and one metric, such as steps=[100, np.inf].")
    start = NormalLaw(as_floats(start_mean, "start_mean"), as_floats(start_variance, "start_variance"))
    chain = chain_law(algorithm, target, start)
    rows = {count: _row(chain, count, names, floors) for count in sorted(set(counts))}
    return pd.DataFrame([rows[count] for count in counts], index=pd.Index(counts, name="step"))


def _row(chain: ChainLaw, step: float, metrics: Sequence[str], floors: bool) -> dict[str, float | str]:
    row: dict[str, float | str] = {}
    for metric in metrics:
        distance = chain.distance(metric, step)
        row |= (
            {"w1_low": distance.low, "w1_high": distance.high} if metric == "w1" else {metric: distance.value}
        )
        if floors:
            row[f"{metric}_floor"] = distance.floor
    return row | {"method": chain.method}
