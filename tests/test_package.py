import ast
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import samplerbench as sb

ROOT = Path(__file__).parents[1]
ROWS = [
    ["basics"],
    ["formats", "tracing"],
    ["runtime"],
    ["core"],
    ["engine"],
    ["targets", "algorithms", "metrics"],
    ["laws", "conformance"],
    ["couplings"],
    ["studies"],
    ["claims"],
    ["reports"],
    ["interface"],
]
ROW_OF = {layer: row for row, layers in enumerate(ROWS) for layer in layers}
FOLDERS = [layer for layer in ROW_OF if layer != "basics"]
UNNAMED = {"interface", "__init__"}  # in the name of a module
# Of core/, the modules that know nothing of sampling.
BASICS = {"arrays", "digests", "errors", "extras", "files", "resources", "series", "set_up"}
PATHS_OF_0_2_0 = [
    "claims.quantity:Quantity",
    "claims.reading:Reading",
    "core.mirror:MirrorMap",
    "core.target:NormalLaw",
    "laws.birth_death:birth_death_law",
    "laws.chain_law:chain_law",
    "laws.diffusion_law:diffusion_law",
    "laws.diffusion_law:spectral_gap",
    "laws.discrete_noise:sde_bias",
    "metrics.diagnostics.ess:bulk_ess",
    "metrics.diagnostics.ess:mean_ess",
    "metrics.diagnostics.ess:tail_ess",
    "metrics.diagnostics.r_hat:r_hat",
    "metrics.scoring:differs",
    "metrics.transport.bures:bures_wasserstein",
    "metrics.transport.sliced:sliced_wasserstein",
    "reports.style:house_style",
    "studies.conformance.targets:check_target",
]


def shipped(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts]


def layer_of(folder, module="", *_):
    if folder == "core" and module in BASICS:
        return "basics"
    return folder if folder in FOLDERS else "interface"


def imported_names(path):
    """Late imports and those for types too, each as its path below the package."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, *rest in ((prefix + alias.name).split(".") for alias in node.names):
                if package == "samplerbench":
                    yield tuple(rest)


def imported_layers(path):
    return (layer_of(*name or ["interface"]) for name in imported_names(path))


def test_no_module_imports_itself_through_others():
    modules = {
        tuple(part for part in path.relative_to(ROOT).with_suffix("").parts if part not in UNNAMED): path
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*.py")
    }
    imports = {
        module: {name if name in modules else name[:-1] for name in imported_names(path)}
        for module, path in modules.items()
    }
    assert ("core", "facts") in imports["core", "target"]
    TopologicalSorter(imports).prepare()  # which raises, and names the circle


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_rows_above_it(folder):
    for path in (ROOT / folder).rglob("*.py"):
        own = layer_of(folder, path.stem)
        assert all(other == own or ROW_OF[other] < ROW_OF[own] for other in imported_layers(path)), path


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = sum(project["optional-dependencies"].values(), project["dependencies"])
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    imported = set()
    for path in (path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    libraries = {
        {"ot": "pot"}.get(name, name.replace("_", "-")) for name in imported - sys.stdlib_module_names
    }
    assert libraries - declared == {"samplerbench"}


def test_every_public_name_loads_and_none_is_a_module():
    assert all(callable(getattr(sb, name)) for name in sb.__all__)
    # Importing a submodule binds its name in the package, and would replace a function of that name.
    assert not set(sb.__all__) & {*FOLDERS, *(path.stem for path in (ROOT / "interface").iterdir())}


def test_importing_the_package_loads_no_library():
    call(sys.executable, "-c", "import sys, samplerbench; assert 'numpy' not in sys.modules")


@pytest.mark.parametrize("path", PATHS_OF_0_2_0)
def test_an_import_path_that_the_manual_of_0_2_0_showed_gives_the_public_name(path):
    assert pkgutil.resolve_name(f"samplerbench.{path}") is getattr(sb, path.partition(":")[2])


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, so that no stale build folder can supply a file."""
    source = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
    return next((source / "dist").glob("*.whl"))


def test_the_wheel_holds_every_module_and_data_file_and_nothing_else(wheel):
    expected = {
        f"samplerbench/{path.relative_to(ROOT).as_posix().removeprefix('interface/')}"
        for folder in FOLDERS
        for path in shipped(folder)
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == expected


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_quick_runs_from_an_installation_that_cannot_be_written_to(source, wheel, tmp_path):
    installed = tmp_path / "installed"
    requirement = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    call(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-compile",
        "--target",
        installed,
        requirement,
    )
    # Permissions do not stop root, but a file in the place of each cache folder does.
    for package in list(installed.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    environment = os.environ | {"PYTHONPATH": str(installed), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    code = (
        "import samplerbench.core as core, samplerbench.cli.app as app; "
        f"assert core.__file__.startswith({str(installed)!r}); raise SystemExit(app.main(['run']))"
    )
    call(sys.executable, "-c", code, cwd=tmp_path, env=environment)
    assert set(sb.load(tmp_path / "results")["status"]) == {"ok"}
    assert not list(installed.rglob("*.nbi"))
