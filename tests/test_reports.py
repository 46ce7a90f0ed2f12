"""One check in every format, and on GitHub Actions."""

import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support import add, configured, make_run, noisy_history, proposal

from benchhouse.warehouse.core.units import scaled
from benchhouse.warehouse.report.check import check_markdown

NASTY = "<img src=x> | `a` @all #1 ]]> & 100%\n::error::x\x00"
SHOWN = NASTY.replace("\n", "\\n").replace("\x00", "\\x00")


@pytest.fixture
def failing(warehouse):
    levels = {NASTY: 1, "same": 1, "gone": 1}
    add(warehouse, *noisy_history(levels), proposal({NASTY: 2, "same": 1}))
    return warehouse


def test_every_format_comes_from_one_run_and_agrees(cli, failing):
    flags = ["--markdown", "out/c.md", "--junit", "out/c.xml", "--json", "out/c.json"]
    outcome = cli("check", "--commit", "pr", "--format", "csv", *flags)
    results = json.loads(Path("out/c.json").read_text())["results"]
    wanted = [(NASTY, "regressed"), ("gone", "missing"), ("same", "unchanged")]
    assert [(row["benchmark"], row["verdict"]) for row in results] == wanted
    assert [
        (r["benchmark"], r["verdict"]) for r in csv.DictReader(io.StringIO(outcome.out))
    ] == wanted
    for form, name in (("markdown", "c.md"), ("junit", "c.xml")):
        assert cli("check", "--commit", "pr", "--format", form).out == Path("out", name).read_text()


def test_names_stay_text_in_markdown(failing):
    tokens = MarkdownIt("commonmark").enable("table").parse(check_markdown(failing.check("pr")))
    parts = [part for token in tokens for part in token.children or []]
    assert [part.content for part in parts if part.type == "code_inline"] == [
        SHOWN,
        SHOWN,
        "benchhouse.toml",
    ]
    assert not any("@all" in part.content for part in parts if part.type != "code_inline")


def _four_metrics(time, memory=1.0):
    metrics = [
        {"name": "items_per_second", "value": 1 / time},
        {"name": "peak_memory", "value": memory},
    ]
    return {"wall_time": time, "cpu_time": time * time, "metrics": metrics}


@pytest.mark.parametrize("command", [["check", "--commit", "c9"], ["changes"]])
def test_other_metrics_of_the_same_benchmarks_get_one_line(cli, command):
    warehouse = configured(
        '[[rule]]\nmetric = "items*"\nbetter = "higher"\n'
        '[[rule]]\nmetric = "peak*"\nbetter = "lower"\n'
    )
    runs = []
    for day in range(1, 17):
        time, memory = (1.25, 3) if day >= 9 else (1, 1)
        entries = {f"gemm/{n}": _four_metrics(time) for n in range(9)}
        entries["gemm/9"] = _four_metrics(time, memory) | {"cpu_time": 1}
        runs.append(make_run(entries, commit=f"c{day}", day=day))
    add(warehouse, *runs)
    for form in ("table", "markdown"):
        text = cli(*command, "--format", form).out.replace("`", "").replace("\\", "")
        assert "ikewise: cpu_time +56.2% in 9, items_per_second -20.0%" in text
        headlines = [line for line in text.splitlines() if "suite s" in line and "regr" in line]
        assert len(headlines) == 2
        assert "gemm/9 peak_memory +200" in headlines[0] and "wall_time +25.0%" in headlines[1]
    everything = cli(*command, "--all").out
    assert "likewise" not in everything and everything.count("regressed: ") == 4


def test_a_metric_that_moved_in_other_benchmarks_keeps_its_rows(cli, warehouse):
    levels = {f"gemm/{n}": {"wall_time": 1, "cpu_time": 1} for n in range(11)}
    head = {name: {"wall_time": 2, "cpu_time": 2} for name in levels}
    head["gemm/0"]["wall_time"] = head["gemm/1"]["cpu_time"] = 1
    add(warehouse, make_run(levels), proposal(head))
    text = cli("check", "--commit", "pr").out
    assert "likewise" not in text and text.count("regressed: ") == 2


def test_the_baseline_counts_runs_and_commits_separately(cli, warehouse):
    shards = [*noisy_history({"a": 1}, 8), *noisy_history({"b": 1}, 8)]
    add(warehouse, *shards, proposal({"a": 1, "b": 1}))
    assert "16 runs of 8 commits up to c8" in cli("check", "--commit", "pr").out


def test_a_machine_without_history_is_pointed_to_the_ones_that_did_not_run(warehouse):
    history = [*noisy_history({"a": 1}, machine="host-1"), make_run(suite="other", day=20)]
    add(warehouse, *history, proposal({"a": 1}, machine="host-2"))
    assert (
        "no baseline for s on host-2; if it is the hardware of host-1, "
        "ingest both with one --machine"
    ) in warehouse.check("pr").notes


