"""The interface of a target π ∝ exp(−V)."""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array, Indices, as_count, as_floats, with_columns, with_shape
from samplerbench.core.component import DEFINED, Component, Dimension
from samplerbench.core.curvature import estimate_curvature
from samplerbench.core.definition import Definition, jax_definition
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.extras import require_libraries
from samplerbench.core.facts import Fact, Record, Truth, declares
from samplerbench.core.jax_density import JaxDensity, replayed_log_density
from samplerbench.core.mirror import MirrorMap
from samplerbench.core.models.model import CompiledModel
from samplerbench.core.models.numpyro_model import NumPyroModel
from samplerbench.core.models.pymc_model import PyMCModel
from samplerbench.core.models.stan_model import FilePath, StanModel
from samplerbench.core.nonsmooth import NonsmoothTerm
from samplerbench.core.reference import Reference
from samplerbench.core.resources import require_memory
from samplerbench.core.specs import normal_name
from samplerbench.core.target_calls import FUNCTIONS, checked, is_checked
from samplerbench.tracing.graph import Untraceable

Family = Literal[
    "strongly-convex", "convex-outside-ball", "multimodal", "hard-geometry", "posterior", "unknown"
]


class NormalLaw(NamedTuple):
    """Independent normal coordinates."""

    mean: float | Array
    variance: float | Array


class FreeLaw(NormalLaw):
    """Independent normal coordinates on a target's free scale."""


class GaussianForm(NamedTuple):
    """N(mean, Q diag(1/precisions) Qᵀ). Q is `rotation`, or the identity where that is None."""

    mean: Array
    precisions: Array
    rotation: Array | None


class BiasCoordinate(NamedTuple):
    """The modes lie apart along the unit vector `direction`, between `low` and `high`."""

    direction: Array
    low: float
    high: float

    @classmethod
    def first_axis(cls, dim: int, low: float, high: float) -> "BiasCoordinate":
        return cls(np.eye(1, dim)[0], low, high)


class Factor(NamedTuple):
    """Each of these coordinates of a product target follows this one-dimensional target."""

    target: "Target"
    coordinates: Indices


def _own_factor(target: "Target") -> tuple[Factor, ...] | None:
    return (Factor(target, np.arange(1)),) if target.dim == 1 else None


class Structure(Record):
    """The form of a target, of which exact laws and some algorithms make use."""

    gaussian_form = Fact[GaussianForm | None]()  # set if and only if the target is Gaussian
    # Set if the coordinates are independent. V is then the sum of the factors' potentials.
    factors = Fact[tuple[Factor, ...] | None](otherwise=_own_factor)
    # True if they are, and `factors` is left to be found. Or an orthogonal Q, if those of x·Q are.
    product = Fact[bool | Array](otherwise=lambda _: False)
    # In one dimension, the points at which V is not infinitely differentiable.
    kinks = Fact[tuple[float, ...]](otherwise=lambda _: ())
    mirror_map = Fact[MirrorMap](offer="mirror map")
    nonsmooth_term = Fact[NonsmoothTerm](offer="proximal map")
    bias_coordinate = Fact[BiasCoordinate](offer="bias coordinate")


_RECORD_OF = {fact.name: record for record in (Truth, Structure) for fact in record.facts()}
_OFFER_OF_FACT = {fact.name: fact.offer for fact in Truth.facts() + Structure.facts() if fact.offer}
_OFFER_OF_FUNCTION = {"gradient": "gradient", "hessian": "hessian", "minibatch_gradient": "minibatches"}
OFFERS = (*_OFFER_OF_FUNCTION.values(), *_OFFER_OF_FACT.values())  # all that can be among `needs`


