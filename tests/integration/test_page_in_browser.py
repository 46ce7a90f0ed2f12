"""The HTML report in headless Chromium. A console error or a request fails any test."""

import random
import shutil
from itertools import product
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest
from onnx_models import block, conv_name, timings
from playwright.sync_api import expect, sync_playwright
from support import ROOT, add, configured, make_run, noisy_history, proposal, write

from benchhouse import Warehouse
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.core.units import PREFIXES, percent, plus_or_minus, scaled
from benchhouse.warehouse.stats.arrays import change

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
        return drawn(page)

    yield go
    page.context.close()
    assert faults == []


def drawn(page):
    """Wait for two frames, because charts are drawn after the first layout."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page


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


def middle(mark):
    box = mark.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def markers(page, layer):
    return page.locator(f".plot [data-layer='{layer}'] .marker").all()


def ticks(page, axis):
    """Map each tick's label to the pixel that it is centred on."""
    labels = page.locator(".plot").first.locator(f".{axis}-tick").all()
    return {label.text_content(): middle(label)["xy".index(axis)] for label in labels}


def near(pixels):
    return pytest.approx(pixels, abs=1.5)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


@pytest.fixture(scope="module")
def doubled(tmp_path_factory):
    """A report in which `a` steps from 10 to 20 ms at c11, and a proposal takes it to 30 ms."""
    folder = tmp_path_factory.mktemp("doubled")
    runs = [
        make_run({"a": 0.02 if day > 10 else 0.01, "b": 0.2, "c": 2.0}, commit=f"c{day}", day=day)
        for day in range(1, 21)
    ]
    runs.append(proposal({"a": 0.03, "b": 0.2, "c": 1.6}))
    warehouse = Warehouse(folder / "warehouse")
    warehouse.ingest([write(run, folder / f"{n}.pb") for n, run in enumerate(runs)])
    warehouse.report(folder / "report.html")
    return folder / "report.html"


def test_a_history_draws_values_at_their_ticks(visit, doubled):
    page = visit(doubled, view="series", benchmark="a")
    x, y = ticks(page, "x"), ticks(page, "y")
    main = [middle(marker) for marker in markers(page, "main branch")]
    assert [top for _, top in main] == near([y["10"]] * 10 + [y["20"]] * 10)
    assert main[-1][0] == near(x["c20"])
    [step], [proposed] = markers(page, "step"), markers(page, "presubmit")
    assert middle(step) == near(((main[9][0] + main[10][0]) / 2, y["15"]))
    assert middle(proposed)[1] == near(y["30"])
    assert middle(proposed)[0] > main[-1][0]


def test_a_culprit_run_is_drawn_at_its_commit_and_a_missing_value_breaks_the_line(visit, warehouse):
    runs = [make_run({"a": n} if n != 3 else {"b": 1}, commit=f"c{n}", day=n) for n in range(1, 6)]
    add(warehouse, *runs, make_run({"a": 4}, commit="c2", day=9, mode="culprit"))
    warehouse.report("report.html")
    page = visit(view="series", benchmark="a")
    [culprit] = markers(page, "culprit")
    assert middle(culprit) == near((ticks(page, "x")["c2"], ticks(page, "y")["4"]))
    line = page.locator(".plot [data-layer='main branch'] .line").get_attribute("d")
    assert [letter for letter in line if letter in "ML"] == ["M", "L", "M", "L"]


def test_hovering_names_the_nearest_point(visit, doubled):
    page = visit(doubled, view="series", benchmark="a")
    left, top = middle(markers(page, "main branch")[2])
    page.mouse.move(left + 4, top - 4)
    assert page.get_by_role("tooltip").inner_text() == "c3\n1970-01-04 00:00\n10.00 ms"
    page.mouse.move(left, top - 100)
    expect(page.get_by_role("tooltip")).to_be_hidden()


@pytest.mark.parametrize("reset", ["button", "double click"])
def test_a_drag_zooms_until_it_is_reset(visit, doubled, reset):
    page = visit(doubled, view="series", benchmark="a")
    x, y = ticks(page, "x"), ticks(page, "y")
    main = [middle(marker) for marker in markers(page, "main branch")]
    drag(page, main[2], main[6])
    area = page.locator(".area").bounding_box()
    ends = [middle(markers(page, "main branch")[n])[0] for n in (2, 6)]
    assert ends == pytest.approx([area["x"], area["x"] + area["width"]], abs=6)
    assert {"c4", "c5", "c6"} <= set(ticks(page, "x")) - {"c20"}
    assert ticks(page, "y") == y
    drag(page, (600, y["20"]), (600, y["15"]))
    assert {"16", "19"} <= set(ticks(page, "y"))
    if reset == "button":
        page.get_by_role("button", name="Reset zoom").click()
    else:
        page.mouse.dblclick(*main[4])
    assert (ticks(page, "x"), ticks(page, "y")) == (x, y)
    expect(page.get_by_role("button", name="Reset zoom")).to_be_hidden()