def test_a_headline_says_when_its_pattern_fits_benchmarks_that_did_not_move(cli, warehouse):
    levels = {f"gemm[{n}]": 1 for n in range(7)} | {"gemm1": 1}
    add(warehouse, make_run(levels), proposal(levels | {"gemm[0]": 2, "gemm[1]": 2}))
    assert "(2 series, but not 5 other such benchmarks," in cli("check", "--commit", "pr").out


def test_a_failure_that_no_verdict_explains_names_its_cause(cli, warehouse):
    add(warehouse, make_run(), make_run(machine="other"), proposal({"a": 1}))
    text = cli("check", "--commit", "pr", "--fail-on", "missing").out
    assert text.endswith("failed: 1 unchanged; 1 suite of the baseline had no run\n")


def test_a_check_with_nothing_to_judge_points_to_the_notes(cli, warehouse):
    add(warehouse, proposal({"a": 1}))
    printed = cli("check", "--commit", "pr")
    assert printed.status == 3 and printed.out.endswith("; the notes say why\n")


def test_notes_name_a_changed_method_and_runs_that_disagree(warehouse):
    timed = {"wall_time": 1, "timing_method": "cuda-events"}
    runs = [proposal({"a": slow, "b": timed}, day=100 + slow) for slow in (1.3, 1)]
    add(warehouse, *noisy_history({"a": 1, "b": 1}), *runs)
    disagreement, method = warehouse.check("pr").notes
    assert disagreement.endswith("but not in another: a")
    assert method.startswith("b was not compared, because of timing method none -> cuda-events")


def test_junit(cli, failing):
    root = ElementTree.fromstring(cli("check", "--commit", "pr", "--format", "junit").out)
    assert [
        (case.get("name"), [child.tag for child in case]) for case in root.iter("testcase")
    ] == [
        (f"{SHOWN} wall_time", ["failure"]),
        ("gone wall_time", ["skipped"]),
        ("same wall_time", []),
    ]
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]


def test_junit_has_an_error_when_nothing_was_judged(cli, warehouse):
    add(warehouse, make_run())
    root = ElementTree.fromstring(cli("check", "--commit", "c1", "--format", "junit").out)
    assert root.get("errors") == "1"


def test_markdown_fits_a_comment_by_cutting_the_least_important_rows(warehouse):
    names = [f"gemm/{'日' * 30}/{n}" for n in range(3000)]
    head = {name: 1.3 + number / 10_000 for number, name in enumerate(names)} | {"fast": 0.5}
    add(warehouse, make_run(dict.fromkeys(head, 1)), proposal(head))
    check = warehouse.check("pr")
    text = check_markdown(check)
    assert 60_000 < len(text.encode()) <= 65_000
    assert "3,000 regressed" in text and "more rows did not fit" in text and "| fast |" in text
    assert f"{names[-1]} " in text and f"{names[0]} " not in text
    tight = check_markdown(check, 850)
    assert len(tight.encode()) <= 850 and "1 more finding did not fit" in tight
    assert len(check_markdown(check, 60).encode()) <= 60


@pytest.fixture
def summary(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    return Path("summary.md")


def test_on_github_there_are_escaped_annotations_and_a_summary(cli, failing, summary):
    summary.write_text("earlier\n")
    lines = cli("check", "--commit", "pr").out.splitlines()
    error, warning = (line for line in lines if line.startswith("::"))
    _, properties, message = error.split("::", 2)
    assert properties.endswith("100%25\\n%3A%3Aerror%3A%3Ax\\x00") and "%0A" in message
    assert warning.startswith("::warning title=missing%3A gone::")
    assert summary.read_text().startswith("earlier\n\n<!-- benchhouse check -->")
    assert cli("check", "--commit", "pr", "--format", "json").json["outcome"] == "failed"


def test_githubs_limits_hold(cli, warehouse, summary):
    suites = list(map(str, range(14)))
    history = [make_run(suite=suite) for suite in suites]
    add(warehouse, *history, *(proposal({"a": 2}, suite=suite) for suite in suites))
    summary.write_text("x" * (2**20 - 3000))
    errors = [line for line in cli("check", "--commit", "pr").out.splitlines() if "::error" in line]
    assert (len(errors), "5 more findings" in errors[-1]) == (10, True)
    assert 2**20 - 3000 < summary.stat().st_size <= 2**20


@pytest.mark.parametrize(
    ("values", "unit", "texts"),
    [
        ([0.00125, 0.0125], "s", ["1.250 ms", "12.500 ms"]),
        ([0.00099999], "s", ["1.000 ms"]),
        ([3 * 2**20, None], "B", ["3.000 MiB", ""]),
        ([4550.2], "MB/s", ["4.550 GB/s"]),
        ([0, -12345], None, ["0.00k", "-12.35k"]),
        ([1e-30], "ppm", ["1.000e-30 ppm"]),
    ],
)
def test_units_are_scaled_together(values, unit, texts):
    assert scaled(values, unit) == texts
