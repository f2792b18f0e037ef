"""The interface of a metric: an estimate of how far draws are from a target."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from samplerbench.core.arrays import Array
from samplerbench.core.component import Component
from samplerbench.core.target import Target


@dataclass(frozen=True)
class Sample:
    """The draws that `Metric.estimate` is given.

    Attributes
    ----------
    draws
        (chain, draw, dim). An ensemble at one step has one draw for each chain.
    weights
        (chain, draw), summing to 1, or None.
    independent
        False where the chains interact.
    """

    draws: Array
    weights: Array | None = None
    independent: bool = True

    @property
    def points(self) -> Array:
        """All draws as rows, (n, dim)."""
        return self.draws.reshape(-1, self.draws.shape[2])


class Estimate(NamedTuple):
    """What `Metric.estimate` returns.

    Attributes
    ----------
    value, low, high
        The estimate and its 95% interval.
    method
        The estimator that was used.
    note
        What else a reader should know.
    lower_bound
        Whether the estimator can miss a fault. The truth is then above `low`, and may be above `high`.

    Examples
    --------
    >>> print(sb.Estimate(0.3, low=0.2, high=0.4, method="first coordinate").high)
    0.4
    """

    value: float
    low: float
    high: float
    method: str
    note: str = ""
    lower_bound: bool = False


class Metric(Component):
    """The base class of metrics, which estimate how far draws are from a target.

    A subclass defines `estimate`. Its floor comes from running that on exact draws. Its annotated attributes
    are its parameters.

    Parameters
    ----------
    **parameters
        Those of the subclass.

    Attributes
    ----------
    name
        The name by which a spec finds a subclass.
    needs
        What the target must offer, in the words of `Target.offers`. "draws" means exact or reference draws.
    reads
        "points" for draws that were made independent and unweighted. "chains" for draws as they were given,
        with weights that the metric must use or refuse.
    floor_samples
        How many exact samples give the floor. It is 0 where there is no floor.
    higher_is_better
        True for a score such as an effective sample size.

    Examples
    --------
    >>> class MeanError(sb.Metric):
    ...     name = "my-mean-error"
    ...
    ...     def estimate(self, sample, target, seed):
    ...         x = sample.points[:, 0]
    ...         error, margin = abs(x.mean() - target.mean[0]), 1.96 * x.std() / np.sqrt(len(x))
    ...         return sb.Estimate(error, max(error - margin, 0), error + margin, method="first coordinate")
    >>> draws = sb.target("gaussian").draw(4000) + 0.5
    >>> sb.score(draws, "gaussian", metrics="my-mean-error")["value"].round(1).tolist()
    [0.5]
    """

    role = "metric"
    needs: ClassVar[frozenset[str]] = frozenset()
    reads: ClassVar[Literal["points", "chains"]] = "points"
    floor_samples: ClassVar[int] = 39
    higher_is_better: ClassVar[bool] = False

    @property
    def free_scale(self) -> bool:
        """Whether it is handed `target.free`, and the draws on that scale.

        On the natural one, Stein's identity fails at the support's edge, and an optimiser's ∇V is not 0.
        """
        return "gradient" in self.needs

    def most_points(self, dim: int) -> int | None:
        """The size to which larger samples in `dim` dimensions are cut at random, or None for no limit."""
        return None

    def floor_values(self, sample: Sample, target: Target, size: int, seed: int) -> Array | None:
        """Values that `size` exact draws could give, where a bootstrap finds them without reruns or draws."""
        return None

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        """Score one sample.

        Parameters
        ----------
        sample
            A `Sample`, which must be left as it is.
        target
            The target.
        seed
            The source of any randomness.

        Returns
        -------
        Estimate
            The value and its interval.
        """
        raise NotImplementedError(f"The metric {self.name} must define estimate(sample, target, seed).")

    def estimate_value(self, sample: Sample, target: Target, seed: int) -> float:
        """The value alone, for this `sample`, `target` and `seed`. Override it if the interval is slow."""
        return self.estimate(sample, target, seed).value
