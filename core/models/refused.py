"""A model that cannot be a target here, which must not stop the rest of its plug-in from loading."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn, Self

from samplerbench.core.errors import Unsupported

_DEFERRING: ContextVar[bool] = ContextVar("deferring refusals", default=False)


class RefusedModel:
    """It stands in for the target, and raises the refusal once anything is asked of it."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def with_reference(self, reference: Any) -> Self:
        return self

    def refuse(self) -> NoReturn:
        raise Unsupported(self.reason)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # as pickle and inspect probe
            raise AttributeError(name)
        self.refuse()


@contextmanager
def deferring_refusals() -> Iterator[None]:
    token = _DEFERRING.set(True)
    try:
        yield
    finally:
        _DEFERRING.reset(token)


def raise_or_defer(refusal: Unsupported) -> Any:
    if _DEFERRING.get():
        return RefusedModel(str(refusal))
    raise refusal
