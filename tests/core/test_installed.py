"""Plug-ins that come from installed packages."""

import json
import sys

import pytest

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.core import installed
from samplerbench.studies.plan import make_plan

SAMPLER = "import samplerbench as sb\n@sb.sampler\ndef {}(x, target, noise, step=0.5): return x * {}\n"
BOWL = "my_bowl = sb.Target.from_functions(2, lambda x: (x**2).sum(1))\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package out as pip does, and forgets it as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    packages = set()

    def restart():
        installed.entry_points.cache_clear()
        installed.load.cache_clear()
        for package in packages:
            sys.modules.pop(package, None)

    def add(package, source, point=None, version="1.0"):
        packages.add(package)
        (record := tmp_path / f"{package}-1.0.dist-info").mkdir(exist_ok=True)
        (record / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        (record / "entry_points.txt").write_text(f"[samplerbench]\n{point or f'{package} = {package}'}\n")
        (tmp_path / f"{package}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)  # clears the import caches
        restart()

    yield add
    restart()


def shrunk(spec):
    return sb.sample(spec, "gaussian", chains=1, steps=1, start=1).positions.item()


def test_a_package_is_loaded_only_for_a_name_that_is_not_built_in(install):
    install("acme", SAMPLER.format("halve", 0.5) + BOWL)
    sb.algorithm("mala")
    assert "acme" not in sys.modules
    assert shrunk("halve") == 0.5
    assert sb.target("my-bowl").dim == 2


def test_a_broken_package_is_named_and_stops_nothing_else(install, capsys):
    install("broken", "import not_a_module")
    install("acme", SAMPLER.format("halve", 0.5) + "print('hello')", "halve = acme:halve")
    assert main(["list", "algorithms", "--json"]) == 0
    printed = capsys.readouterr()
    assert "halve" in [record["name"] for record in json.loads(printed.out)]
    assert "broken 1.0 failed to load: ModuleNotFoundError" in printed.err
    assert shrunk("halve") == 0.5
    with pytest.raises(sb.Error, match=r"Unknown algorithm 'theirs'.*broken 1\.0.*not_a_module"):
        sb.algorithm("theirs")


def test_namesakes(install):
    install("first", SAMPLER.format("halve", 0.5))
    install("second", SAMPLER.format("halve", 0.25))
    with pytest.raises(sb.Error, match=r"(first|second) 1\.0 and .* both define the algorithm 'halve'"):
        sb.algorithm("halve")
    exec(SAMPLER.format("halve", 0.125), {"__name__": "mine"})
    install("third", SAMPLER.format("halve", 0.75) + BOWL)
    sb.target("my-bowl")  # loading packages leaves the user's own definition in place
    assert shrunk("halve") == 0.125


def test_shadowing_a_built_in_name_is_named(install, capsys):
    install("acme", SAMPLER.format("ula", 0), "ula = acme:ula")
    with pytest.warns(UserWarning, match=r"acme 1\.0 defines the algorithm 'ula', which is built in"):
        assert sb.algorithm("ula").promise == "bias-vanishes"
    main(["list", "algorithms"])
    assert "which is built in" in capsys.readouterr().err
    exec(SAMPLER.format("mala", 0), {"__name__": "mine"})
    with pytest.warns(UserWarning, match="Your code defines the algorithm 'mala'"):
        assert sb.algorithm("mala").promise == "keeps-target"


def test_cells_are_keyed_by_the_packages_source_and_version(install):
    def keys(factor, version):
        install("acme", SAMPLER.format("halve", factor), version=version)
        study = {"algorithms": ["halve", "ula"], "targets": ["gaussian"], "repeats": 1}
        return [cell.key for cell in make_plan(study).cells]

    first, again, edited, upgraded = keys(0.5, "1"), keys(0.5, "1"), keys(0.6, "1"), keys(0.5, "2")
    assert first == again
    assert len({first[0], edited[0], upgraded[0]}) == 3
    assert first[1] == edited[1] == upgraded[1]
