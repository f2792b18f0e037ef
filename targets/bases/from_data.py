"""Targets whose dimension is not for the user to set."""

from typing import Any

from samplerbench.core.errors import Error
from samplerbench.core.target import Target


class DimFromData(Target):
    """A subclass calls `set_dim` in `check`. Specs and lists of parameters leave `dim` out."""

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {key: value for key, value in super().defaults().items() if key != "dim"}

    def set_dim(self, dim: int) -> None:
        if vars(self).setdefault("dim", dim) != dim:
            raise Error(f"{self.spec} has dimension {dim}, not {self.dim}. Leave dim out.")
