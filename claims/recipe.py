"""Collects what `verify` was given, so that stored verdicts can be measured again."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from samplerbench.claims.claim_file import Source, claim_file_of, plugins_of
from samplerbench.claims.results import Recipe


def _imported_beside(module: Path, folder: Path) -> Iterator[Path]:
    """The files in a plug-in's folder that this module imports."""
    for node in ast.walk(ast.parse(module.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                [each.name for each in node.names] if isinstance(node, ast.Import) else [node.module or ""]
            )
            for top in {name.partition(".")[0] for name in names} - {"", "samplerbench"}:
                yield from folder.glob(f"{top}.py")
                yield from sorted(folder.glob(f"{top}/**/*.py"))


def _with_imports(plugin: Path) -> list[Path]:
    found = [plugin]
    for module in found:  # which grows
        with suppress(SyntaxError):  # in a file of a package that is never imported
            found += [file for file in _imported_beside(module, plugin.parent) if file not in found]
    return found


def _relative_names(files: Sequence[Path]) -> dict[Path, str]:
    """From the working folder if it holds them all, since that is where the paths in specs start."""
    folders = [Path.cwd().resolve(), *(folder for file in files[:1] for folder in file.parents)]
    root = next((each for each in folders if all(file.is_relative_to(each) for file in files)), Path())
    return {file: Path(*file.parts[len(root.parts) :]).as_posix() for file in files}


def _plain(value: object) -> Any:
    """With each sampler, target or metric that was given as an object replaced by its spec."""

    def spec(item: Any) -> str:
        return str(getattr(item, "name", item) if isinstance(item, type) else getattr(item, "spec", item))

    return to_jsonable_python(value, fallback=spec)


def recipe_of(
    sources: Sequence[Source],
    seed: int,
    budget: float = 1.0,
    plugins: Sequence[Path] = (),
    algorithm: object = None,
    target: object = None,
) -> Recipe:
    """Call it once the claims have been read, and before a long run in which their files may be edited."""
    claim_files = [claim_file_of(source) for source in sources]
    own_files = [file for file in claim_files if file and not file.is_relative_to(Path(__file__).parent)]
    modules = [*plugins, *(plugin for file in own_files for plugin in plugins_of(file))]
    names = _relative_names(
        [
            *(file.resolve() for file in own_files),
            *(file for module in modules for file in _with_imports(module.resolve())),
        ]
    )
    claims = [
        names[file.resolve()]
        if file and file in own_files
        else _plain(dict(source) if isinstance(source, Mapping) else source)
        for source, file in zip(sources, claim_files, strict=True)
    ]
    targets = _plain([] if target is None else target)
    return Recipe(
        claims=claims,
        plugins=[names[plugin.resolve()] for plugin in plugins],
        algorithm=_plain(algorithm),
        targets=targets if isinstance(targets, list) else [targets],
        seed=seed,
        budget=budget,
        files={name: decode_source(file.read_bytes()) for file, name in names.items()},
    )
