from pathlib import Path

import pytest

from benchmarks.findings.catalogue import page
from samplerbench.claims import catalogue
from samplerbench.verification import verify_all

ROOT = Path(__file__).parents[2]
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
    assert "No claim is violated" in text
    assert "| exponent in accuracy | −2 | −1 | holds, loose |" in text
    assert "on some target: `ula-w2`." in text
    # 1.65√h over (1 − h/2)^(−1/2) − 1
    assert "| `ula-w2-bound` | 0.1 | 20.1 |" in text
    assert "20.1 to 209 times its bias" in text


def test_other_verdicts_give_other_conclusions(results):
    faster = page(with_last_changed(results, measured=-0.5, low=-0.51, high=-0.49, verdict="holds"))
    assert GAP not in faster
    assert "differ by 0.51 at most" in faster
    broken = page(with_last_changed(results, verdict="violated", note="It never gets there."))
    assert GAP not in broken
    assert "**Violated:** `underdamped-w2`" in broken
    assert "It never gets there." in broken


def test_the_published_page_has_every_claim():
    text = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")
    stale = [name for name in catalogue.summaries() if f"| [`{name}`]" not in text]
    assert stale == [], "run python -m benchmarks.findings FOLDER"
