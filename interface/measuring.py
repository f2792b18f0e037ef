"""`sb.measure`: one quantity of a sampler on a target, with no claim on it."""

from collections.abc import Callable, Mapping

from numpy.typing import ArrayLike

from samplerbench.claims.instruments.choice import Resources
from samplerbench.claims.measuring import Measure, measure_quantity
from samplerbench.core.arrays import Array, as_count
from samplerbench.engine.driver import AlgorithmSpec, TargetSpec


def measure(
    quantity: str,
    algorithm: AlgorithmSpec,
    target: TargetSpec,
    *,
    metric: str | None = None,
    observable: str | Callable[[Array], ArrayLike] | None = None,
    time: float | None = None,
    accuracy: float | None = None,
    steps: int | None = None,
    start: Mapping[str, float | str] | None = None,
    seed: int = 0,
    budget: float = 1.0,
) -> Measure:
    """Measure one quantity of a sampler on a target, from an exact law if there is one, or else by couplings.

    Parameters
    ----------
    quantity
        A name such as "bias", "weak-error", "strong-error", "asymptotic-variance" or "contraction".
    algorithm
        A spec or an algorithm.
    target
        A spec or a target. On a class such as "worst-case:m=1,L=16", a search finds the worst member.
    metric
        The distance for "bias", "error", "steps" and the like. It is "w2" unless given.
    observable
        For "weak-error" and "asymptotic-variance": a formula such as "x1^2", or a function of rows of points.
    time
        For "strong-error": the length of the path. It is 1 unless given.
    accuracy
        For "steps" and "evaluations": the error to reach.
    steps, start
        For "error": the number of steps, and the `mean` and `variance` of the normal start.
    seed
        Seeds any simulation.
    budget
        Multiplies the work of couplings. A budget of 4 about halves an interval.

    Returns
    -------
    Measure
        The value, its 95% interval and how it was found.

    Examples
    --------
    >>> found = sb.measure("contraction", "ula:step=0.1", "gaussian")
    >>> print(round(found.value, 4))  # −log(1 − step)
    0.1054
    """
    given = {"metric": metric, "observable": observable, "start": start}
    fields = {name: value for name, value in given.items() if value is not None}
    variables = {"time": time, "accuracy": accuracy, "steps": steps}
    return measure_quantity(
        quantity,
        {"algorithm": algorithm, "target": [target], **fields},
        {name: value for name, value in variables.items() if value is not None},
        Resources.of(as_count(seed, "seed", least=0), budget),
    )
