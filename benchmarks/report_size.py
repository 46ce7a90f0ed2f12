"""Measure the HTML report of 12,000 series of 100 commits: its size, and its speed in Chromium.

The baseline is the same page with 12 series.
"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

from changes_speed import workload
from histories import ingest_runs
from measure import Figure, report
from playwright.sync_api import sync_playwright

from benchhouse import Warehouse

COMMITS = 100
SEARCH = """text => {
    const search = document.getElementById("search");
    const start = performance.now();
    search.value = text;
    search.dispatchEvent(new Event("input"));
    document.body.getBoundingClientRect();
    return performance.now() - start;
}"""


def write_page(folder, values):
    warehouse, page = Warehouse(folder / "warehouse"), folder / "report.html"
    names = [f"attention/forward/float16/heads={n % 40}/length={n}" for n in range(len(values))]
    columns = (dict(zip(names, values[:, n].tolist(), strict=True)) for n in range(COMMITS))
    ingest_runs(
        warehouse, ((f"{n:x}".ljust(40, "z"), "cbuild", n, c) for n, c in enumerate(columns))
    )
    start = time.perf_counter()
    warehouse.report(page)
    return page, time.perf_counter() - start


def seconds_to_open(browser, path):
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector(".plot .area", state="attached")
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def main():
    values = workload()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        small, _ = write_page(Path(scratch, "small"), values[:12])
        large, written = write_page(Path(scratch, "large"), values)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        baseline, opened = (
            statistics.median(seconds_to_open(browser, path) for _ in range(3))
            for path in (small, large)
        )
        page = browser.new_page()
        page.goto(f"{large.as_uri()}#view=series")
        searched = max(page.evaluate(SEARCH, "heads=1 length=1"[:n]) for n in range(1, 17)) / 1000
        cuts = page.locator("#left-out").count()
        report(
            [
                Figure("MB", large.stat().st_size / 1e6, at_most=15),
                Figure("notes that data was left out", cuts),
                Figure("seconds: writing it", written),
                Figure("seconds: opening 12 series", baseline),
                Figure("seconds: opening 12,000", opened),
                Figure("seconds: the slowest keystroke of a search", searched),
            ]
        )


if __name__ == "__main__":
    main()
