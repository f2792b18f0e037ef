"""`nox` runs the lint, the type check and the quick tests. The other sessions are asked for by name."""

import os
import subprocess
import tempfile
from pathlib import Path

import nox

ROOT = Path(__file__).parent.resolve()

nox.options.default_venv_backend = "uv|venv"
nox.options.reuse_venv = "yes"

# uv compiles no bytecode. Python must keep what it compiles, or each of the tests' processes does it again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

EXTRAS = "[arviz,dask,emcee,jax]"
NEWEST_PYTHON = "3.14"  # for which every dependency has wheels


def project() -> dict:
    """Read on demand, since `compare` must run on a commit that broke it."""
    return nox.project.load_toml(ROOT / "pyproject.toml")


def install(session: nox.Session, *groups: str, extras: str = "") -> None:
    tools = nox.project.dependency_groups(project(), *groups) if groups else ()
    session.install("-c", "constraints.txt", "-e", f".{extras}", *tools)


def pytest(session: nox.Session, marks: str) -> None:
    """On all cores. Idle BLAS and OpenMP threads sleep, or they would spin on another worker's core."""
    options = ["-n", "auto", "--dist", "worksteal", "--durations", "15", "-m", marks, *session.posargs]
    session.run("pytest", *options, env={"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"})


def install_asv(session: nox.Session) -> None:
    install(session, "benchmark")
    session.run("asv", "machine", "--yes", silent=True)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, on all code."""
    session.install("-c", "constraints.txt", *nox.project.dependency_groups(project(), "lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def types(session: nox.Session) -> None:
    """mypy --strict, on the source."""
    if session.venv_backend != "none":
        install(session, "types")
    # mypy cannot follow package-dir, so the folders are linked into the shape that they are installed in.
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "samplerbench")
        package.mkdir()
        for name, source in project()["tool"]["setuptools"]["package-dir"].items():
            linked = (ROOT / source).iterdir() if name == package.name else [ROOT / source]
            for path in linked:
                (package / path.name).symlink_to(path)
        with session.chdir(folder):
            options = [
                "--config-file",
                str(ROOT / "pyproject.toml"),
                "--cache-dir",
                str(ROOT / ".mypy_cache"),
            ]
            session.run("mypy", "--strict", *options, "-p", package.name)


@nox.session
def tests(session: nox.Session) -> None:
    """The quick tests, among which each asv benchmark runs once."""
    install(session, "test", "benchmark", extras="[dask]")
    pytest(session, "not slow and not extras")


@nox.session
def extras(session: nox.Session) -> None:
    """The quick tests that need other libraries. JAX would slow every process that imports POT."""
    install(session, "test", "benchmark", extras=EXTRAS)
    pytest(session, "extras and not slow")


@nox.session(default=False, python=NEWEST_PYTHON, reuse_venv=False)
def newest(session: nox.Session) -> None:
    """The extras on the newest versions that pyproject.toml allows, beside PyMC 6 and ArviZ 1."""
    tools = nox.project.dependency_groups(project(), "test", "benchmark")
    # ArviZ 1 leaves the choice of a netCDF library to its user.
    session.install("--upgrade", "-e", f".{EXTRAS}", "arviz>=1", "h5netcdf", "pymc>=6", *tools)
    session.run("python", "-m", "pip", "list")
    pytest(session, "extras and not slow")
    session.run("pytest", "-m", "extras and slow", "tests/algorithms/test_libraries.py")  # every adapter


@nox.session(default=False)
def models(session: nox.Session) -> None:
    """Targets from PyMC and Stan. Stan needs BridgeStan's source at $BRIDGESTAN, make and a C++ compiler."""
    if "BRIDGESTAN" not in os.environ:  # or Stan's tests would be skipped, and the session would pass
        session.error("Set BRIDGESTAN to BridgeStan's source. docs/models.md says how to get it.")
    matching = str(Path(os.environ["BRIDGESTAN"], "python"))  # another version cannot load what it compiles
    session.install("-e", ".[jax,pymc,stan]", matching, *nox.project.dependency_groups(project(), "test"))
    session.run(
        "pytest",
        "-m",
        "models",
        "tests/core/test_models.py",
        "tests/docs/test_docstrings.py",
        *session.posargs,
    )


@nox.session(default=False)
def slow(session: nox.Session) -> None:
    """Long statistical checks, and installations from a wheel and from git."""
    install(session, "test", "benchmark", "pepit", extras=EXTRAS)
    session.run("pytest", "-m", "slow", *session.posargs)


@nox.session(default=False)
def asv(session: nox.Session) -> None:
    """Run the asv suite on HEAD, and store the results. Arguments after `--` go to asv instead."""
    install_asv(session)
    session.run("asv", *(session.posargs or ["run", "--show-stderr", "HEAD^!"]))


@nox.session(default=False)
def compare(session: nox.Session) -> None:
    """Compare two commits on the asv suite: `nox -s compare -- OLD NEW`."""
    # nox would turn every failure into status 1, which is that of a regression.
    try:
        session.install("-c", "constraints.txt", "asv")  # and not the project, which may be broken
    except nox.command.CommandFailed:
        raise SystemExit(2) from None
    command = [Path(session.bin, "python"), "-m", "benchmarks.commits", *session.posargs]
    if status := subprocess.call(command):
        raise SystemExit(status)


@nox.session(default=False)
def publish(session: nox.Session) -> None:
    """Make asv's site in .asv/html from the stored results."""
    install_asv(session)
    session.run("asv", "publish", *session.posargs)


@nox.session(default=False)
def proof(session: nox.Session) -> None:
    """Check that `compare` tells planted faults: `nox -s proof -- faults`, or `-- timing`."""
    install(session, "benchmark")
    session.run("python", "-m", "benchmarks.commits.proof", *session.posargs)


@nox.session(default=False)
def peers(session: nox.Session) -> None:
    """Our speed beside BlackJAX's and plain NumPy's."""
    install(session, extras="[jax]")
    session.run("python", "-m", "benchmarks.peers", *session.posargs)