def test_the_legend_hides_a_layer_and_the_axis_fits_the_rest(visit, doubled):
    page = visit(doubled, view="series", benchmark="a")
    page.get_by_role("button", name="presubmit").press("Enter")
    assert markers(page, "presubmit") == []
    assert max(map(int, ticks(page, "y"))) == 20


def test_a_chart_follows_the_width_of_the_window(visit, doubled):
    page = visit(doubled, view="series", benchmark="a")
    page.set_viewport_size({"width": 375, "height": 700})
    assert 300 < middle(markers(drawn(page), "presubmit")[0])[0] < 375


def test_compare_has_a_log_axis_and_a_click_opens_the_series(visit, doubled):
    page = visit(doubled, view="compare")
    x, y = ticks(page, "x"), ticks(page, "y")
    [a], [b], [c] = (markers(page, layer) for layer in ("worse", "about the same", "better"))
    assert middle(a) == near((x["20"], y["50%"]))
    assert middle(b) == near((x["200"], y["0%"]))
    assert middle(c) == near((2 * x["200"] - x["20"], y["-20%"]))
    page.mouse.click(*middle(c))
    expect(page.locator("h2").first).to_have_text("c")


def test_the_heat_map_colours_and_marks_a_step_and_a_click_opens_the_series(visit, doubled):
    page = visit(doubled)
    page.locator(".plot").scroll_into_view_if_needed()
    boxes = page.locator(".box").all()
    fills = page.locator(".box").evaluate_all("all => all.map(box => getComputedStyle(box).fill)")
    assert [n for n, fill in enumerate(fills) if fill != fills[0]] == list(range(10, 20))
    assert middle(page.locator(".plot text", has_text="▲")) == near(middle(boxes[10]))
    assert middle(boxes[10])[1] == near(ticks(page, "y")["a"])
    page.mouse.move(*middle(boxes[10]))
    expect(page.get_by_role("tooltip")).to_contain_text("20.00 ms (+100.0%)")
    page.mouse.click(*middle(boxes[25]))
    expect(page.locator("h2").first).to_have_text("b")


def test_a_tap_shows_a_value(browser, doubled):
    with browser.new_context(offline=True, has_touch=True) as context:
        page = context.new_page()
        page.goto(f"{doubled.as_uri()}#view=series&benchmark=a")
        page.touchscreen.tap(*middle(markers(drawn(page), "presubmit")[0]))
        expect(page.get_by_role("tooltip")).to_contain_text("30.00 ms")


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


def test_compare_reports_only_changes_larger_than_the_noise(visit, warehouse):
    add(warehouse, *noisy_history({"a": 1, "b": 1, "c": 1}), proposal({"a": 2, "b": 1, "c": 0.5}))
    warehouse.report("report.html")
    shown = [(row[0], row[-1]) for row in cells(visit(view="compare"))]
    assert shown == [("a", "worse"), ("b", "about the same"), ("c", "better")]


@pytest.mark.parametrize("mode", ["cbuild", "presubmit"])
def test_compare_lists_failed_benchmarks_first(visit, warehouse, mode):
    head = make_run({"a": 2}, commit="new", day=21, mode=mode)
    head.entries.entry.add(name="broken", status="ERROR")
    add(warehouse, *noisy_history({"a": 1, "broken": 1, "gone": 1}), head)
    warehouse.report("report.html")
    shown = [(row[0], row[-1]) for row in cells(visit(view="compare"))]
    assert shown == [("broken", "failed"), ("a", "worse"), ("gone", "")]


def test_a_new_regression_is_first_in_the_heat_map_and_marked_in_the_list(visit, warehouse):
    levels = dict.fromkeys([*map(str, range(40)), "z"], 1)
    add(warehouse, *noisy_history(levels), make_run(levels | {"z": 3}, commit="new", day=21))
    add(warehouse, proposal(levels | {"7": 2}))
    warehouse.report("report.html")
    expect(visit().locator(".y-tick").first).to_have_text("z")
    assert [row[0] for row in cells(visit(view="series", verdict="regressed"))] == ["z", "7"]


