import ctypes
import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.extras import require_libraries
from samplerbench.core.files import user_path
from samplerbench.core.models.model import LOCK, CompiledModel, by_row

FilePath = str | os.PathLike[str]

_SHOWN_LINES = 12  # of a compiler's complaint
_ROUNDING = 1e-4  # of a number in a file, relative to the largest of its kind


def _read(path: FilePath, what: str) -> str:
    try:
        return user_path(Path(path)).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Error(f"The {what} {path} cannot be read: {error}.") from None


def _bracketed(names: Iterable[str]) -> tuple[str, ...]:
    """a[1,2] for BridgeStan's a.1.2."""
    parts = (name.split(".") for name in names)
    return tuple(f"{name}[{','.join(index)}]" if index else name for name, *index in parts)


def _variable(name: str) -> str:
    return name.partition("[")[0]


def _vectors(names: Iterable[str]) -> dict[str, list[int]]:
    """The positions of the coordinates that differ only in their last index."""
    vectors = defaultdict(list)
    for position, name in enumerate(names):
        vectors[name.rpartition(".")[0]].append(position)
    return vectors


class StanModel(CompiledModel):
    """Its text is kept, so that a worker on another machine can compile it."""

    def __init__(
        self, path: FilePath, data: FilePath | Mapping[str, Any] | None, user: str = "Target.from_stan"
    ) -> None:
        require_libraries(["bridgestan"], user)
        self._name, self._source = Path(path).name, _read(path, "Stan program")
        if re.search(r"^\s*#include", self._source, re.MULTILINE):
            raise Error(
                f"{path} has an #include. Join its files first, as `stanc --canonicalize=includes` does."
            )
        if data is None or isinstance(data, Mapping):
            self._data = json.dumps(dict(data or {}), default=lambda value: np.asarray(value).tolist())
        else:
            self._data = _read(data, "data file")
        self.fingerprint = hashlib.sha256(f"{self._source}\0{self._data}".encode()).hexdigest()
        self.names = _bracketed(self._bridge.param_names())
        self.free_dim = self._bridge.param_unc_num()
        if not self.free_dim:
            raise Error(f"{path} has no parameters, so there is nothing to sample.")

    def _library(self) -> Path:
        """Compiled in the user's cache, since BridgeStan writes beside the program."""
        import bridgestan
        from filelock import FileLock
        from platformdirs import user_cache_path

        key = hashlib.sha256(f"{bridgestan.__version__}\0{self._source}".encode()).hexdigest()[:16]
        folder = user_cache_path("samplerbench") / "stan" / key
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (program := folder / "program.stan").exists():
                program.write_text(self._source, encoding="utf-8")
            try:
                return Path(bridgestan.compile_model(program))  # which does nothing if it is up to date
            except (RuntimeError, ValueError, OSError) as error:
                said = "\n".join(str(error).strip().splitlines()[-_SHOWN_LINES:])
                if "error in '" in said:  # as stanc words a fault of the program
                    raise Error(f"{self._name} is not valid Stan:\n{said}") from None
                raise Unsupported(
                    f"{self._name} could not be compiled. "
                    f"BridgeStan needs its source, make and a C++ compiler:\n{said}"
                ) from None

    @cached_property
    def _bridge(self) -> Any:
        import bridgestan

        library = self._library()
        try:
            return bridgestan.StanModel(library, self._data, warn=False)
        except RuntimeError as error:
            raise Error(f"The data do not fit {self._name}: {error}") from None
        except OSError as error:
            raise Unsupported(f"{self._name} was compiled, but cannot be loaded: {error}.") from None
        except AttributeError as error:  # as ctypes reports a missing function
            raise Unsupported(
                f"BridgeStan's source is older than its Python package, {bridgestan.__version__}: {error}. "
                "Install the package from the source's folder python."
            ) from None

    @cached_property
    def native_density(self) -> Any:
        from samplerbench.runtime.numba.native_density import NativeDensity  # which loads Numba

        bridge = self._bridge
        address = ctypes.cast(bridge.stanlib.bs_log_density_gradient, ctypes.c_void_p).value
        return NativeDensity(address or 0, bridge.model, LOCK, bridge)

    def _each(self, function: Callable[[Array], Any], points: Array, rejected: float, *shape: int) -> Array:
        """Stan raises where a statement rejects the point, or an argument leaves its range."""

        def at(point: Array) -> Any:
            try:
                return function(point)
            except RuntimeError:
                return rejected

        return by_row(at, points, *shape)

    def free_potential(self, z: Array) -> Array:
        bridge = self._bridge
        return self._each(lambda point: -bridge.log_density(point, propto=False), z, np.inf)

    def free_gradient(self, z: Array) -> Array:
        bridge = self._bridge
        return self._each(lambda point: -bridge.log_density_gradient(point)[1], z, np.nan, self.free_dim)

    def plain_potential(self, z: Array) -> Array:
        bridge = self._bridge
        return self._each(lambda point: -bridge.log_density(point, propto=False, jacobian=False), z, np.inf)

    def constrain(self, z: Array) -> Array:
        return self._each(self._bridge.param_constrain, z, np.nan, len(self.names))

    @cached_property
    def _with_fixed_sums(self) -> list[list[int]]:
        """The coordinates of each simplex or vector that sums to zero. Each has one fewer when free."""
        natural, free = _vectors(self._bridge.param_names()), _vectors(self._bridge.param_unc_names())
        return [vector for name, vector in natural.items() if len(vector) == len(free[name]) + 1]

    def unconstrain(self, x: Array) -> Array:
        """Stan wants sums right to 10⁻⁸, which the rounded draws in its own files are not."""
        x = np.array(x)
        for vector in self._with_fixed_sums:
            total, largest = x[:, vector].sum(axis=1), np.abs(x[:, vector]).argmax(axis=1)
            x[np.arange(len(x)), np.take(vector, largest)] -= total - total.round()
        return self._each(self._bridge.param_unconstrain, x, np.nan, self.free_dim)

    @np.errstate(all="ignore")
    def parameters_from(self, columns: Sequence[str], draws: Array) -> Array:
        """The parameters of each row of draws, which may hold transformed parameters in place of some.

        Those must be an invertible affine function of what they replace, as in a non-centred model. Then,
        and only then, one linear solve is sure to find the only answer.
        """
        given = dict(zip(columns, draws.T, strict=True))
        defaults = zip(self.names, self.constrain(np.zeros((1, self.free_dim)))[0], strict=True)
        x = np.column_stack([given.get(name, np.full(len(draws), value)) for name, value in defaults])
        if not (missing := {_variable(name) for name in self.names if name not in given}):
            return x
        outputs = _bracketed(self._bridge.param_names(include_tp=True))
        known = [k for k, name in enumerate(outputs) if name in given]
        wanted = np.column_stack([given[outputs[k]] for k in known] or [np.empty((len(draws), 0))])
        with_transformed = partial(self._bridge.param_constrain, include_tp=True)

        def misfit(z: Array) -> Array:
            return np.asarray(self._each(with_transformed, z, np.nan, len(outputs))[:, known] - wanted)

        unknown = [_variable(name) in missing for name in _bracketed(self._bridge.param_unc_names())]
        z, moves = self.unconstrain(x), np.eye(self.free_dim)[unknown]
        first = misfit(z)
        slopes = np.stack([misfit(z + move) - first for move in moves], axis=2)
        if np.isfinite(slopes).all() and known and (np.linalg.matrix_rank(slopes) == len(moves)).all():
            z -= np.matvec(np.linalg.pinv(slopes), first) @ moves
            if (np.abs(misfit(z)) <= _ROUNDING * np.abs(wanted).max(axis=0)).all():
                return self.constrain(z)
        raise Error(
            f"The draws lack {', '.join(sorted(missing))}, which their other columns do not determine."
        )
