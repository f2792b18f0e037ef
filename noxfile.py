"""`nox` runs the lint, the type check and the tests. The other sessions are asked for by name."""

import tempfile
from pathlib import Path

import nox

PROJECT = nox.project.load_toml("pyproject.toml")
ROOT = Path(__file__).parent.resolve()

nox.options.default_venv_backend = "venv"
nox.options.reuse_venv = "yes"


def install(session: nox.Session, *groups: str, extras: str = "") -> None:
    tools = nox.project.dependency_groups(PROJECT, *groups) if groups else ()
    session.install("-c", "constraints.txt", "-e", f".{extras}", *tools)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, on all code."""
    session.install("-c", "constraints.txt", *nox.project.dependency_groups(PROJECT, "lint"))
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
        for name, source in PROJECT["tool"]["setuptools"]["package-dir"].items():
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
    """The quick tests."""
    install(session, "test")
    session.run("pytest", "-n", "auto", "--dist", "loadfile", *session.posargs)


@nox.session(default=False)
def slow(session: nox.Session) -> None:
    """Long statistical checks, and installations from a wheel and from git."""
    install(session, "test", extras="[jax]")
    session.run("pytest", "-m", "slow", *session.posargs)


@nox.session(default=False)
def asv(session: nox.Session) -> None:
    """Each asv benchmark once, on the working tree. Arguments after `--` go to asv instead."""
    install(session, "benchmark")
    session.run("asv", "machine", "--yes", silent=True)
    session.run("asv", *(session.posargs or ["run", "--python=same", "--quick", "--show-stderr"]))


@nox.session(default=False)
def peers(session: nox.Session) -> None:
    """Our speed beside BlackJAX's and plain NumPy's."""
    install(session, extras="[jax]")
    session.run("python", "-m", "benchmarks.peers", *session.posargs)
