"""A claim on one family of targets, and the target and algorithm at each setting of its variables."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import NoneType
from typing import Literal, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.claims.assumptions import ASSUMPTIONS
from samplerbench.claims.claim import DIFFUSION, Claim, Family
from samplerbench.claims.formula import Formula, Lookup
from samplerbench.claims.log_sobolev import log_sobolev_constant
from samplerbench.claims.reading import NotApplicable, Unmeasured
from samplerbench.claims.worst_case.potential_class import PotentialClass, class_named
from samplerbench.core.algorithm import Algorithm
from samplerbench.core.component import Component
from samplerbench.core.errors import Error, Unsupported, unknown
from samplerbench.core.registry import resolve
from samplerbench.core.specs import normal_name, parse_spec
from samplerbench.core.target import NormalLaw, Target
from samplerbench.laws.diffusion_law import spectral_gap
from samplerbench.laws.metrics import METRICS

Values = Mapping[str, float]

CONSTANTS = ("m", "L", "R", "kappa", "pl", "gap", "lsi")
FACTS = ("minimiser", "mean", "variance")  # of the target, for each coordinate, in the formulas of a start
SHORT_NAMES = {"d": "dim", "h": "step", "t": "time", "k": "steps"}


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _takes_words_only(hint: object) -> bool:
    options = [option for option in get_args(hint) if option is not NoneType]
    return bool(options) and all(get_origin(option) is Literal for option in options)


def _numeric(component: Component) -> list[str]:
    hints = get_type_hints(type(component))
    return [
        name
        for name, value in component.parameters.items()
        if _is_number(value) or (value is None and not _takes_words_only(hints[name]))
    ]


def _written(spec: object, component: Component) -> dict[str, float]:
    """The numbers that the spec or the object sets, even to their defaults."""
    keys = parse_spec(spec)[1] if isinstance(spec, str) else component.explicit_parameters
    written = set(map(normal_name, keys))
    values = component.parameters.items()
    return {key: value for key, value in values if normal_name(key) in written and _is_number(value)}


class Case:
    def __init__(self, claim: Claim, family: Family) -> None:
        claim = claim.model_copy(update={"fixed": claim.fixed | family.fixed})
        self.claim, self.family = claim, family
        self.target = self._first_target()
        self.is_class = isinstance(self.target, PotentialClass)
        self.label = family.spec if isinstance(family.spec, str) else self.target.spec
        self.written = _written(family.spec, self.target)
        if isinstance(family.spec, str) and "dim" not in parse_spec(family.spec)[1]:
            self.written.pop("dim", None)
        self.algorithm: Algorithm | None = None
        if not (isinstance(claim.algorithm, str) and normal_name(claim.algorithm) == DIFFUSION):
            try:
                self.algorithm = resolve(Algorithm, claim.algorithm)
                self.written |= _written(claim.algorithm, self.algorithm)
            except Error as error:
                self.algorithm = self._without_defaults(error)
        self.target_variables = _numeric(self.target)
        self.algorithm_variables = [] if self.algorithm is None else _numeric(self.algorithm)
        # A held value reaches both, so namesakes are not held: each keeps the value of its own spec.
        for name in {*self.target_variables} & {*self.algorithm_variables}:
            self.written.pop(name, None)

    def _without_defaults(self, refusal: Error) -> Algorithm:
        """A step that has no default needs none, since every setting gives it a value."""
        with suppress(Error):
            algorithm = resolve(Algorithm, self.claim.algorithm, step=1.0)
            if "has no default" in str(refusal):
                written = _written(self.claim.algorithm, algorithm)
                self.written |= {name: value for name, value in written.items() if name != "step"}
                return algorithm
        raise Error(f"algorithm: {refusal}") from None

    def _first_target(self) -> Target:
        try:
            return class_named(self.family.spec) or resolve(Target, self.family.spec)
        except Error as error:
            if "dim" in (*self.claim.swept, *self.claim.fixed):  # "gaussian:condition=10" needs a dimension
                with suppress(Error):
                    return resolve(Target, self.family.spec, dim=2)
            raise Error(f"target: {error}") from None

    @property
    def swept(self) -> list[str]:
        """The variables that get a verdict on this family."""
        chosen = self.family.variables
        return [variable for variable in self.claim.swept if chosen is None or variable in chosen]

    @cached_property
    def has_kinetic_grid(self) -> bool:
        """Whether each exact law needs a grid in position and velocity, so that few can be afforded."""
        if self.algorithm is None or self.target.structure.gaussian_form is not None:
            return False
        return self.algorithm.prepared(self.target).velocity_variance is not None

    @cached_property
    def most_dimensions(self) -> int | None:
        """Set where the cost of an exact law rises steeply with the dimension."""
        try:
            wide = self.target.replace(dim=8)
        except Error:
            return None
        if wide.structure.gaussian_form is not None:
            return 64 if wide.structure.factors is None else None
        return 16 if len(wide.structure.factors or ()) > 2 else None

    def is_whole(self, variable: str) -> bool:
        """Whether the variable counts something."""
        owner = self.target if variable in self.target_variables else self.algorithm
        if variable in ("dim", "steps"):
            return True
        if owner is None or not isinstance(value := owner.parameters.get(variable), int):
            return False
        try:
            owner.replace(**{variable: value + 0.5})
        except Error:
            return True
        return False

    def at(self, values: Values) -> "Setting":
        return Setting(self, dict(values))


@dataclass(frozen=True)
class Setting:
    case: Case
    values: Values
    member: Target | None = None  # of the class that the claim names
    other_metric: str | None = field(default=None, compare=False)

    def on(self, member: Target) -> "Setting":
        setting = replace(self, member=member)
        vars(setting)["declared"] = self.declared
        return setting

    @property
    def slowest(self) -> "Setting":
        """In a strongly convex class, this is on the widest member, which forgets its start last."""
        if isinstance(potentials := self.declared, PotentialClass) and not potentials.R:
            return self.on(potentials.quadratic(potentials.m))
        return self

    def initial_distances(self, bound: Formula) -> dict[str, "Setting"]:
        """For each distance from the start that a bound names, this setting in that metric."""
        metrics = {"initial": None} | {f"initial_{metric}": metric for metric in METRICS}
        return {name: replace(self, other_metric=metrics[name]) for name in metrics.keys() & bound.names}

    def with_values(self, **values: float) -> "Setting":
        setting = replace(self, values={**self.values, **values})
        following = self.case.claim.parameters.keys() & self.case.target_variables
        if not following and not values.keys() & self.case.target_variables:
            vars(setting)["declared"] = self.declared  # building one may be costly
        return setting

    def _changes(self, names: list[str], lookup: Lookup) -> dict[str, object]:
        formulas = self.case.claim.parameters
        changes = {name: self.values[name] for name in names if name in self.values}
        changes |= {name: formulas[name].value(lookup) for name in names if name in formulas}
        return {name: int(value) if float(value).is_integer() else value for name, value in changes.items()}

    @property
    def target(self) -> Target:
        return self.member or self.declared

    @cached_property
    def start(self) -> NormalLaw:
        def lookup(name: str) -> ArrayLike:
            if name not in FACTS:
                return self.symbol(name)
            if (fact := getattr(self.target.truth, name)) is None:
                raise NotApplicable(f"The start uses the {name}, which {self.target.spec} does not declare.")
            return np.asarray(fact)

        written = self.case.claim.start
        mean, variance = (formula.values(lookup) for formula in (written.mean, written.variance))
        if not (np.isfinite(mean + variance).all() and (variance >= 0).all()):
            raise Error(f"start: the mean comes to {mean} and the variance to {variance}. Correct them.")
        return NormalLaw(*(float(each.flat[0]) if np.ptp(each) == 0 else each for each in (mean, variance)))

    @cached_property
    def declared(self) -> Target:
        """The target that the claim names, which may be a class."""

        def lookup(name: str) -> float:
            known = {**self.case.target.parameters, **self.values}
            if (name := SHORT_NAMES.get(name, name)) not in known:
                raise unknown("name in a parameter of the target", name, known)
            return float(known[name])

        changes = self._changes(self.case.target_variables, lookup)
        is_changed = changes.items() - {name: self.case.target.parameters[name] for name in changes}.items()
        return self.case.target.replace(**changes) if is_changed else self.case.target

    @cached_property
    def algorithm(self) -> Algorithm:
        """CheckedClaim to run on `target`."""
        if self.case.algorithm is None:
            raise Error(f"algorithm: this quantity needs a sampler, not the {DIFFUSION}.")
        changes = self._changes(self.case.algorithm_variables, self._own_symbol)
        return self.case.algorithm.replace(**changes).prepared(self.target)

    @property
    def is_diffusion(self) -> bool:
        return self.case.algorithm is None

    @property
    def is_step_free(self) -> bool:
        """Whether the algorithm has a step that the claim leaves open."""
        formula = self.case.claim.parameters.get("step")
        is_given = "step" in self.values or (formula is not None and not formula.names & {"step", "h"})
        return "step" in self.case.algorithm_variables and not is_given

    @property
    def metric(self) -> str:
        return self.other_metric or self.case.claim.metric or "w2"

    @property
    def curvature(self) -> float:
        return self.target.curvature or 1.0

    def _constant(self, name: str) -> float:
        if name == "kappa":
            return self._constant("L") / self._constant("m")
        if name == "gap":
            try:
                return spectral_gap(self.target)
            except Unsupported as reason:
                raise Unmeasured(str(reason)) from None
        value = log_sobolev_constant(self.target) if name == "lsi" else getattr(self.target, name, None)
        if value is None:
            raise NotApplicable(
                f"The claim uses the constant {name}, which {self.target.spec} does not have."
            )
        return float(value)

    def _own_symbol(self, name: str) -> float:
        """A name whose value does not wait for the algorithm's parameters."""
        name = SHORT_NAMES.get(name, name)
        if name in self.values:
            return self.values[name]
        if name in self.case.target_variables and (own := getattr(self.declared, name)) is not None:
            return float(own)
        if name in CONSTANTS:
            return self._constant(name)
        if _is_number(value := getattr(self.case.algorithm, name, None)):
            return float(value)  # type: ignore[arg-type]
        raise Error(f"A formula uses {name}, which has no value here. Give it one in fixed.")

    def symbol(self, name: str) -> float:
        """The value of a name in a formula."""
        name = SHORT_NAMES.get(name, name)
        if name in self.case.algorithm_variables and (value := getattr(self.algorithm, name)) is not None:
            return float(value)
        return self._own_symbol(name)

    def lookup(self, **known: ArrayLike) -> Lookup:
        def value(name: str) -> ArrayLike:
            name = SHORT_NAMES.get(name, name)
            return known[name] if name in known else self.symbol(name)

        return value

    def require_assumptions(self, of_target_only: bool = False) -> None:
        """Raise `NotApplicable`, naming the first assumption that fails."""
        for assumption in self.case.claim.assumes:
            if isinstance(assumption, Formula):
                if not of_target_only and not assumption.value(self.symbol):
                    raise NotApplicable(f"The claim assumes {assumption}.")
            elif not ASSUMPTIONS[assumption].is_met(self.target):
                raise NotApplicable(
                    f"The claim assumes {assumption} ({ASSUMPTIONS[assumption].meaning}), "
                    f"which {self.target.spec} is not known to satisfy."
                )
