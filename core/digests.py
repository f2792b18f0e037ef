"""Short hashes of bytes and of source code, by which stored results and caches are keyed."""

import hashlib
import importlib.util
from collections.abc import Iterable
from functools import cache
from pathlib import Path

# All of samplerbench's folders but `reports` and `interface`, which only present numbers.
OWN_PACKAGES = tuple(
    f"samplerbench.{name}"
    for name in (
        *("core", "formats", "tracing", "runtime", "engine", "targets", "algorithms", "metrics"),
        *("laws", "couplings", "conformance", "studies", "claims"),
    )
)
_SOURCE_SUFFIXES = (".py", ".json")  # reference values are kept as JSON


def digest_of(parts: Iterable[bytes]) -> str:
    """16 hexadecimal digits."""
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def files_digest(files: Iterable[Path]) -> str:
    return digest_of(file.read_bytes() for file in files)


def source_files(module: str) -> list[Path]:
    """The file of a module, or the source files of a package and its subpackages. It need not be imported."""
    spec = importlib.util.find_spec(module)
    if spec is None:
        raise ModuleNotFoundError(module)
    if spec.submodule_search_locations is None:
        return [Path(str(spec.origin))]
    found = (file for folder in spec.submodule_search_locations for file in sorted(Path(folder).rglob("*")))
    return [file for file in found if file.suffix in _SOURCE_SUFFIXES and file.is_file()]


def source_digest(*modules: str) -> str:
    """Changes with any source file of these modules or packages."""
    return files_digest(file for module in modules for file in source_files(module))


@cache
def own_source_digest() -> str:
    """Changes with any source of samplerbench that may make a number. It is fixed at its first call."""
    return source_digest(*OWN_PACKAGES)
