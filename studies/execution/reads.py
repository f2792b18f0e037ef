"""Notes the files and installed packages that a user's code reads, so that no stale result is reused."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

from samplerbench.core.set_up import setting_up
from samplerbench.studies.execution.user_modules import installed_folders, is_installed
from samplerbench.studies.provenance import own_folders, package_digest, path_digest

Reads = dict[str, str]  # the digest of each file or folder by its path, and of each package by its name

_LOOK = "samplerbench.look"
_READS = {"open", "os.listdir", "os.scandir", "ctypes.dlopen", "sqlite3.connect", _LOOK}
_CREATIONS = {"os.mkdir": 0, "os.rename": 1}  # with the argument that is the new path
_EVENTS = {*_READS, *_CREATIONS}
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
_CACHE_SUFFIXES = (".nbi", ".nbc", ".floor.npz")  # Numba's, and that of floors


def digest_now(source: str) -> str:
    """Of a key of `Reads`."""
    return path_digest(Path(source)) if os.sep in source else package_digest(source)


def _is_lookup() -> bool:
    """Whether the event comes from Python's search for a module or a distribution."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith((__name__, "pathlib")):
        frame = frame.f_back
    return bool(frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen_importlib")))


def _opens_hdf5(_: object, name: object, mode: str = "r", *others: object, **options: object) -> None:
    sys.audit("open", name, mode, os.O_RDONLY if mode in ("r", "r+") else os.O_WRONLY)


def _opens_parquet(_: object, source: object = None, *others: object, **options: object) -> None:
    for each in source if isinstance(source, list) else [source]:
        if isinstance(each, str | Path):
            for path in (each, *Path(each).rglob("*")):  # a data set may be a folder
                sys.audit(_LOOK, path)


def _looks_for(path: Any, **_: object) -> None:
    if not os.path.lexists(path):  # a file that is there counts only if it is opened
        sys.audit(_LOOK, path)


@cache
def _announce_silent_reads() -> None:
    """Python raises no audit event when C code opens a file, nor when a file is looked for."""
    import h5py
    from pyarrow import parquet

    def announce(owner: object, name: str, announcer: Callable[..., None]) -> None:
        plain = getattr(owner, name)

        @wraps(plain)
        def announced(*arguments: Any, **options: Any) -> Any:
            with suppress(TypeError):  # bad arguments, which the call itself will name
                announcer(*arguments, **options)
            return plain(*arguments, **options)

        setattr(owner, name, announced)

    announce(h5py.File, "__init__", _opens_hdf5)
    for reader in (parquet.ParquetDataset, parquet.ParquetFile):
        announce(reader, "__init__", _opens_parquet)
    for owner, name in ((Path, "exists"), (Path, "is_file"), (os.path, "exists"), (os.path, "isfile")):
        announce(owner, name, _looks_for)


class _Watcher:
    """One for a process, since an audit hook cannot be removed."""

    def __init__(self) -> None:
        self._own_packages = set(sys.modules)
        self._packages: Reads = {}  # as first seen, since that is what stays imported
        self._origins: list[str] = []
        self.begin_study()
        sys.addaudithook(self._hear)

    def begin_study(self, *, any_package: bool = False) -> None:
        """A worker's first packages are samplerbench's. In a user's process, `any_package` may be theirs."""
        if any_package:
            self._own_packages = set()
        self._files: dict[str, Reads] = {}  # by origin, since code may keep what it read for a later cell
        self._written: set[str] = set()
        self._folder = Path.cwd()

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._origins or event not in _EVENTS or isinstance(arguments[0], int | None):
            return
        origins, self._origins = self._origins, []  # hashing opens files too
        try:
            with suppress(TypeError, ValueError, OSError):  # no path, which the call itself will say
                self._note(event, arguments, origins)
        finally:
            self._origins = origins

    def _note(self, event: str, arguments: tuple[Any, ...], origins: list[str]) -> None:
        given = os.fsdecode(arguments[_CREATIONS.get(event, 0)])
        path = os.path.abspath(given)  # noqa: PTH100 (a link may be pointed elsewhere)
        if event in _CREATIONS:
            if not os.path.lexists(path):  # `exist_ok` makes nothing
                self._written.add(path)
            return
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            if arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT):
                self._written.add(path)
                return
        elif event in ("os.listdir", "os.scandir", _LOOK) and _is_lookup():
            return
        if path.endswith(".pyc"):
            path = given = importlib.util.source_from_cache(path)
        # A relative path stays so, since in a copy of the user's project it leads to another file.
        source = path if Path(given).is_absolute() or Path.cwd() != self._folder else f".{os.sep}{given}"
        unseen = [origin for origin in origins if source not in self._files.setdefault(origin, {})]
        covered = (*_SYSTEM_FOLDERS, *own_folders(), *installed_folders())
        if unseen and not f"{path}{os.sep}".startswith(covered) and not path.endswith(_CACHE_SUFFIXES):
            digest = path_digest(Path(path))
            for origin in unseen:
                self._files[origin][source] = digest

    @contextmanager
    def watching(self, origins: Iterable[str]) -> Iterator[None]:
        """What is read in this block counts for all later work of code from these origins."""
        if named := list(filter(None, origins)):
            _announce_silent_reads()
        self._origins = named
        try:
            yield
        finally:
            was_users, self._origins = bool(self._origins), []
            if was_users:
                with setting_up():
                    self._note_packages()

    @contextmanager
    def ignoring(self) -> Iterator[None]:
        """For temporary files of our own."""
        origins, self._origins = self._origins, []
        try:
            yield
        finally:
            self._origins = origins

    def _note_packages(self) -> None:
        imported = {name for name in list(sys.modules) if "." not in name}
        for name in imported - self._own_packages - self._packages.keys() - sys.stdlib_module_names:
            if is_installed(name):
                self._packages[name] = package_digest(name)

    def reads_of(self, origins: Iterable[str]) -> Reads:
        """Without the files that the code itself writes, such as a log or a cache."""
        found: Reads = {}
        for origin in filter(None, origins):
            found |= self._packages | self._files.get(origin, {})
        return {
            source: digest
            for source, digest in found.items()
            if os.path.normpath(self._folder / source) not in self._written
        }

    @property
    def is_outdated(self) -> bool:
        """Whether a package has changed since this process imported it."""
        return any(package_digest(name) != digest for name, digest in self._packages.items())


watcher = cache(_Watcher)
