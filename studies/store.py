"""A folder of results. `results.json` says what was asked, and names the files that answer it."""

import fnmatch
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

import filelock
import pyarrow as pa
import pyarrow.compute as pc

from samplerbench.core.errors import Error
from samplerbench.core.files import move, remove_partial_files, write_atomically
from samplerbench.core.seeds import derive_seed
from samplerbench.studies.cell_files import check_format, gather, write_cell
from samplerbench.studies.provenance import Machine

MANIFEST = "results.json"
REPORT = "report.html"
_INDEX = "index.parquet"
_EARLIER = "earlier"  # holds what the present plan has superseded
PLOTS = "portraits"  # the data for plots of targets, under the name that stored folders have for it
_SUFFIXES = {"cells": ".parquet", "tunings": ".json", PLOTS: ".json"}
READS = "reads"  # what the user's code read, under the key of each cell, tuning or plot that has any
REFINEMENTS = "refinements"  # further scores near the crossings of the accuracy
_ANY_KEY = "[0-9a-f]" * 16


class Manifest(TypedDict):
    """The content of `results.json`."""

    format: int
    study: dict[str, Any]  # its settings, with the defaults written out
    versions: dict[str, str]
    machine: Machine
    cells: list[str]  # keys, in the study's order
    # Format 1 may lack these.
    slots: NotRequired[list[str]]  # one for each cell
    tunings: NotRequired[list[str]]
    portraits: NotRequired[dict[str, str]]  # the key of the plot data of each target, by its label
    refinements: NotRequired[list[str]]  # since format 3, and whole only once the run has ended
    verdicts: NotRequired[str]  # the file of verdicts on the study's claims, once this run has written it


def _name(kind: str, key: str) -> str:
    return key + _SUFFIXES.get(kind, ".json")


def _planned(manifest: Manifest) -> dict[str, Iterable[str]]:
    plots = manifest.get("portraits", {}).values()
    return {"cells": manifest["cells"], "tunings": manifest.get("tunings", []), PLOTS: plots}


