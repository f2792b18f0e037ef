"""The page in headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest

from samplerbench.reports.report import Report
from samplerbench.reports.sources import read_folders
from samplerbench.studies.tuning.record import Searched, Tuning, TuningTrial

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
IS_REQUIRED = bool(os.environ.get("CI") or os.environ.get("SAMPLERBENCH_REQUIRE_BROWSER"))
pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not CHROMIUM and not IS_REQUIRED, reason="needs Chromium on PATH"),
]

HOSTILE = "</td><script>throw 1</script><img src=x>"
FLOORS = {"ten": (0.2, 0.5), "tiny": (0.03, 0.01), "nine": (0.9, 0.01)}  # each score, and its floor


def tuning(name, low, high):
    step = Searched(name="step", value=low, low=low, high=high, on_edge=False, good_low=low, good_high=high)
    trials = [TuningTrial(values={"step": low}, loss=0.0)]
    return Tuning(algorithm=name, target="t", metric="w2", parameters=[step], trials=trials)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    assert CHROMIUM, "Chromium is not on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def written(folder, rows, tmp_path_factory):
    errors = {"ten": 10.0, "tiny": 2e-5, "nine": 9.0, HOSTILE: 100.0}
    methods = [rows(name, error, floor=1e-9) for name, error in errors.items()]
    methods += [rows(name, error, metric="kl", floor=floor) for name, (error, floor) in FLOORS.items()]
    tunings = [tuning("ten", 2.0, 3.0), tuning("tiny", 0.1, 9.0), tuning("nine", 0.5, 0.6)]
    study = folder(*methods, rows("lost", float("nan"), status="skipped"), tunings=tunings)
    verdicts = read_folders([Path(__file__).parents[1] / "claims" / "format-1"])
    report = Report([study, *verdicts])
    return report, report.write(tmp_path_factory.mktemp("page")).parent


@pytest.fixture(scope="module")
def visit(browser, written, tmp_path_factory):
    """The page alone, as when it is sent to someone."""
    path = Path(shutil.copy(written[1] / "report.html", tmp_path_factory.mktemp("alone")))
    page, complaints, requests = browser.new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    return page, complaints, [url for url in requests if url != path.as_uri()]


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
    table.get_by_role("button", name="w2").click()
    assert names.all_inner_texts() == ["tiny", "nine", "ten", HOSTILE, "lost"]
    table.get_by_role("button", name="w2").press("Enter")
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


@pytest.mark.parametrize(
    ("table", "column", "names"),
    [
        ("t_tuning", "within 10% of best", ["tiny", "nine", "ten"]),
        ("t_tuning", "searched", ["tiny", "nine", "ten"]),
        ("t_by-evaluations", "kl", ["tiny", "ten", "nine"]),  # 0.03, at floor (0.5), 0.9
    ],
)
def test_a_column_sorts_by_the_number_that_it_shows(visit, table, column, names):
    table = visit[0].locator(f"#table_{table}")
    table.get_by_role("button", name=column).click()
    assert table.locator("td.name").all_inner_texts()[:3] == names


def test_after_back_a_filter_does_what_it_shows(visit):
    page = visit[0]
    table = page.locator("#table_t_by-evaluations")
    table.get_by_role("searchbox").fill("nine")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(200)  # the browser restores forms after the page has loaded
    shown = table.get_by_role("searchbox").input_value(), table.locator("tbody tr:visible").count()
    assert shown in (("", 5), ("nine", 1))
    table.get_by_role("searchbox").fill("")


def test_the_page_alone_holds_every_download(visit, written):
    page = visit[0]
    assert page.locator('a:not([href^="#"]):not([href^="data:"])').count() == 0
    for place, label, path in (
        ("#table_costs", "CSV", "tables/costs.csv"),
        ("#table_costs", "LaTeX", "tables/costs.tex"),
        ("#figure_t_tuning", "PDF", "figures/t_tuning.pdf"),
    ):
        with page.expect_download() as download:
            page.locator(place).get_by_role("link", name=label).click()
        assert download.value.suggested_filename == Path(path).name
        assert download.value.path().read_bytes() == (written[1] / path).read_bytes()


def test_on_a_phone_names_stay_in_view_and_legends_fit(visit, written):
    page = visit[0]
    page.set_viewport_size({"width": 375, "height": 700})
    table = page.locator("#table_t_by-evaluations")
    assert table.locator(".scroll").evaluate("box => (box.scrollLeft = 1e4, box.scrollLeft)") > 100
    name = table.locator("td.name").first.bounding_box()
    assert 0 <= name["x"] < name["x"] + name["width"] < 250
    figure = written[0].figures["t_error-by-evaluations"]
    image = page.locator("#figure_t_error-by-evaluations img").bounding_box()
    assert image["x"] + image["width"] > 375  # so it scrolls
    assert (
        image["x"] + image["width"] * figure.legends[0].get_window_extent().x1 / figure.bbox.width < 375 - 17
    )


def test_the_first_screen_has_every_target_the_metrics_in_full_and_the_contents(
    browser, folder, rows, tmp_path, blank_figures
):
    cells = [
        rows(f"method-{k}", k * 1e-3, target=f"target-{t}:dim=10,condition=10", metric=metric, budgets=[1, 2])
        for k in range(8)
        for t in range(6)
        for metric in ("w2", "kl", "tv")
    ]
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.goto(Report([folder(*cells)]).write(tmp_path).as_uri())
    assert page.locator("#table_costs th").count() == 7
    wanted = [page.get_by_text(words) for words in ("Wasserstein", "Kullback–Leibler", "total variation")]
    for element in (*wanted, page.locator("#table_costs tfoot"), page.locator(".legend")):
        box = element.bounding_box()
        assert box["x"] + box["width"] <= 1366
        assert box["y"] + box["height"] <= 768
    page.get_by_role("navigation").get_by_role("link", name="How to repeat it").click()
    assert 0 <= page.locator("pre.command").bounding_box()["y"] < 768
    assert 0 <= page.get_by_role("link", name="Summary").bounding_box()["y"] < 768
