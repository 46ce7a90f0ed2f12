"""The HTML report in headless Chromium. A console error or a request fails any test."""

import random
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest
from onnx_models import block, conv_name, timings
from playwright.sync_api import expect, sync_playwright
from support import ROOT, add, configured, make_run, noisy_history, proposal

from benchhouse import Warehouse
from benchhouse.warehouse.core.units import PREFIXES, scaled

pytestmark = pytest.mark.integration
HOSTILE = "</script><img src=x onerror=alert(1)><a href='//h.invalid'>&amp;{{data}}<!--"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("no chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("example") / "warehouse")
    warehouse.ingest(ROOT / "examples" / "results")
    path = Path(warehouse.path).with_name("report.html")
    warehouse.report(path, repository="https://h.invalid/kernels")
    return warehouse, path


@pytest.fixture
def visit(browser):
    faults = []
    page = browser.new_context(offline=True).new_page()
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda r: r.is_navigation_request() or faults.append(r.url))

    def go(path="report.html", **state):
        page.goto(f"{Path(path).resolve().as_uri()}#{urlencode(state)}")
        page.evaluate("new Promise(done => setTimeout(done))")
        page.wait_for_selector("body[data-drawn]")
        return page

    yield go
    page.context.close()
    assert faults == []


def cells(scope):
    return [row.locator("td").all_inner_texts() for row in scope.locator("tbody tr").all()]


def test_the_overview_has_the_values_of_check(visit, example):
    warehouse, path = example
    shown = cells(visit(path).locator("details.finding", has_text="matmul/float16/*").first)
    regressed = [r for r in warehouse.check("5fdebf7").results if r.verdict == "regressed"]
    assert len(regressed) == 6
    assert sorted([*row[:2], *row[-3:]] for row in shown) == sorted(
        [r.benchmark, r.machine, *scaled([r.base, r.head], "s"), f"{r.change:+.1%}"]
        for r in regressed
    )


def test_a_series_has_the_step_of_changes_and_links_its_range(visit, example):
    warehouse, path = example
    step = warehouse.changes().changes[0]
    page = visit(path, view="series", q=step.benchmark, machine=step.machine, metric=step.metric)
    page.get_by_role("link", name=step.benchmark, exact=True).click()
    row = page.locator("tr", has=page.locator("a[href^='https://h.invalid/kernels/compare/']"))
    expect(row).to_contain_text(f"{step.change:+.1%}")
    expect(page.locator(".legend").first).to_contain_text("presubmit")
    expect(page.locator("pre").first).to_contain_text(f"history benchmark={step.benchmark}")


def test_search_and_sorting_work_by_keyboard_and_survive_a_reload(visit, example):
    page = visit(example[1], view="series")
    page.keyboard.press("/")
    page.keyboard.type("matmul h100 wall")
    page.locator("#sort-latest").press("Enter")
    expect(page.locator("#sort-latest")).to_be_focused()
    before = cells(page)
    assert before[0][0].endswith("4096")
    assert all(row[0].startswith("matmul") for row in before)
    page.reload()
    assert cells(page) == before


def test_compare_calls_only_what_is_beyond_the_noise(visit, warehouse):
    add(warehouse, *noisy_history({"a": 1, "b": 1, "c": 1}), proposal({"a": 2, "b": 1, "c": 0.5}))
    warehouse.report("report.html")
    shown = [(row[0], row[-1]) for row in cells(visit(view="compare"))]
    assert shown == [("a", "worse"), ("b", "about the same"), ("c", "better")]


@pytest.mark.parametrize("mode", ["cbuild", "presubmit"])
def test_compare_leads_with_what_broke(visit, warehouse, mode):
    head = make_run({"a": 2}, commit="new", day=21, mode=mode)
    head.entries.entry.add(name="broken", status="ERROR")
    add(warehouse, *noisy_history({"a": 1, "broken": 1, "gone": 1}), head)
    warehouse.report("report.html")
    shown = [(row[0], row[-1]) for row in cells(visit(view="compare"))]
    assert shown == [("broken", "failed"), ("a", "worse"), ("gone", "")]


