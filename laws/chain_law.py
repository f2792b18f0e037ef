"""`sb.law`: the exact law of a chain, by the first method whose premises hold."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import as_floats
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.registry import resolve
from samplerbench.core.target import NormalLaw, Target
from samplerbench.engine.driver import AlgorithmSpec, TargetSpec
from samplerbench.laws.affine_law import affine_law
from samplerbench.laws.cascade import Cascade, no_law
from samplerbench.laws.grid_law import grid_law
from samplerbench.laws.interface import (
    DEFAULT_START,
    ChainLaw,
    checked_start,
    checked_step,
)
from samplerbench.laws.moment_law import moment_law
from samplerbench.laws.plane.plane_law import PlaneLaw
from samplerbench.laws.rotated_law import RotatedLaw
from samplerbench.laws.step import ProbedStep

if TYPE_CHECKING:
    import pandas as pd

_FEW_DIGITS = 0.01  # a floor above this share of its value is shown unasked


def _on_product(step: ProbedStep) -> Cascade:
    return Cascade(None, [partial(method, step) for method in (affine_law, grid_law, moment_law)])


def chain_law(
    algorithm: AlgorithmSpec, target: TargetSpec, start: NormalLaw = DEFAULT_START, held: int | None = None
) -> ChainLaw:
    """The exact law of a chain, to ask many questions of. `law` gives its distances in one call.

    Parameters
    ----------
    algorithm, target
        Specs or objects.
    start
        The normal law of the first point.
    held
        A step size that changes slowly with time stays what it is at the step of this number.

    Returns
    -------
    ChainLaw
        The law after any number of steps.

    Raises
    ------
    Error
        If no method applies, with the reasons. A later question may raise it too.

    Examples
    --------
    >>> law = sb.chain_law("ula:step=0.1", "gaussian", sb.NormalLaw(mean=3, variance=1))
    >>> print(round(law.distance("w2", np.inf).value, 4), round(law.relaxation_steps, 2))
    0.026 10.0
    """
    target = resolve(Target, target)
    sampler = resolve(Algorithm, algorithm).prepared(target)
    moments, subject = checked_start(start, target.dim), f"{sampler.spec} on {target.spec}"
    with np.errstate(all="ignore"):
        try:
            step = ProbedStep(sampler, target, *moments)
            if held is not None and step.timed:
                step.require_slow_change(held)
                step = ProbedStep(sampler, target, *moments, held)
        except Unsupported as reason:
            raise no_law(subject, [reason]) from None
        methods = [
            lambda: affine_law(step),
            lambda: grid_law(step),
            lambda: RotatedLaw(step, _on_product),
            lambda: moment_law(step),
            lambda: PlaneLaw(step),
        ]
        cascade = Cascade(subject, methods, ", probed" if step.is_probed else "")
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
    """The distance from a chain's law to the target, with no Monte Carlo noise.

    Parameters
    ----------
    algorithm, target
        Specs or objects.
    steps
        The numbers of steps. `np.inf` stands for the stationary law.
    start_mean, start_variance
        The normal start: one number, or one for each coordinate.
    metrics
        Any of "w2", "w1", "kl", "tv", "chi2", "fisher" and "renyi", whose order is 2 unless it is written as
        in "renyi:order=4". W1 comes as the bounds `w1_low` and `w1_high`, which are equal in one dimension.
    floors
        Whether each metric also gets a column such as `w2_floor`, the size of its numerical error.

    Returns
    -------
    DataFrame
        A row for each number of steps, with a column for each metric and the `method`. A value under its
        floor is 0. The floors and a `note` appear if a value is only a bound, or has under two right digits.

    Examples
    --------
    >>> sb.law("ula:step=0.1", "gaussian", steps=[10, np.inf])["w2"].round(4).tolist()
    [1.0463, 0.026]
    """
    import pandas as pd

    listed = steps if isinstance(steps, Iterable) and not isinstance(steps, str) else [steps]
    counts = [checked_step(step) for step in listed]
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if not counts or not names:
        raise Error("Give at least one step and one metric, such as steps=[100, np.inf].")
    start = NormalLaw(as_floats(start_mean, "start_mean"), as_floats(start_variance, "start_variance"))
    chain = chain_law(algorithm, target, start)
    rows = {count: _row(chain, count, names) for count in sorted(set(counts))}
    frame = pd.DataFrame([rows[count] for count in counts], index=pd.Index(counts, name="step"))
    unasked = [*(f"{name}_floor" for name in dict.fromkeys(names) if not floors), "note"]
    asked = frame.drop(columns=unasked)
    return frame[[*asked.columns, *unasked]] if any(row["note"] for row in rows.values()) else asked


def _row(chain: ChainLaw, step: float, metrics: Sequence[str]) -> dict[str, float | str]:
    row: dict[str, float | str] = {}
    notes, methods = [], []
    for metric in metrics:
        value, low, high, floor = distance = chain.distance(metric, step)
        methods.append(chain.method)
        if distance.is_lower_bound:
            notes.append(f"{metric} is not known" if math.isnan(value) else f"{metric} is a lower bound")
        if value < floor:
            value = low = high = 0.0
            notes.append(f"{metric} is under its floor")
        elif floor > _FEW_DIGITS * value:
            notes.append(f"{metric} is near its floor")
        row |= {"w1_low": low, "w1_high": high} if metric == "w1" else {metric: value}
        row[f"{metric}_floor"] = floor
    return row | {"method": "; ".join(dict.fromkeys(methods)), "note": "; ".join(notes)}
