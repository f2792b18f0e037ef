import tomllib
from pathlib import Path

from samplerbench.core.digests import OWN_PACKAGES, source_digest


def test_all_folders_but_those_that_present_numbers_are_part_of_the_own_digest():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    installed = set(project["tool"]["setuptools"]["package-dir"])
    assert installed - set(OWN_PACKAGES) == {"samplerbench", "samplerbench.reports"}


def test_a_digest_follows_code_and_reference_values_but_no_cache(tmp_path, monkeypatch):
    (tmp_path / "hashed" / "inner").mkdir(parents=True)
    (tmp_path / "hashed" / "__init__.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    digests = [source_digest("hashed")]
    for name in ("inner/step.py", "values.json", "inner/step.pyc"):
        (tmp_path / "hashed" / name).write_text("1")
        digests.append(source_digest("hashed"))
    assert len(set(digests[:3])) == 3
    assert digests[3] == digests[2]