class Target(Component):
    """A distribution to sample. Points are rows, (n, dim).

    A subclass defines `potential` and, where it has them, `gradient`, `hessian` and `minibatch_gradient`, as
    NumPy functions. Their arguments and results are checked. It may override the constants below, which stay
    None unless they are proved. It declares a fact of `Truth` or `Structure` by a member of that name.

    All are on one scale, the natural one. Where that is constrained, algorithms are handed `free`, a target
    of its own.
    """

    role = "target"
    family: ClassVar[Family] = "unknown"

    dim: Dimension = 1

    @staticmethod
    def from_functions(
        dim: int,
        potential: Callable[[Array], ArrayLike],
        gradient: Callable[[Array], ArrayLike] | None = None,
        **facts: Any,
    ) -> "FunctionTarget":
        """A target from NumPy functions of an (n, dim) array or, with `batched=False`, of one point.

        Optional: `hessian`, `draw(n, rng)` for exact draws, `reference` for trusted ones (an array or
        a file) or for what `make_reference` made, `name`, `names` of the coordinates, `m`, `L`, `R` and
        `log_normaliser`. `product=True` says that the coordinates are independent, and `product=Q` that
        those of x·Q are, for an orthogonal matrix Q.
        """
        return FunctionTarget.build(dim, potential=potential, gradient=gradient, **facts)

    @staticmethod
    def from_jax(dim: int, log_density: Callable[[Any], Any], **facts: Any) -> "FunctionTarget":
        """A target from a JAX function of one point, which gives −V. The rest is as for `from_functions`."""
        return FunctionTarget.build(dim, **jax_definition(dim, log_density, facts))

    @staticmethod
    def from_numpyro(model: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> "ModelTarget":
        """The posterior of a NumPyro model, called with these arguments. It needs the extra `jax`."""
        return ModelTarget.of(NumPyroModel(model, arguments, keywords))

    @staticmethod
    def from_pymc(model: Any) -> "ModelTarget":
        """The posterior of a `pymc.Model`. It needs the extra `pymc`."""
        return ModelTarget.of(PyMCModel(model))

    @staticmethod
    def from_stan(path: FilePath, data: FilePath | Mapping[str, Any] | None = None) -> "ModelTarget":
        """The posterior of a Stan program, with a JSON file or a dict of data. It needs the extra `stan`."""
        return ModelTarget.of(StanModel(path, data))

    def __init_subclass__(cls) -> None:
        for name in FUNCTIONS:
            if f"compute_{name}" in vars(cls):
                raise Error(f"{cls.__name__} defines compute_{name}, which is not called. Name it {name}.")
            function = inspect.getattr_static(cls, name)  # which may come from a mixin
            if function is not vars(Target)[name] and not is_checked(function):
                setattr(cls, name, checked(name, function))
        super().__init_subclass__()

    def potential(self, x: Array) -> Array:
        """V at each row of x."""
        raise self.lacks("potential")

    def gradient(self, x: Array) -> Array:
        """∇V at each row of x."""
        raise self.lacks("gradient")

    def hessian(self, x: Array) -> Array:
        """∇²V at each row of x, as (n, dim, dim)."""
        raise self.lacks("hessian")

    def minibatch_gradient(self, x: Array, indices: Indices) -> Array:
        """An estimate of ∇V at each row of x from the data in that row of `indices`, (n, batch).

        It is unbiased for indices that are uniform below `data_size`.
        """
        raise self.lacks("minibatches")

    @property
    def numbers_per_point(self) -> float:
        """About how many numbers NumPy holds to find V at a point. It decides when a call is compiled."""
        return self.dim

    def jax_log_density(self) -> Callable[[Any], Any]:
        """−V as a native JAX function of one point, (dim,), on the free scale. It needs the extra `jax`.

        It computes in float64 on a NumPy array, and under `jax.enable_x64(True)`.
        """
        require_libraries(["jax"], "target.jax_log_density()")
        free = self.free
        gradient = free.gradient if "gradient" in free.offers else None
        try:
            return replayed_log_density(free.potential, gradient, free.dim)
        except Untraceable as refusal:
            raise Unsupported(f"The potential of {self.spec} has no JAX form: {refusal}") from None

    def draw(self, n: int, seed: int = 0) -> Array:
        """n independent exact draws."""
        n = as_count(n, "The number of draws")
        require_memory(3.0 * n * self.dim, f"Drawing {n:,} points in {self.dim:,} dimensions", "Draw fewer.")
        draws = self.truth.compute_draws(n, np.random.default_rng(as_count(seed, "seed", least=0)))
        return with_shape(draws, (n, self.dim), f"The array of draws from {self.name}")

    @property
    def truth(self) -> Truth:
        return Truth(self)

    @property
    def structure(self) -> Structure:
        return Structure(self)

    if not TYPE_CHECKING:  # so that typed code goes through the records

        def __getattr__(self, name):
            """`target.truth.mean` is `target.truth.mean`, whether or not the target declares it."""
            if name in _RECORD_OF and not declares(self, name):
                return getattr(_RECORD_OF[name](self), name)
            return object.__getattribute__(self, name)  # which raises the true error, even from a property

    @property
    def offers(self) -> frozenset[str]:
        """What algorithms and metrics may ask of this target, in the words of their `needs`."""
        functions = (offer for name, offer in _OFFER_OF_FUNCTION.items() if is_checked(getattr(self, name)))
        facts = (offer for name, offer in _OFFER_OF_FACT.items() if declares(self, name))
        return frozenset((*functions, *facts))

    def require(self, needs: frozenset[str], user: str) -> None:
        """Raise `Unsupported` unless all that `user` needs is offered."""
        if missing := needs - self.offers:
            raise self.lacks(f"{' or '.join(sorted(missing))}, which {user} needs")

    def lacks(self, what: str) -> Unsupported:
        return Unsupported(f"The target {self.spec} has no {what}.")

    @property
    def m(self) -> float | None:
        """⟨∇V(x) − ∇V(y), x − y⟩ ≥ m‖x − y‖² whenever ‖x − y‖ ≥ R."""
        return None

    @property
    def R(self) -> float | None:
        """The distance from which m holds: 0 for a strongly convex target."""
        return 0.0 if self.family == "strongly-convex" else None

    @property
    def L(self) -> float | None:
        """−LI ≤ ∇²V ≤ LI everywhere."""
        return None

    @property
    def pl(self) -> float | None:
        """The Polyak–Łojasiewicz constant: ½‖∇V‖² ≥ pl·(V − V*) everywhere."""
        return self.m if self.R == 0 else None

    @property
    def curvature(self) -> float | None:
        """The largest curvature that a chain meets in practice. It sets default steps and nothing else."""
        return self.L

    @property
    def names(self) -> tuple[str, ...] | None:
        """Of the coordinates. Files are written with them, and files' columns are matched to them."""
        return None

    @property
    def fingerprint(self) -> str:
        """Changes with any data that the target reads from files, so that stored results are not reused."""
        return ""

    @property
    def free(self) -> "Target":
        """The law of `to_free(x)`, on which algorithms run."""
        return self

    def to_free(self, x: Array) -> Array:
        """Points (…, dim) on the free scale. One outside the support gets a coordinate that is not finite."""
        return x

    def to_natural(self, z: Array) -> Array:
        """The inverse of `to_free`."""
        return z

    @property
    def data_size(self) -> int:
        """How many data a minibatch is chosen from."""
        raise self.lacks("minibatches")

    @property
    def start(self) -> NormalLaw:
        """Where chains start by default. A built-in target starts them away from itself."""
        return NormalLaw(0.0, 1.0)

    def as_points(self, x: ArrayLike) -> Array:
        """x as float64 rows of this dimension."""
        points = as_floats(x, "x")
        if points.ndim != 2 or points.shape[1] != self.dim:
            raise Error(f"{self.spec} takes points as rows, (n, {self.dim}), not shape {points.shape}.")
        return points


class FunctionTarget(Target):
    """What `Target.from_functions` and `Target.from_jax` return."""

    if TYPE_CHECKING:  # set by `build`; an annotation would make it a parameter
        _definition: ClassVar[Definition]

    @classmethod
    def build(cls, dim: int, name: str | None = None, **arguments: Any) -> Self:
        target = cls(dim=dim)
        given = Definition(**arguments).in_dimension(target.dim)
        facts = {"compute_draws": given.draw, "log_normaliser": given.log_normaliser} | given.reference_facts
        facts["product"] = given.product
        vars(target).update({key: fact for key, fact in facts.items() if fact is not None}, _definition=given)
        if isinstance(given.reference, Reference):
            given.reference.require_for(target)
        if given.m is not None:
            vars(target)["family"] = "convex-outside-ball" if given.R else "strongly-convex"
        if name is not None:
            target.register(normal_name(name))
        return target

    def register(self, name: str) -> None:
        """Make this target known to specs."""
        vars(self)["name"] = name
        DEFINED[self.role, name, False] = self

    @property
    def spec(self) -> str:
        return self.name

    def replace(self, **changes: object) -> Self:
        raise Error(f"The target {self.name} is made from functions and takes no parameters: leave them out.")

    @property
    def offers(self) -> frozenset[str]:
        given = {"gradient": self._definition.gradient, "hessian": self._definition.hessian}
        return super().offers - {offer for offer, function in given.items() if function is None}

    def potential(self, x: Array) -> Array:
        return self._definition.apply(self._definition.potential, x, f"The potential of {self.name}", ())

    def gradient(self, x: Array) -> Array:
        if (gradient := self._definition.gradient) is None:
            return super().gradient(x)
        return self._definition.apply(gradient, x, f"The gradient of {self.name}", (self.dim,))

    def hessian(self, x: Array) -> Array:
        if (hessian := self._definition.hessian) is None:
            return super().hessian(x)
        return self._definition.apply(hessian, x, f"The Hessian of {self.name}", (self.dim, self.dim))

    def jax_log_density(self) -> Callable[[Any], Any]:
        density = getattr(self._definition.potential, "__self__", None)
        return density.log_density if isinstance(density, JaxDensity) else super().jax_log_density()

    @property
    def names(self) -> tuple[str, ...] | None:
        return self._definition.names

    @property
    def fingerprint(self) -> str:
        return self._definition.reference_digest

    @property
    def m(self) -> float | None:
        return self._definition.m

    @property
    def L(self) -> float | None:
        return self._definition.L

    @cached_property
    def curvature(self) -> float | None:
        return estimate_curvature(self) if self.L is None and "gradient" in self.offers else self.L

    @property
    def R(self) -> float | None:
        return self._definition.R or super().R


class ModelTarget(FunctionTarget):
    """What `Target.from_numpyro`, `from_pymc` and `from_stan` return. Its coordinates are the model's own."""

    family = "posterior"

    if TYPE_CHECKING:
        _model: ClassVar[CompiledModel]

    @classmethod
    def of(cls, model: CompiledModel, **facts: Any) -> Self:
        target = cls.build(
            len(model.names), potential=model.natural_potential, gradient=None, names=model.names, **facts
        )
        vars(target)["_model"] = model
        return target

    def with_reference(self, reference: Any) -> Self:
        """This target with ground truth, which `reference` gives as for `Target.from_functions`."""
        return self.of(self._model, reference=reference)

    @cached_property
    def free(self) -> Target:
        model = self._model
        free = FunctionTarget.build(
            model.free_dim, potential=model.free_potential, gradient=model.free_gradient
        )
        vars(free)["name"] = self.name
        if model.log_density is not None:
            vars(free)["jax_log_density"] = partial(_given, model.log_density)
        return free

    def register(self, name: str) -> None:
        super().register(name)
        vars(self.free)["name"] = name

    def to_free(self, x: Array) -> Array:
        return self._model.to_free(with_columns(x, self.dim, self.spec))

    def to_natural(self, z: Array) -> Array:
        return self._model.to_natural(with_columns(z, self._model.free_dim, self.spec))

    def jax_log_density(self) -> Callable[[Any], Any]:
        return self.free.jax_log_density()

    @property
    def offers(self) -> frozenset[str]:
        return super().offers | {"gradient"}  # on the free scale, where all that needs it runs

    @property
    def curvature(self) -> float | None:
        return self.free.curvature

    @property
    def start(self) -> NormalLaw:
        return FreeLaw(0.0, 1.0)

    @property
    def fingerprint(self) -> str:
        return self._model.fingerprint + super().fingerprint


def _given(log_density: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return log_density
