"""A target π ∝ exp(−V), and the two subclasses that its constructors return.

Those two only hand each call on to a `Definition` or a model. In files of their own, they and `Target`
would import each other.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array, Indices, as_count, as_floats, with_columns, with_shape
from samplerbench.core.bias_coordinate import BiasCoordinate
from samplerbench.core.component import DEFINED, Component, Dimension
from samplerbench.core.curvature import estimate_curvature
from samplerbench.core.definition import Definition, jax_definition
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.extras import require_libraries
from samplerbench.core.facts import Fact, FactRecord, Truth, declares
from samplerbench.core.jax_density import JaxDensity, replayed_log_density
from samplerbench.core.mirror import MirrorMap
from samplerbench.core.models.model import CompiledModel
from samplerbench.core.models.numpyro_model import NumPyroModel
from samplerbench.core.models.pymc_model import PyMCModel
from samplerbench.core.models.refused import raise_or_defer
from samplerbench.core.models.stan_model import FilePath, StanModel
from samplerbench.core.nonsmooth import NonsmoothTerm
from samplerbench.core.normal_law import FreeLaw, GaussianForm
from samplerbench.core.normal_law import NormalLaw as NormalLaw
from samplerbench.core.reference import Reference
from samplerbench.core.resources import require_memory
from samplerbench.core.specs import normal_name
from samplerbench.core.target_calls import FUNCTIONS, checked, is_checked
from samplerbench.tracing.graph import Untraceable

Family = Literal[
    "strongly-convex", "convex-outside-ball", "multimodal", "hard-geometry", "posterior", "unknown"
]


class Factor(NamedTuple):
    """Each of these coordinates of a product target follows this one-dimensional target."""

    target: "Target"
    coordinates: Indices


def _own_factor(target: "Target") -> tuple[Factor, ...] | None:
    return (Factor(target, np.arange(1)),) if target.dim == 1 else None


class Structure(FactRecord):
    """`target.structure`: the form of a target, which exact laws and some samplers use.

    Attributes
    ----------
    gaussian_form
        The `mean`, `precisions` and `rotation` of a Gaussian target. It is None for any other.
    factors
        If the coordinates are independent: their one-dimensional targets, whose potentials sum to V.
    product
        True if the coordinates are independent, or an orthogonal Q if those of `x @ Q` are. Exact laws
        then find the factors.
    kinks
        In one dimension, the points at which V is not infinitely differentiable.
    mirror_map, nonsmooth_term
        A `MirrorMap` and a `NonsmoothTerm`. If there is none, reading it raises `Error`.
    bias_coordinate
        The `direction` along which the modes lie apart, from `low` to `high`. Likewise.
    """

    gaussian_form = Fact[GaussianForm | None]()
    factors = Fact[tuple[Factor, ...] | None](otherwise=_own_factor)
    product = Fact[bool | Array](otherwise=lambda _: False)
    kinks = Fact[tuple[float, ...]](otherwise=lambda _: ())
    mirror_map = Fact[MirrorMap](offer="mirror map")
    nonsmooth_term = Fact[NonsmoothTerm](offer="proximal map")
    bias_coordinate = Fact[BiasCoordinate](offer="bias coordinate")


_RECORD_OF = {fact.name: record for record in (Truth, Structure) for fact in record.facts()}
_OFFER_OF_FACT = {fact.name: fact.offer for fact in Truth.facts() + Structure.facts() if fact.offer}
_OFFER_OF_FUNCTION = {"gradient": "gradient", "hessian": "hessian", "minibatch_gradient": "minibatches"}
OFFERS = (*_OFFER_OF_FUNCTION.values(), *_OFFER_OF_FACT.values())  # all that can be among `needs`


class Target(Component):
    """A distribution π ∝ exp(−V) to sample. Points are rows of a float64 array, (n, dim).

    Get one from `target` or from a constructor below, or write a subclass. A subclass defines `potential`,
    and `gradient` and `hessian` if it has them. Its annotated attributes are its parameters. It may override
    a constant such as `L`, and it declares a fact of `Truth` or `Structure` by a member of that name.

    All is on the natural scale, on which a rate is positive, say. Samplers move on the free scale, which has
    no constraints. For most targets the two are the same.

    Parameters
    ----------
    **parameters
        `dim`, and those of the subclass.

    Attributes
    ----------
    name
        The name by which a spec finds a subclass.
    dim
        The number of coordinates.
    family
        Its kind, such as "strongly-convex" or "multimodal".

    Examples
    --------
    >>> class Quartic(sb.Target):
    ...     name = "my-quartic"
    ...     weight: float = 1.0
    ...
    ...     def potential(self, x):
    ...         return self.weight * (x**4).sum(axis=1)
    >>> print(sb.target("my-quartic:dim=2,weight=3").potential([[1, 1]]))
    [6.]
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
        """Make a target from NumPy functions.

        Parameters
        ----------
        dim
            The number of coordinates.
        potential, gradient
            V and ∇V. Each takes points as rows, and returns (n,) and (n, dim).
        **facts
            Any of the following.
        hessian
            ∇²V, as (n, dim, dim).
        batched
            False if the three functions take one point, (dim,).
        draw
            `draw(n, rng)` returns n exact draws. Scores in W2, KL and TV need these, or a `reference`.
        reference
            Trusted draws, as an array or as files, or what `make_reference` made.
        m, L, R
            The constants of these names. Declare only what is true.
        log_normaliser
            log ∫exp(−V).
        product
            True if the coordinates are independent, or an orthogonal Q if those of `x @ Q` are.
        name, names
            The name by which a spec finds the target, and the names of its coordinates.

        Returns
        -------
        Target
            Its chains start from N(0, I).

        Examples
        --------
        >>> target = sb.Target.from_functions(2, lambda x: (x**2).sum(axis=1), lambda x: 2 * x, L=2)
        >>> print(target.gradient([[1, 3]]))
        [[2. 6.]]
        """
        return FunctionTarget.build(dim, potential=potential, gradient=gradient, **facts)

    @staticmethod
    def from_jax(dim: int, log_density: Callable[[Any], Any], **facts: Any) -> "FunctionTarget":
        """Make a target from a JAX function, with its gradient by autodiff. It needs the extra `jax`.

        Parameters
        ----------
        dim
            The number of coordinates.
        log_density
            −V at one point, up to a constant.
        **facts
            As for `from_functions`.

        Returns
        -------
        Target
            It computes in float64, and leaves your JAX settings alone.

        Examples
        --------
        >>> print(sb.Target.from_jax(2, lambda x: -x @ x).gradient([[1, 3]]))
        [[2. 6.]]
        """
        return FunctionTarget.build(dim, **jax_definition(dim, log_density, facts))

    @staticmethod
    def from_numpyro(model: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> "ModelTarget":
        """Make a target of the posterior of a NumPyro model. It needs the extra `jax`.

        Parameters
        ----------
        model
            The model's function.
        *arguments, **keywords
            What it is called with.

        Returns
        -------
        ModelTarget
            Its coordinates are the model's latent variables.

        Examples
        --------
        >>> import numpyro
        >>> def counts(events):
        ...     rate = numpyro.sample("rate", numpyro.distributions.Gamma(2.0, 1.0))
        ...     numpyro.sample("events", numpyro.distributions.Poisson(rate), obs=events)
        >>> sb.Target.from_numpyro(counts, np.array([3, 6])).names
        ('rate',)
        """
        return ModelTarget.compiled(NumPyroModel, model, arguments, keywords)

    @staticmethod
    def from_pymc(model: Any) -> "ModelTarget":
        """Make a target of the posterior of a PyMC model. It needs the extra `pymc`.

        Parameters
        ----------
        model
            A `pymc.Model`.

        Returns
        -------
        ModelTarget
            Its coordinates are the model's latent variables.

        Examples
        --------
        >>> import pymc
        >>> with pymc.Model() as model:
        ...     events = pymc.Poisson("events", pymc.Gamma("rate", 2, 1), observed=[3, 6])
        >>> sb.Target.from_pymc(model).names
        ('rate',)
        """
        return ModelTarget.compiled(PyMCModel, model)

    @staticmethod
    def from_stan(path: FilePath, data: FilePath | Mapping[str, Any] | None = None) -> "ModelTarget":
        """Make a target of the posterior of a Stan program. It needs the extra `stan`.

        Parameters
        ----------
        path
            The program's file.
        data
            A JSON file, or a dict.

        Returns
        -------
        ModelTarget
            Its coordinates are the program's parameters.

        Examples
        --------
        >>> target = sb.Target.from_stan("counts.stan", data={"events": [3, 6]})  # doctest: +SKIP
        """
        return ModelTarget.compiled(StanModel, path, data)

    def __init_subclass__(cls) -> None:
        for name in FUNCTIONS:
            if f"compute_{name}" in vars(cls):
                raise Error(f"{cls.__name__} defines compute_{name}, which is not called. Name it {name}.")
            function = inspect.getattr_static(cls, name)  # which may come from a mixin
            if function is not vars(Target)[name] and not is_checked(function):
                setattr(cls, name, checked(name, function))
        super().__init_subclass__()

    def potential(self, x: Array) -> Array:
        """V at each row of `x`, as (n,)."""
        raise self.lacks("potential")

    def gradient(self, x: Array) -> Array:
        """∇V at each row of `x`, as (n, dim)."""
        raise self.lacks("gradient")

    def hessian(self, x: Array) -> Array:
        """∇²V at each row of `x`, as (n, dim, dim)."""
        raise self.lacks("hessian")

    def minibatch_gradient(self, x: Array, indices: Indices) -> Array:
        """An estimate of ∇V at each row of `x` from the data in that row of `indices`, (n, batch).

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
        """`n` independent exact draws, as (n, dim). The same `seed` gives the same draws."""
        n = as_count(n, "The number of draws")
        require_memory(3.0 * n * self.dim, f"Drawing {n:,} points in {self.dim:,} dimensions", "Draw fewer.")
        draws = self.truth.compute_draws(n, np.random.default_rng(as_count(seed, "seed", least=0)))
        return with_shape(draws, (n, self.dim), f"The array of draws from {self.name}")

    @property
    def truth(self) -> Truth:
        """The ground truth, as a `Truth`. `target.mean` is short for `target.truth.mean`."""
        return Truth(self)

    @property
    def structure(self) -> Structure:
        """What is known of its form, as a `Structure`."""
        return Structure(self)

    if not TYPE_CHECKING:  # so that typed code goes through the records

        def __getattr__(self, name):
            """`target.mean` is `target.truth.mean`, whether or not the target declares it."""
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
        """⟨∇V(x) − ∇V(y), x − y⟩ ≥ m‖x − y‖² whenever ‖x − y‖ ≥ R. A constant is None unless it is proved."""
        return None

    @property
    def R(self) -> float | None:
        """The distance from which `m` holds. It is 0 for a strongly convex target."""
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
        """The names of the coordinates. Files are written with them, and columns are matched to them."""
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
        """The points `x`, (…, dim), on the free scale. One outside the support does not come out finite."""
        return x

    def to_natural(self, z: Array) -> Array:
        """The points `z` of the free scale, on the natural one."""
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
    def compiled(cls, language: Callable[..., CompiledModel], *arguments: Any) -> Self:
        try:
            return cls.of(language(*arguments))
        except Unsupported as refusal:
            return cast(Self, raise_or_defer(refusal))

    @classmethod
    def of(cls, model: CompiledModel, **facts: Any) -> Self:
        target = cls.build(
            len(model.names), potential=model.natural_potential, gradient=None, names=model.names, **facts
        )
        vars(target)["_model"] = model
        return target

    def with_reference(self, reference: Any) -> Self:
        """This target with ground truth. `reference` is as for `Target.from_functions`."""
        return self.of(self._model, reference=reference)

    @cached_property
    def free(self) -> Target:
        model = self._model
        free = FunctionTarget.build(
            model.free_dim, potential=model.free_potential, gradient=model.free_gradient
        )
        vars(free).update(name=self.name, compiled_model=model)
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
