"""Checks a user's settings, such as a study or a claim file, and names the field that is wrong."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from samplerbench.core.errors import Error, unknown


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(str(unknown("key", str(key), cls.model_fields)))
        return data

    @classmethod
    def parse(cls, data: object, origin: str) -> Self:
        """`origin` says where the data came from, for the message."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ", ".join(f"item {part + 1}" if isinstance(part, int) else part for part in fault["loc"])
            if fault["type"] == "missing":
                reason = "is missing. Add it."
            elif fault["type"] == "value_error":
                reason = fault["msg"].removeprefix("Value error, ")
            else:
                reason = f"{fault['msg'].replace('Input', 'it')}, but is {fault['input']!r}."
            raise Error(": ".join(filter(None, (origin, place, reason)))) from None
