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


class Trial(NamedTuple):
    """Where the conformance suite tries an algorithm. Each target must know its moments and quantiles."""

    targets: tuple[str, ...] = ("gaussian", "log-cosh:dim=2")
    chains: int = 4096
    large_step: float = 0.5  # a wrong accept step or discretisation shows plainly, and a right one is stable
    steps: int = 30  # taken from exact draws, to see that they stay so
    approach: int = 300  # steps that bring it near the target from two standard deviations away


class Algorithm(Component):
    """A sampler or optimiser in NumPy. Annotated attributes are its parameters.

    A subclass defines `update`, and `init` if it keeps more than the position and a velocity.
    """

    role = "algorithm"
    kind: ClassVar[Kind] = "interacting"  # sees all chains at once; independent chains run in blocks
    promise: ClassVar[Promise | None] = None  # what the conformance suite holds it to
    needs: ClassVar[frozenset[str]] = frozenset()  # of `Target.offers`
    fixed_cost: ClassVar[bool] = False  # every step costs the same, so a budget is met without watching
    tune: ClassVar[Mapping[str, tuple[float, float]]] = {}  # sensible ranges of parameters besides the step
    conformance: ClassVar[Trial] = Trial()
    source: ClassVar[str] = ""
    libraries: ClassVar[tuple[str, ...]] = ()  # distributions that it runs on; their versions key its cells
    overhead: ClassVar[str] = ""  # how an adapter distorts its seconds, which the report then says

    def init(self, state: State, target: TargetView) -> None:
        """Build `state.cache` from the free variables, and set up `state.memory` and any weights."""

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        """Take step number `index`, counted from 0, by assigning new arrays to `state`."""
        raise NotImplementedError(
            f"The algorithm {self.name} must define update(state, target, noise, index)."
        )

    def with_defaults(self, target: Target) -> Self:
        """A copy in which parameters that were left out follow from the target's constants."""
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
