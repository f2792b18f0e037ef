import re
from pathlib import Path

import pytest

import samplerbench as sb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/studies.md", "docs/extending.md"])
def test_the_python_on_a_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    exec("\n".join(blocks), {"__name__": __name__})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_ci_script_calls_the_readmes_test_command():
    assert (ROOT / ".ci" / "run").read_text().splitlines()[-1] in (ROOT / "README.md").read_text(
        encoding="utf-8"
    )


def test_the_example_study_shows_heun_ahead_of_ula(tmp_path):
    final = sb.run(ROOT / "examples" / "study.toml", tmp_path).query("checkpoint == 200 and metric == 'w2'")
    by_algorithm = final.groupby("algorithm")
    assert by_algorithm["high"].mean()["heun:step=0.3"] < by_algorithm["low"].mean()["ula:step=0.3"]
