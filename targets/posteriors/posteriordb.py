import hashlib
import json
import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.component import Text
from samplerbench.core.errors import Error, Unsupported, unknown
from samplerbench.core.files import user_path
from samplerbench.core.models.stan_model import StanModel
from samplerbench.core.specs import format_spec, normal_name
from samplerbench.formats.model_data import ModelData
from samplerbench.targets.posteriors.model import PosteriorModel
from samplerbench.targets.posteriors.models.autoregression import autoregression_from
from samplerbench.targets.posteriors.models.garch import garch_from
from samplerbench.targets.posteriors.models.kid_scores import kid_scores_from
from samplerbench.targets.posteriors.models.linear import linear_from
from samplerbench.targets.posteriors.models.normal_mixture import normal_mixture_from
from samplerbench.targets.posteriors.models.schools import schools_from
from samplerbench.targets.posteriors.posterior import Posterior

# These need no compiler. posteriordb names a posterior by its data, a hyphen and its model.
IN_NUMPY: dict[str, Callable[[ModelData], PosteriorModel]] = {
    "arK-arK": autoregression_from,
    "eight_schools-eight_schools_noncentered": schools_from,
    "garch-garch11": garch_from,
    "kidiq-kidscore_momiq": kid_scores_from,
    "low_dim_gauss_mix-low_dim_gauss_mix": normal_mixture_from,
    "sblrc-blr": linear_from,
}
_VARIABLE = "POSTERIORDB"
_REMEDY = f"Write folder=PATH in the spec, or set {_VARIABLE}, to a copy of stan-dev/posteriordb."
_FEWEST_DRAWS = 64


class PosteriorFiles(NamedTuple):
    """The names of a posterior's files, as the database gives them."""

    data_name: str
    model_name: str
    reference_posterior_name: str | None


def _named_entry(name: str) -> PosteriorFiles:
    data, _, model = name.partition("-")
    return PosteriorFiles(data, model, name)


def entries_in(root: Path) -> dict[str, PosteriorFiles]:
    """The posteriors in a copy of the database, by name. `root` is its folder posterior_database."""
    entries = {name: _named_entry(name) for name in IN_NUMPY}
    for path in sorted(root.glob("posteriors/*.json")):
        try:
            fields = json.loads(path.read_bytes())
            entry = PosteriorFiles(
                fields["data_name"], fields["model_name"], fields.get("reference_posterior_name")
            )
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise Error(f"Cannot read {path} ({error!r}). Copy it from posteriordb again.") from None
        entries.setdefault(path.stem, entry)
    return entries


def _matches(written: str, names: Iterable[str]) -> list[str]:
    """The name of the data is enough."""
    wanted = normal_name(written)
    return [name for name in names if wanted in (normal_name(name), normal_name(name.partition("-")[0]))]


class PosteriorDB(Posterior):
    """A posterior of posteriordb, with the data and reference draws in your copy of it.

    Six are written in NumPy. The others run the database's Stan program, and need the extra `stan`.
    """

    name = "posteriordb"

    posterior: str = "eight_schools-eight_schools_noncentered"
    folder: Text | Path | None = None

    def check(self) -> None:
        name, entry = self._look_up()
        data = self._file(f"data/data/{entry.data_name}.json.zip")
        draws = self._file(f"reference_posteriors/draws/draws/{entry.reference_posterior_name}.json.zip")
        # Read here and not on demand, since a potential that can reach a file is not traced.
        if name in IN_NUMPY:
            model: PosteriorModel | StanModel = IN_NUMPY[name](ModelData(data))
        else:
            program = self._file(f"models/stan/{entry.model_name}.stan")
            model = StanModel(program, ModelData(data).entries, f"The posterior {name}")
        vars(self).update(posterior=name, model=model, _draws_file=draws)
        super().check()

    def _look_up(self) -> tuple[str, PosteriorFiles]:
        if found := _matches(self.posterior, IN_NUMPY):
            return found[0], _named_entry(found[0])
        entries = entries_in(self._root)
        referenced = [name for name, entry in entries.items() if entry.reference_posterior_name]
        if len(found := _matches(self.posterior, referenced)) == 1:
            return found[0], entries[found[0]]
        if found:
            raise Error(f"{self.posterior} has several posteriors. Name one of {', '.join(found)}.")
        if _matches(self.posterior, entries):
            raise Error(
                f"posteriordb has no reference draws for {self.posterior}. "
                "Give its program and data to Target.from_stan."
            )
        raise unknown("posterior", self.posterior, referenced)

    @property
    def spec(self) -> str:
        """The posterior is always named, so that no table or message leaves it in doubt."""
        return format_spec(self.name, {key: value for key, value in self.parameters.items() if value})

    def _missing(self, message: str) -> Error:
        """Without `folder` it is a fault of this machine, and a study's other cells can still run."""
        return (Unsupported if self.folder is None else Error)(f"{message} {_REMEDY}")

    @property
    def _root(self) -> Path:
        if self.folder is not None:
            folder = user_path(self.folder)
        elif named := os.environ.get(_VARIABLE):
            folder = Path(named).expanduser()
        else:
            raise self._missing(f"No posteriordb folder is named for {self.posterior}.")
        if not os.path.isdir(folder):  # noqa: PTH112, as Path.is_dir raises where it may not look
            raise self._missing(f"The posteriordb folder {folder} does not exist.")
        root = folder.absolute() / "posterior_database"
        return root if os.path.isdir(root) else root.parent  # noqa: PTH112

    def _file(self, place: str) -> Path:
        if not os.path.isfile(path := self._root / place):  # noqa: PTH113
            raise self._missing(f"The posteriordb folder has no {path}.")
        return path

    def _read_draws(self, path: Path) -> Array:
        from samplerbench.formats.draws import read_draws

        if not isinstance(self.model, StanModel):
            return read_draws(path, columns=self.names).values
        stored = read_draws(path)
        try:
            rows = self.model.parameters_from(stored.names, stored.values.reshape(-1, len(stored.names)))
        except Error as error:
            raise Error(f"{path}: {error}") from None
        return rows.reshape(len(stored.values), -1, self.dim)

    @cached_property
    def reference_draws(self) -> Array:
        draws = self._read_draws(path := vars(self)["_draws_file"])
        z = self.to_free(draws).reshape(-1, self.free.dim)
        if not (inside := np.isfinite(z).all(axis=0)).all():
            which = f" of {self.names[inside.argmin()]}" if inside.any() else ""
            fault = f"some draws{which} lie outside its support"
        elif len(z) < _FEWEST_DRAWS or np.linalg.matrix_rank(z - z[0]) < self.free.dim:
            fault = "the draws are too few, or do not vary in every direction"
        else:
            draws.flags.writeable = False
            return draws
        raise Error(f"{path}: {fault}. Copy the file from posteriordb again.")

    @cached_property
    def fingerprint(self) -> str:
        model = self.model
        content = model.data.tobytes() if isinstance(model, PosteriorModel) else model.fingerprint.encode()
        return hashlib.sha256(content + self.reference_draws.tobytes()).hexdigest()
