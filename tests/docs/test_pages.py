import re
import runpy
from pathlib import Path

import pytest

import samplerbench as sb

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for link, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        linked = page.parent / link if link else page
        assert linked.exists(), link
        assert not anchor or anchor in anchors(linked), f"{link}#{anchor}"


def test_the_manual_and_the_examples_use_only_public_names():
    for path in [PAGES[0], *PAGES[2:], *(ROOT / "examples").rglob("*.py")]:
        text = path.read_text(encoding="utf-8").replace("entry-points.samplerbench", "")
        names = re.findall(r"\b(?:samplerbench|sb)\.(\w+)", text)
        for imported in re.findall(r"from samplerbench import (.*)", text):
            names += re.findall(r"\w+", imported)
        assert set(names) <= {*sb.__all__, "__version__"}, path


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"({page.relative_to(ROOT).as_posix()}" not in readme] == []


def test_the_reference_is_that_of_the_registries(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/reference")
    for path, content in runpy.run_path(str(ROOT / "docs/reference/generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == content, "Run python docs/reference/generate.py"


def test_the_ci_script_calls_the_readmes_test_command():
    assert (ROOT / ".ci" / "run").read_text().splitlines()[-1] in (ROOT / "README.md").read_text(
        encoding="utf-8"
    )


def test_the_example_study_tunes_heun_to_a_longer_step_than_ula(tmp_path):
    frame = sb.run(ROOT / "examples" / "study.toml", tmp_path).query("checkpoint == 200 and metric == 'w2'")
    assert (frame.groupby("algorithm")["value"].mean() < 0.1).all()
    steps = {spec.partition(":")[0]: getattr(sb.algorithm(spec), "step", None) for spec in frame["settings"]}
    assert steps["heun"] > 1.5 * steps["ula"]  # second order against first