def cells_with(statuses: Sequence[str], rows: pa.Table) -> set[str]:
    """The keys of the cells in which some row has one of the statuses."""
    return set(rows["key"].filter(pc.is_in(rows["status"], pa.array(statuses))).unique().to_pylist())


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        # An earlier plan shares the files of the folder that it lies in.
        above = self.folder.resolve().parent
        is_earlier = above.name == _EARLIER and (above.parent / MANIFEST).exists()
        shares = is_earlier and re.fullmatch("plan-[0-9a-f]{8}", self.folder.resolve().name)
        self._root = above.parent if shares else self.folder

    def manifest(self) -> Manifest:
        """The format, the study, the keys of its files in order, package versions and the machine."""
        path = self.folder / MANIFEST
        try:
            manifest = check_format(json.loads(path.read_bytes()), path)
        except OSError as error:
            raise Error(
                f"{self.folder} holds no results: {MANIFEST}: {error.strerror}. Run a study first."
            ) from None
        except ValueError as error:
            raise Error(f"{path} is damaged, or not samplerbench's: {error}. Name another folder.") from None
        cells = manifest.get("cells")
        if not isinstance(cells, list) or not all(isinstance(key, str) for key in cells):
            raise Error(f"{path} is damaged: it has no list of cells. Name another folder.")
        return cast(Manifest, manifest)

    def verdict_files(self) -> list[Path]:
        """The one that answers this plan, if it is stored. Others in the folder are from earlier runs."""
        name = self.manifest().get("verdicts")
        return [self._root / name] if name and (self._root / name).exists() else []

    def _folders(self, kind: str) -> dict[str, Path]:
        """Where the file of each key lies. In a large study, a `Path` for every file would be slow."""
        found: dict[str, Path] = {}
        for folder in (self._root / _EARLIER / kind, self._root / kind):
            with suppress(OSError):
                names = fnmatch.filter(os.listdir(folder), _name(kind, _ANY_KEY))  # noqa: PTH208
                found |= {name.partition(".")[0]: folder for name in names}
        return found

    def _paths(self, kind: str, keys: Iterable[str]) -> list[Path]:
        folders = self._folders(kind)
        return [folders[key] / _name(kind, key) for key in keys if key in folders]

    def keys(self, kind: str = "cells") -> set[str]:
        return set(self._folders(kind))

    def read_cells(self, keys: Iterable[str], *, update_index: bool = False) -> pa.Table:
        """Those of these cells that are stored, in order, with their `key` and `details`."""
        return gather(self._paths("cells", keys), self._root / _INDEX, update=update_index)

    def read_records(self, kind: str, keys: Iterable[str]) -> dict[str, Any]:
        """Those of these tunings, plots, refinements or reads that are stored, by key."""
        records = {}
        for path in self._paths(kind, keys):
            try:
                records[path.stem] = json.loads(path.read_bytes())
            except (OSError, ValueError) as error:
                raise Error(f"{path} is damaged: {error}. Delete it, and run the study again.") from None
        return records

    def write_cell(self, key: str, rows: Sequence[Mapping[str, object]], record: Mapping[str, Any]) -> None:
        write_cell(self.folder / "cells" / f"{key}.parquet", rows, record)

    def write_record(self, kind: str, key: str, record: object) -> None:
        write_atomically(self.folder / kind / f"{key}.json", json.dumps(record).encode())

    def write_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.folder / MANIFEST, json.dumps(manifest, indent=1).encode())

    def check_free_for(self, new: Manifest) -> None:
        """Refuse a folder that holds anyone else's files, or the results of another study."""
        if self._root != self.folder:
            raise Error(f"{self.folder} is an earlier plan, which can only be read. Choose another folder.")
        if (self.folder / MANIFEST).exists():
            foreign = self._holds_another_study(self.manifest(), new)
        else:
            foreign = any((self.folder / name).exists() for name in (REPORT, _INDEX, _EARLIER, *_SUFFIXES))
        if foreign:
            raise Error(
                f"{self.folder} holds other results, from another study, other settings or an older format. "
                "They are left as they are: choose another folder with --out, or delete this one."
            )

    def _holds_another_study(self, old: Manifest, new: Manifest) -> bool:
        """An edited study keeps its name and some of its slots. A failed or skipped cell is no result."""
        old_slots, new_slots = dict(zip(old["cells"], old.get("slots", []), strict=False)), set(new["slots"])
        if old["study"].get("name") == new["study"]["name"] and new_slots & set(old_slots.values()):
            return False
        dropped = [key for key in old["cells"] if old_slots.get(key) not in new_slots]
        return bool(cells_with(["ok", "diverged"], self.read_cells(dropped)))

    def _keep_earlier_plan(self, new: Manifest) -> Path | None:
        """If the new plan leaves out a stored cell, keep the old one where it can still be opened."""
        if not (self.folder / MANIFEST).exists():
            return None
        old = self.manifest()
        if not (set(old["cells"]) - set(new["cells"])) & self.keys():
            return None
        folder = self.folder / _EARLIER / f"plan-{derive_seed(0, old['cells']) % 2**32:08x}"
        write_atomically(folder / MANIFEST, json.dumps(old, indent=1).encode())
        if (self.folder / REPORT).exists():
            move(self.folder / REPORT, folder / REPORT)
        return folder

    def _sort_files(self, manifest: Manifest) -> None:
        """Move aside what is not planned, and bring back what is. Readers look in both places."""
        earlier = self.folder / _EARLIER
        for kind, keys in _planned(manifest).items():
            places = dict.fromkeys(keys, self.folder / kind)
            for key, folder in self._folders(kind).items():
                if folder != (place := places.get(key) or earlier / kind):
                    move(folder / _name(kind, key), place / _name(kind, key))
        folders = [self.folder / kind for kind in (*_SUFFIXES, READS, REFINEMENTS)]
        for folder in (self.folder, *folders, *earlier.glob("plan-*")):
            remove_partial_files(folder)

    @contextmanager
    def writing(self, manifest: Manifest) -> Iterator[Path | None]:
        """Take the folder for this plan. Gives the place of the plan that it supersedes, if any."""
        lock = filelock.FileLock(self.folder / ".lock", timeout=0)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise Error(
                f"Another study is writing to {self.folder}. Wait, or choose another folder. If none is, one "
                f"that was killed has left its lock, as happens on a network disk: delete {lock.lock_file}."
            ) from None
        except OSError as error:
            raise Error(f"Cannot write to {self.folder}: {error.strerror}. Choose another folder.") from None
        try:
            self.check_free_for(manifest)
            earlier = self._keep_earlier_plan(manifest)
            self.write_manifest(manifest)
            self._sort_files(manifest)
            yield earlier
            with suppress(Error):  # a damaged cell is named by whoever reads the results
                self.read_cells(manifest["cells"], update_index=True)
        finally:
            lock.release()
