"""Ground truth from long runs, and the JSON file that holds it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.core.files import write_atomically
from samplerbench.core.moments import Moments

_FORMAT, _VERSION = "samplerbench reference", 1
_OFFSETS = np.array([0.0, 0.02, -0.05, 0.1])  # from the mean, in standard deviations


class _Density(Protocol):
    @property
    def dim(self) -> int: ...
    @property
    def names(self) -> tuple[str, ...] | None: ...
    def potential(self, x: Array) -> Array: ...


@np.errstate(all="ignore")
def signature_of(target: _Density, moments: Moments, draws: Array) -> Array:
    """How V changes between a few typical points. It tells this target from one with other data."""
    if draws.size:  # which keep to a support such as a simplex
        points = draws[: len(_OFFSETS), 0].copy()
    else:
        directions = np.cos(np.outer(np.arange(len(_OFFSETS)), np.arange(target.dim)))
        points = moments.mean + _OFFSETS[:, None] * directions * np.sqrt(moments.variance)
    return np.asarray((potential := target.potential(points))[1:] - potential[0])


def is_reference_file(path: Path) -> bool:
    """posteriordb keeps draws in JSON too, so the content decides."""
    try:
        with path.open("rb") as file:
            return _FORMAT.encode() in file.read(64)
    except OSError:  # which the reader of draws reports
        return False


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """What `make_reference` returns. A target takes it, or its file, as its `reference`.

    Attributes
    ----------
    moments
        The `Moments` of each coordinate.
    draws
        Thinned draws, (chain, draw, dim). There may be none.
    names
        The names of the coordinates.
    made
        The command, the samplers and their diagnostics.
    signature
        How V changes between a few typical points. A target with another potential is refused by it.
    """

    moments: Moments
    draws: Array
    names: tuple[str, ...] | None
    signature: Array
    made: dict[str, Any]

    def __repr__(self) -> str:
        return f"<reference for {self.made.get('target')}: moments, and draws {self.draws.shape}>"

    @property
    def digest(self) -> str:
        return hashlib.sha256(np.array(self.moments).tobytes() + self.draws.tobytes()).hexdigest()[:16]

    def require_for(self, target: _Density) -> None:
        """Refuse a target whose density is not the one that was sampled."""
        dim = len(self.moments.mean)
        if dim != target.dim:
            fault = f"it has {dim} coordinates, not {target.dim}"
        elif self.names and target.names and self.names != target.names:
            fault = "its coordinates have other names, or another order"
        elif not np.allclose(
            signature_of(target, self.moments, self.draws), self.signature, 1e-5, 1e-6, equal_nan=True
        ):
            fault = "the potential has changed"
        else:
            return
        raise Error(
            f"The reference was made for {self.made.get('target')}, and does not fit this target: {fault}. "
            "Make it again with samplerbench reference."
        )

    def save(self, path: str | Path) -> None:
        """Write it as JSON.

        Parameters
        ----------
        path
            The file.
        """
        fields = {_FORMAT: _VERSION, "made": self.made, "names": self.names}
        arrays = self.moments._asdict() | {"signature": self.signature, "draws": self.draws}
        fields |= {key: array.tolist() for key, array in arrays.items()}
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
        write_atomically(Path(path), f"{{\n{lines}\n}}\n".encode())

    @classmethod
    def read(cls, path: str | Path) -> Self:
        try:
            fields = json.loads(Path(path).read_bytes())
            if fields[_FORMAT] != _VERSION:
                raise Error(f"{path} is a reference of a later release. Upgrade samplerbench.")
            moments = np.array([fields[key] for key in Moments._fields], dtype=float)
            draws = np.array(fields["draws"], dtype=float)
            reference = cls(
                Moments(*moments),
                draws.reshape(len(draws), draws.shape[1], moments.shape[1]),
                fields["names"] and tuple(fields["names"]),
                np.array(fields["signature"], dtype=float).reshape(len(_OFFSETS) - 1),
                dict(fields["made"]),
            )
            if np.isfinite(moments).all() and np.isfinite(draws).all():
                return reference
        except Error:
            raise
        except OSError as error:
            raise Error(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except (ValueError, LookupError, TypeError):
            pass
        raise Error(f"{path} is not a whole reference file. Make one with samplerbench reference.")
