"""Loads a user's samplers, targets and metrics from a Python file."""

import hashlib
import sys
import traceback
import types
from collections.abc import Iterable, Iterator
from pathlib import Path

from samplerbench.core import registry
from samplerbench.core.algorithm import Algorithm
from samplerbench.core.component import DEFINED, Component
from samplerbench.core.errors import Error
from samplerbench.core.files import paths_from
from samplerbench.core.installed import forget_since
from samplerbench.core.metric import Metric
from samplerbench.core.models.refused import RefusedModel, deferring_refusals
from samplerbench.core.specs import normal_name
from samplerbench.core.target import FunctionTarget, Target

_KINDS: dict[str, type[Component]] = {kind.role: kind for kind in (Algorithm, Target, Metric)}
_NEIGHBOURS: set[str] = set()  # modules that plug-ins have imported from their own folders


def modules_beside(plugin: Path) -> dict[str, Path]:
    """The imported modules that come from a plug-in's folder, with their files."""
    folder, found = plugin.resolve().parent, {}
    for name, module in list(sys.modules.items()):
        file, top = Path(getattr(module, "__dict__", {}).get("__file__") or ""), name.partition(".")[0]
        if file == folder / f"{top}.py" or file.is_relative_to(folder / top):
            found[name] = file
    return found


def _module_name(path: Path) -> str:
    return f"plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"


def _execute(path: Path) -> types.ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise Error(f"Cannot read the plug-in {path}: {error.strerror}. Check the path.") from None
    module = types.ModuleType(_module_name(path))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    while _NEIGHBOURS:  # they may have been edited since, or be namesakes from another folder
        sys.modules.pop(_NEIGHBOURS.pop(), None)
    imported = {name.partition(".")[0] for name in sys.modules}
    sys.path.insert(0, str(path.parent))  # as for a script, the files beside it can be imported
    try:
        # Not imported, since Python's bytecode cache misses an edit made within the same second.
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        where = f" at line {lines[-1]}" if lines else ""
        raise Error(f"The plug-in {path} failed{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
        _NEIGHBOURS.update(name for name in modules_beside(path) if name.partition(".")[0] not in imported)
    return module


def _define_refused(name: str, model: RefusedModel, module: types.ModuleType) -> None:
    """A target that raises when a spec names it, so that a study skips only its cells."""
    members = {"name": name, "__doc__": model.reason, "check": lambda _: model.refuse()}
    type(name, (Target,), members | {"__module__": module.__name__})


def load_plugin(path: str | Path) -> list[type[Component] | Component]:
    """Run a plug-in file and return what it defines. An unnamed target takes its variable's name."""
    before = dict(DEFINED)
    try:
        with paths_from(Path(path).resolve().parent), deferring_refusals():
            module = _execute(Path(path).resolve())
        for variable, value in vars(module).items():
            if isinstance(value, FunctionTarget) and value.name == Component.name:
                value.register(normal_name(variable))
            elif isinstance(value, RefusedModel):
                _define_refused(normal_name(variable), value, module)
        added = {key: entry for key, entry in DEFINED.items() if not key[2] and before.get(key) is not entry}
        for role, name, _ in added:
            if name in registry.built_in(_KINDS[role]):
                raise Error(f"The plug-in {path} defines the {role} {name!r}, which is built in. Rename it.")
    except Error:
        forget_since(before)
        raise
    return list(added.values())


def unnamed_classes(path: Path) -> list[type[Component]]:
    """The subclasses in a loaded plug-in that set no `name`, and that no other there builds on."""
    module = sys.modules[_module_name(path.resolve())]
    own = [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Component) and value.__module__ == module.__name__
    ]
    return [cls for cls in dict.fromkeys(own) if "name" not in vars(cls) and not cls.__subclasses__()]


def _is_imported(entry: type[Component] | Component) -> bool:
    """Whether the plug-in that was run last took this from a module beside it."""
    held = (value for name in _NEIGHBOURS for value in vars(sys.modules[name]).values())
    return any(value is entry for value in held)


def load_plugins(paths: Iterable[Path]) -> Iterator[tuple[Path, list[type[Component] | Component]]]:
    """Run each of these files in turn, and give it with what it defines. No two may define one name."""
    origins: dict[tuple[str, str], Path] = {}
    for path in dict.fromkeys(path.resolve() for path in paths):
        for entry in (defined := load_plugin(path)):
            if _is_imported(entry):
                continue  # plug-ins may share a module
            if (first := origins.setdefault((entry.role, entry.name), path)) != path:
                raise Error(f"{first} and {path} both define the {entry.role} {entry.name!r}. Rename one.")
        yield path, defined
