"""The interface of an algorithm."""

from collections.abc import Mapping
from typing import ClassVar, Literal, NamedTuple, Self

from samplerbench.core.component import Component
from samplerbench.core.errors import Unsupported
from samplerbench.core.extras import require_libraries
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView

Kind = Literal["independent", "interacting", "external"]
Promise = Literal["keeps-target", "bias-vanishes", "improves-with-particles", "minimises"]


class ConformanceCase(NamedTuple):
    """Where the conformance suite tries an algorithm. Each target must know its moments and quantiles."""

    targets: tuple[str, ...] = ("gaussian", "log-cosh:dim=2")
    chains: int = 4096
    large_step: float = 0.5  # a wrong accept step or discretisation shows plainly, and a right one is stable
    steps: int = 30  # taken from exact draws, to see that they stay so
    approach: int = 300  # steps that bring it near the target from two standard deviations away


class Algorithm(Component):
    """The base class of samplers and optimisers. Subclass it for one that keeps more than a position.

    A subclass defines `update`, and `init` if it needs it. Its annotated attributes are its parameters.
    For a step that keeps nothing else, `sampler` is shorter.

    Parameters
    ----------
    **parameters
        Those of the subclass.

    Attributes
    ----------
    name
        The name by which a spec finds a subclass.
    kind
        "independent" if chains do not affect each other. By default "interacting": it sees all at once.
    promise, needs, tune, source, conformance
        As for `sampler`.
    libraries, overhead
        As for `external`.
    fixed_cost
        Whether every step costs the same, so that a budget can be met without watching the count.

    Examples
    --------
    >>> class CachedUla(sb.Algorithm):
    ...     step: float = 0.1
    ...
    ...     def init(self, state, target):
    ...         state.cache["gradient"] = target.gradient(state.x)
    ...
    ...     def update(self, state, target, noise, index):
    ...         kick = np.sqrt(2 * self.step) * noise.normal(state.x.shape)
    ...         state.x = state.x - self.step * state.cache["gradient"] + kick
    ...         self.init(state, target)
    >>> print(sb.sample(CachedUla(step=0.05), "gaussian", chains=4, steps=10).evaluations)
    11.0
    """

    role = "algorithm"
    kind: ClassVar[Kind] = "interacting"
    promise: ClassVar[Promise | None] = None
    needs: ClassVar[frozenset[str]] = frozenset()
    fixed_cost: ClassVar[bool] = False
    tune: ClassVar[Mapping[str, tuple[float, float]]] = {}
    conformance: ClassVar[ConformanceCase] = ConformanceCase()
    source: ClassVar[str] = ""
    libraries: ClassVar[tuple[str, ...]] = ()
    overhead: ClassVar[str] = ""

    def init(self, state: State, target: TargetView) -> None:
        """Fill `state.cache` from the position, by asking `target`. Set up `state.memory` and any weights."""

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        """Take one step.

        Parameters
        ----------
        state
            The `State`, to which the step assigns new arrays.
        target
            A `TargetView`.
        noise
            A `Noise`, from which all randomness comes.
        index
            The number of the step, from 0.
        """
        raise NotImplementedError(
            f"The algorithm {self.name} must define update(state, target, noise, index)."
        )

    def with_defaults(self, target: Target) -> Self:
        """A copy in which parameters that were left out follow from the constants of `target`."""
        return self

    @property
    def velocity_variance(self) -> float | None:
        """Set for a kinetic method, whose velocity starts as N(0, this·I)."""
        return None

    @property
    def changes_with_time(self) -> bool:
        """Whether the step may depend on its index."""
        return True

    @property
    def adapted(self) -> frozenset[str]:
        """The parameters that the method adapts as it runs, which a study therefore does not tune."""
        return frozenset()

    @property
    def unwrapped(self) -> "Algorithm":
        """The sampler itself, where this algorithm only wraps one, as a warm-up does."""
        return self

    def overhead_on(self, target: Target) -> str:
        """`overhead`, for an adapter that distorts its seconds on some targets only."""
        return self.overhead

    def prepared(self, target: Target) -> Self:
        """This algorithm as it runs on `target`. Raises `Unsupported` where it cannot."""
        require_libraries(self.libraries, self.name)
        target.free.require(self.needs, self.name)
        return self.with_defaults(target.free)

    def curvature_of(self, target: Target) -> float:
        """The curvature from which a default step follows."""
        if target.curvature is None:
            raise Unsupported(
                f"{self.name} has no default step on {target.spec}, whose curvature is not known. "
                f"Write {self.name}:step=VALUE, or give the target its L."
            )
        return target.curvature

    def arrays_per_chain(self, target: Target) -> float:
        """About how many arrays of the position's size a run holds, for the check on memory."""
        return 8