def test_machines_are_compared_as_the_query_does(visit, example):
    warehouse, path = example
    shown = cells(visit(path, view="compare", by="machines", metric="wall_time"))
    rows = warehouse.query("compare_machines", base="A100", head="H100", metric="wall_time")
    assert {row[0]: row[3] for row in shown} == {
        row["benchmark"]: f"{row['change']:+.1%}" for row in rows.to_dicts()
    }


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    """A warehouse in which two machines ran every commit twice, and then one proposal."""
    folder, rng = tmp_path_factory.mktemp("healthy"), random.Random(0)
    runs = []
    for day, (machine, speed), hour in product(range(1, 14), {"x": 1, "y": 3}.items(), (0, 1)):
        times = {f"k{n}": 0.01 * 7**n / speed * rng.gauss(1, 0.05) for n in range(4)}
        commit, mode = ("pr", "presubmit") if day == 13 else (f"c{day}", "cbuild")
        runs.append(make_run(times, commit=commit, day=day + hour / 24, machine=machine, mode=mode))
    warehouse = Warehouse(folder / "warehouse")
    warehouse.ingest([write(run, folder / f"{n}.pb") for n, run in enumerate(runs)])
    warehouse.report(folder / "report.html")
    return warehouse, folder / "report.html"


@pytest.mark.parametrize(
    ("state", "sides", "count"),
    [
        ({"base": "c3", "head": "c9"}, ("c3", "c9"), 8),
        ({"base": "c12", "head": "pr (presubmit)"}, ("c12", "commit=pr,run_mode=presubmit"), 8),
        ({"by": "machines", "base": "x", "head": "y"}, ("machine=x", "machine=y"), 4),
    ],
    ids=["two commits", "a proposal", "two machines"],
)
def test_compare_has_the_values_of_the_compare_command(visit, healthy, state, sides, count):
    warehouse, path = healthy
    page = visit(path, view="compare", **state)
    expected = [
        [*filter(None, (r.benchmark, r.machine)), *scaled([r.base, r.head], "s"), percent(r.change)]
        for r in warehouse.compare(*sides).results
    ]
    assert len(expected) == count
    assert sorted(row[:-2] for row in cells(page)) == sorted(expected)
    expect(page.locator("pre")).to_have_text(f"benchhouse compare {sides[0]} {sides[1]}")


def test_a_new_qualifier_of_the_series_key_is_shown_and_searched(visit, warehouse, monkeypatch):
    monkeypatch.setattr(SeriesKey, "qualifiers", property(lambda key: ["opt", f"new-{key.suite}"]))
    add(warehouse, make_run(suite="one"), make_run(suite="two"))
    warehouse.report("report.html")
    assert [row[2] for row in cells(visit(view="series"))] == ["opt, new-one", "opt, new-two"]
    page = visit(view="series", q="new-two")
    page.get_by_role("link", name="a", exact=True).click()
    expect(page.locator(".facts")).to_contain_text("opt, new-two")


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
    assert page.locator(".plot .marker").count() == len(achieved)
    expect(page.locator(".plot").last).to_contain_text("100.0%")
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
        page.locator(".plot").scroll_into_view_if_needed()
        page.mouse.move(*middle(page.locator(".plot .box, .plot .marker").last))
        expect(page.get_by_role("tooltip")).to_contain_text("<")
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


@pytest.fixture
def call(visit, example):
    """Return a function that calls one of format.js's functions with each list of arguments."""
    page = visit(example[1], view="series")
    script = (ROOT / "warehouse/report/html/scripts/format.js").read_text()
    return lambda name, cases: page.evaluate(
        f"cases => {{ {script}\nreturn cases.map(c => {name}(...c)); }}", cases
    )


def test_values_are_scaled_as_in_the_terminal(call):
    rng, units = random.Random(0), [*PREFIXES, "MB/s", "widgets", None]
    cases = [
        ([rng.choice([-1, 1, 1]) * 10 ** rng.uniform(-12, 10), rng.choice([0, None, 1.1])], unit)
        for unit in units * 40
    ]
    # These are exactly halfway between two roundings, or next to a change of prefix.
    cases += [([value], "s") for value in (1.0625, 1.1875, 100.25, 1000.5, 0.99994, 0.99996)]
    assert call("scaled", cases) == [scaled(*case) for case in cases]


@pytest.mark.parametrize(("name", "python"), [("percent", percent), ("plusOrMinus", plus_or_minus)])
def test_fractions_are_formatted_as_in_the_terminal(call, name, python):
    rng = random.Random(0)
    fractions = [rng.choice([-1, 1]) * 10 ** rng.uniform(-6, 3) for _ in range(200)]
    fractions += [0.0094, 0.0095, *(n / 400 for n in range(-60, 60))]
    assert call(name, [[f] for f in fractions]) == [python(f) for f in fractions]
    assert call(name, [[None]]) == [""]


def test_a_change_is_computed_as_in_python(call):
    pairs = list(product([-2.5, 0.0, 1e-9, 0.3, 7.0], repeat=2))
    assert call("changeOf", pairs) == change(*np.array(pairs).T).tolist()
