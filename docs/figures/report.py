"""Takes the README's picture of a report's first screen: python docs/figures/report.py [FOLDER]

FOLDER holds results, and is `results` by default. It needs Playwright, and Chromium on PATH.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

report = Path(sys.argv[1] if sys.argv[1:] else "results", "report.html").resolve(strict=True)
chromium = shutil.which("chromium") or shutil.which("chromium-browser")
with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=chromium).new_page(
        viewport={"width": 1366, "height": 768}
    )
    page.goto(report.as_uri())
    page.screenshot(path=Path(__file__).with_name("report.png"))
