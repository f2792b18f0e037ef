"""The page in headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest

from samplerbench.reports.report import Report
from samplerbench.reports.sources import read_folders

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
IS_REQUIRED = bool(os.environ.get("CI") or os.environ.get("SAMPLERBENCH_REQUIRE_BROWSER"))
pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not CHROMIUM and not IS_REQUIRED, reason="needs Chromium on PATH"),
]

HOSTILE = "</td><script>throw 1</script><img src=x>"


@pytest.fixture(scope="module")
def visit(folder, rows, tmp_path_factory):
    from playwright.sync_api import sync_playwright

    assert CHROMIUM, "Chromium is not on PATH."
    errors = {"ten": 10.0, "tiny": 2e-5, "nine": 9.0, HOSTILE: 100.0}
    methods = [rows(name, error, floor=1e-9) for name, error in errors.items()]
    study = folder(*methods, rows("lost", float("nan"), status="skipped"))
    verdicts = read_folders([Path(__file__).parents[1] / "claims" / "format-1"])
    path = Report([study, *verdicts]).write(tmp_path_factory.mktemp("page"))
    with sync_playwright() as playwright:
        page, complaints, requests = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        yield page, complaints, [url for url in requests if url != path.as_uri()]


def test_it_loads_without_errors_or_requests(visit):
    page, complaints, requests = visit
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == []
    assert page.evaluate("document.images.length > 3 && [...document.images].every(i => i.naturalWidth > 0)")
    anchors = page.locator('a[href^="#"]')
    assert anchors.evaluate_all("links => links.every(a => document.getElementById(a.hash.slice(1)))")


def test_tables_sort_by_value_and_filter(visit):
    page, complaints, _ = visit
    table = page.locator("#table_t_by-evaluations")
    names = table.locator("tbody tr:visible td:nth-child(2)")
    table.get_by_role("button", name="w2").nth(1).click()
    assert names.all_inner_texts() == ["tiny", "nine", "ten", HOSTILE, "lost"]
    table.get_by_role("button", name="w2").nth(1).press("Enter")
    assert names.all_inner_texts() == [HOSTILE, "ten", "nine", "tiny", "lost"]
    table.get_by_role("button", name="algorithm").click()
    assert names.all_inner_texts() == [HOSTILE, "lost", "nine", "ten", "tiny"]
    table.get_by_role("searchbox").fill("IN")
    assert names.all_inner_texts() == ["nine", "tiny"]
    table.get_by_role("searchbox").fill("")
    assert names.count() == 5
    assert complaints == []


@pytest.mark.parametrize("width", [375, 1280])
def test_nothing_runs_off_the_screen(visit, width):
    page = visit[0]
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