def test_a_fresh_regression_leads_the_heat_map_and_marks_its_series(visit, warehouse):
    levels = dict.fromkeys([*map(str, range(40)), "z"], 1)
    add(warehouse, *noisy_history(levels), make_run(levels | {"z": 3}, commit="new", day=21))
    add(warehouse, proposal(levels | {"7": 2}))
    warehouse.report("report.html")
    expect(visit().locator(".ytick").first).to_have_text("z")
    assert [row[0] for row in cells(visit(view="series", verdict="regressed"))] == ["z", "7"]


def test_machines_are_compared_as_the_query_does(visit, example):
    warehouse, path = example
    shown = cells(visit(path, view="compare", by="machines", metric="wall_time"))
    rows = warehouse.query("compare_machines", base="A100", head="H100", metric="wall_time")
    assert {row[0]: row[3] for row in shown} == {
        row["benchmark"]: f"{row['change']:+.1%}" for row in rows.to_dicts()
    }


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_no_view_is_wider_than_a_phone(visit, example, theme):
    visit(example[1]).set_viewport_size({"width": 375, "height": 700})
    for view in ("series", "compare", "overview"):
        page = visit(example[1], view=view, theme=theme)
        expect(page.locator(f"#tab-{view}")).to_have_attribute("aria-current", "page")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate("getComputedStyle(document.body).colorScheme") == theme


def test_ops_has_the_roofline_and_a_models_layers(visit):
    block()
    warehouse = configured('[[model]]\npath = "block.onnx"')
    warehouse.ingest(timings({conv_name(3, "GEMM"): 3, conv_name(1, "GEMM"): 1}), commit="c1")
    warehouse.report("report.html")
    page = visit(view="ops")
    achieved = [
        scaled([op["flops_per_s"]], "FLOP/s") for op in warehouse.query("roofline").to_dicts()
    ]
    assert sorted([row[5]] for row in cells(page)) == sorted(achieved)
    page.get_by_text("2 layers, costliest first").click()
    expect(page.locator("tr", has_text="wide")).to_contain_text("75.0%")


def test_names_and_messages_stay_text(visit, warehouse):
    labels = {"machine": HOSTILE, "suite": HOSTILE}
    add(warehouse, *noisy_history({HOSTILE: 1}, **labels))
    add(warehouse, proposal({HOSTILE: 2}, commit=HOSTILE, **labels))
    warehouse.report("report.html", title=HOSTILE)
    for state in ({}, {"view": "compare"}, {"view": "series", "benchmark": HOSTILE}):
        page = visit(**state)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.locator("img, main a:not([href^='#'])").count() == 0
    assert page.title() == HOSTILE


@pytest.mark.parametrize("run", [{}, {"mode": "presubmit"}, {"commit": None, "machine": ""}])
def test_every_view_of_a_single_run(visit, warehouse, run):
    add(warehouse, make_run({"only": 1.5}, **run))
    warehouse.report("report.html")
    for state in ({}, {"view": "compare"}, {"view": "compare", "by": "machines"}):
        expect(visit(**state).locator("main")).not_to_be_empty()
    expect(visit(view="series", benchmark="only").locator("main")).to_contain_text("1.500 s")


def test_an_empty_page_says_what_to_do(visit, warehouse):
    warehouse.report("report.html")
    expect(visit().locator("main")).to_contain_text("bench-ingest results/")


def test_units_are_scaled_as_in_the_terminal(visit, warehouse):
    warehouse.report("report.html")
    rng, units = random.Random(0), [*PREFIXES, "MB/s", "widgets", None]
    cases = [
        ([rng.choice([-1, 1, 1]) * 10 ** rng.uniform(-12, 10), rng.choice([0, None, 1.1])], unit)
        for unit in units * 40
    ]
    script = (ROOT / "warehouse/report/html/scripts/format.js").read_text()
    shown = visit().evaluate(
        f"cases => {{ {script}\nreturn cases.map(c => scaled(...c)); }}", cases
    )
    assert shown == [scaled(*case) for case in cases]
