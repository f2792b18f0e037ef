"""What targets, algorithms and metrics share: a name, and checked parameters that a spec can set."""

import dataclasses
import inspect
from functools import cache
from typing import Annotated, Any, ClassVar, Self, dataclass_transform, get_type_hints

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError

from samplerbench.core.errors import Error, unknown
from samplerbench.core.specs import format_spec, format_value, normal_name


def _squarable(value: float) -> float:
    if value and not 1e-100 <= abs(value) <= 1e100:
        raise ValueError("it should lie between 1e-100 and 1e100")
    return value


SQUARABLE = AfterValidator(_squarable)  # for a parameter whose square must neither overflow nor vanish
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
AtLeastOne = Annotated[float, Field(ge=1, allow_inf_nan=False)]
Probability = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=1)]
Dimension = Annotated[int, Field(ge=1, le=10**7)]
Seed = Annotated[int, Field(ge=0)]
Text = Annotated[str, Field(coerce_numbers_to_str=True)]  # a spec reads 2024 as a number

# Every class that sets a `name`, by (role, name, whether it is built in). The registry reads this.
DEFINED: dict[tuple[str, str, bool], "type[Component] | Component"] = {}


@cache
def _validators(cls: "type[Component]") -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(cls, include_extras=True)
    config = ConfigDict(arbitrary_types_allowed=True)
    return {field.name: TypeAdapter(hints[field.name], config=config) for field in dataclasses.fields(cls)}


@cache
def _parameter_names(cls: "type[Component]") -> tuple[str, ...]:
    return tuple(cls.defaults())


def _differs(value: object, default: object) -> bool:
    if isinstance(value, np.ndarray) or isinstance(default, np.ndarray):
        return format_value(value) != format_value(default)
    return value != default


@dataclass_transform(frozen_default=True, kw_only_default=True)
class _Parameterised:
    """Makes every subclass a frozen dataclass, whose annotated attributes are its parameters."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, init=False, frozen=True, kw_only=True, eq=False, repr=False)


class Component(_Parameterised):
    """A subclass that sets `name` is registered under it."""

    role: ClassVar[str]
    name: ClassVar[str] = "unnamed"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            cls.name = normal_name(cls.name)
            DEFINED[cls.role, cls.name, cls.__module__.startswith("samplerbench.")] = cls

    def __init__(self, **parameters: object) -> None:
        validators = _validators(type(self))  # type: ignore[arg-type]  # a class is hashable
        keys = {normal_name(key): key for key in validators}
        values, given = self.defaults(), set()
        for written, value in parameters.items():
            if (key := written if written in validators else keys.get(normal_name(written))) is None:
                raise unknown(f"parameter of {self.name}", written, validators)
            given.add(key)
            try:
                values[key] = validators[key].validate_python(
                    value.item() if isinstance(value, np.generic) else value
                )
            except ValidationError as error:
                reason = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input", "it")
                raise Error(f"{self.name}: {key}={value!r} is not valid: {reason}.") from None
            if isinstance(value, bool) and not isinstance(values[key], bool):
                raise Error(f"{self.name}: {key}={value!r} is not valid: it should be a number.")
        for key, value in values.items():
            if value is dataclasses.MISSING:
                raise Error(f"{self.name} has no default for {key!r}. Write {self.name}:{key}=VALUE.")
        vars(self).update(values, _explicit=frozenset(given))
        self.check()

    def check(self) -> None:
        """A subclass raises `Error` here for parameters that are each valid but do not go together."""

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {
            field.name: field.default_factory() if callable(field.default_factory) else field.default
            for field in dataclasses.fields(cls)
        }

    @classmethod
    def summary(cls) -> str:
        """The first line of the class's own docstring."""
        return inspect.cleandoc(vars(cls).get("__doc__") or "").partition("\n")[0]

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of each parameter, by name."""
        return {key: getattr(self, key) for key in _parameter_names(type(self))}  # type: ignore[arg-type]

    @property
    def changed_parameters(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        defaults = self.defaults()
        return {key: value for key, value in self.parameters.items() if _differs(value, defaults[key])}

    @property
    def explicit_parameters(self) -> dict[str, Any]:
        """The parameters that were given a value, even if it is the default."""
        given = vars(self)["_explicit"]
        return {key: value for key, value in self.parameters.items() if key in given and value is not None}

    @property
    def spec(self) -> str:
        """The shortest spec that gives this object. Equal settings give equal specs."""
        return format_spec(self.name, self.changed_parameters)

    def replace(self, **changes: object) -> Self:
        """A copy with other values for the parameters in `changes`."""
        copy = type(self)(**(self.parameters | changes))
        changed = set(map(normal_name, changes))
        named = {key for key in self.defaults() if normal_name(key) in changed}
        vars(copy)["_explicit"] = vars(self)["_explicit"] | named
        return copy

    def __repr__(self) -> str:
        return f"<{self.role} {self.spec}>"
