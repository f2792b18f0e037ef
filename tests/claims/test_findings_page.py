import runpy
from pathlib import Path

import pytest

from samplerbench.claims import catalogue
from samplerbench.verification import verify_all

ROOT = Path(__file__).parents[2]
page = runpy.run_path(str(ROOT / "benchmarks" / "findings.py"))["page"]
GAP = "a gap between two bounds"


@pytest.fixture(scope="module")
def results():
    return verify_all(["ula-w2", "ula-w2-bound", "underdamped-w2"], None, None, "gaussian", seed=0)


def with_last_changed(results, **changes):
    findings = [*results[-1].findings[:-1], results[-1].findings[-1].model_copy(update=changes)]
    return [*results[:-1], results[-1].model_copy(update={"findings": findings})]


def test_the_page_draws_its_conclusions_from_the_verdicts(results):
    text = page(results)
    assert GAP in text
    assert "None is violated" in text
    loose = text.partition("## Where the bounds are loose")[2].partition("## Each claim")[0]
    assert "| `ula-w2` | exponent in accuracy | −2 | −1 |" in loose
    assert "underdamped-w2" not in loose
    # 1.65√h over (1 − h/2)^(−1/2) − 1
    assert "| 0.1; 0.01; 0.001 | 20.1; 65.8; 209 |" in loose


def test_other_verdicts_give_other_conclusions(results):
    faster = page(with_last_changed(results, measured=-0.5, low=-0.51, high=-0.49, verdict="holds"))
    assert GAP not in faster
    assert "may differ,** by up to 0.51" in faster
    broken = page(with_last_changed(results, verdict="violated", note="It never gets there."))
    assert GAP not in broken
    assert "**Violated:** `underdamped-w2`" in broken
    assert "It never gets there." in broken


def test_the_published_page_has_every_claim_as_it_now_reads():
    text = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")
    stale = [name for name, says in catalogue.summaries().items() if f"`{name}`\n\n{says}" not in text]
    assert stale == [], "run benchmarks/findings.py"
