"""How a run is labelled, what is stored of it, and what the command prints."""

import gzip
import math
import os
import pty
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support import BIN, add, encode, make_run, rows, stored, write

from benchhouse import GPUInfo, MetricEntry, UsageError, Warehouse

LABELS = "SELECT commit_id, machine, run_mode, suite, tags FROM runs"


def test_flags_fill_in_and_override(cli, warehouse):
    write(make_run(tags={"kept": "1", "over": "old"}))
    write(make_run().entries)
    flags = "--commit c2 --machine m --run-mode presubmit --suite t --tag over=a=b"
    assert cli("ingest", "in", *flags.split()).status == 0
    assert rows(warehouse, f"{LABELS} ORDER BY message_type") == [
        ("c2", "m", "presubmit", "t", {"over": "a=b"}),
        ("c2", "m", "presubmit", "t", {"kept": "1", "over": "a=b"}),
    ]


def test_nothing_is_guessed_and_a_missing_commit_is_warned_of_once(cli, warehouse, monkeypatch):
    monkeypatch.setenv("GIT_COMMIT", "abc")
    for time in (1, 2, 3):
        write(make_run({"a": time}).entries, f"in/{time}")
    (warning,) = cli("ingest", "in").err.splitlines()
    assert warning.startswith("warning: in/1 and 2 more: no commit")
    assert rows(warehouse, LABELS) == [(None, None, "cbuild", None, {})] * 3


@pytest.mark.parametrize(
    "flags",
    [
        ["--commit", ""],
        ["--run-mode", "nightly"],
        ["--tag", "novalue"],
        ["--path-pattern", "{gpu}/*"],
        ["--path-pattern", "{commit}/{commit}"],
        ["--path-pattern", "*/*"],
        ["--max-file-mb", "0"],
        ["-w", "gs://bucket"],
        ["-w", "s3://key:secret@bucket"],
    ],
)
def test_wrong_flags_are_usage_errors(cli, warehouse, flags):
    assert cli("ingest", write(make_run()), *flags).status == 2
    assert not warehouse.path.exists()


def test_a_path_pattern_labels_a_backfill(warehouse):
    write(make_run(), "in/t4/c7-fp16/run")
    write(make_run(), "in/t4/c7-fp16/deeper/run")
    write(b"# notes\n", "in/README.md")
    pattern = "{machine}/{commit}-{tag:dtype}/*"
    summary = warehouse.ingest("in", path_pattern=pattern, suite="flag")
    assert rows(warehouse, LABELS) == [("c7", "t4", "cbuild", "flag", {"dtype": "fp16"})]
    assert [note.path for note in summary.rejected] == ["in/t4/c7-fp16/deeper/run"]
    assert warehouse.ingest("in/t4/c7-fp16/run", path_pattern=pattern, suite="flag").added == 0
    assert warehouse.ingest("in", path_pattern="{machine}/**", machine="flag").ok
    assert rows(warehouse, "SELECT machine FROM runs WHERE suite = 's'") == [("flag",)]


def test_a_backfill_without_times_is_warned_of_and_can_be_given_them(warehouse):
    for day, commit in enumerate(["ff", "00", "77"], 1):
        write(make_run({"a": day}).entries, f"in/2026-01-0{day}_{commit}/report")
    Path("in/latest_link").symlink_to("2026-01-03_77")
    (warning,) = Warehouse("other").ingest("in", path_pattern="*_{commit}/*").warnings
    assert "no start time" in warning
    assert warehouse.ingest("in", path_pattern="{start_time}_{commit}/*").warnings == ()
    assert warehouse.query("history", benchmark="a").select("value").fetchall() == [
        (1,),
        (2,),
        (3,),
    ]


def test_machine_suite_and_commit_fall_back_in_order(warehouse):
    described = {"type": "GPU", "physical_description": "device: 0, name: Tesla T4, pci bus id: 1"}
    details = [
        {"hostname": "host"},
        {"cpu_info": {"cpu_info": "EPYC"}},
        {"available_device_info": [described]},
    ]
    run = make_run(machine="", suite="", commit=None, target="//t", commit_id={"changelist": 42})
    for more in details:
        run.start_time += 1
        run.MergeFrom(type(run)(machine_configuration=more))
        add(warehouse, run)
    for model in ("H100", "H100", "A100"):
        run.start_time += 1
        run.machine_configuration.device_info.add().Pack(GPUInfo(model=model))
        add(warehouse, run)
    machines = ["host", "EPYC", "Tesla T4", "H100", "H100", "A100 + H100"]
    found = rows(warehouse, "SELECT machine, suite, commit_id FROM runs ORDER BY start_time")
    assert found == [(machine, "//t", "42") for machine in machines]


@pytest.mark.parametrize("encoding", ["binary", "json", "text"])
def test_only_allow_listed_values_reach_the_disk(cli, warehouse, encoding):
    kept = {"OMP_NUM_THREADS": "8", "MY_TILE": "64", "BATCH": "2", "CACHE_KEY": "k"}
    secret = dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "TF_VAR_db", "MY_TOKEN", "HOME"], "hunter2")
    run = make_run(dict.fromkeys("abcdefghij", 1), run_configuration={"env_vars": kept | secret})
    Path("benchhouse.toml").write_text('[ingest]\nkeep_env = ["MY_*"]')
    cli("ingest", write(encode(run, encoding)), "--keep-env", "BATCH", "--keep-env", "CACHE_KEY")
    wanted = kept | dict.fromkeys(secret, "<redacted>")
    assert rows(warehouse, "SELECT env_vars FROM runs") == [(wanted,)]
    run.run_configuration.env_vars.update(wanted)
    assert stored(warehouse) == [run]
    for path in warehouse.path.rglob("*.parquet"):
        assert "hunter2" not in repr(pq.read_table(path).to_pylist())


def test_failures_skips_and_placeholders_are_never_values(warehouse):
    entries = {
        "broke": {"wall_time": 1, "status": "ERROR", "status_message": "out of memory"},
        "no iterations": {"wall_time": -1, "throughput": -5},
        "skipped": {"status": "SKIPPED", "metrics": [{"name": "m", "value": 1}]},
        "unset": {"metrics": [{"name": "errors", "value": 0}, {"name": "wall_time", "value": 0}]},
    }
    add(warehouse, make_run(entries))
    assert rows(warehouse, "SELECT status, status_message FROM entries ORDER BY entry") == [
        ("error", "out of memory"),
        ("skipped", "a negative wall_time stands for no measurement"),
        ("skipped", None),
        ("ok", None),
    ]
    assert rows(warehouse, "SELECT benchmark, metric, value FROM results") == [
        ("unset", "errors", 0)
    ]


def test_nan_and_infinity_are_stored_but_left_out_of_aggregates(warehouse):
    times = [2, 4, math.nan, math.inf, -math.inf]
    add(warehouse, *(make_run({"a": {"wall_time": t, "samples": [1, t]}}) for t in times))
    assert rows(warehouse, "SELECT avg(value), max(list_max(samples)) FROM results") == [(3, 4)]
    found = rows(warehouse, "SELECT non_finite::VARCHAR FROM results WHERE value IS NULL")
    assert sorted(found) == [("-inf",), ("inf",), ("nan",)]
    assert warehouse.query("latest").select("value").fetchall() == [(3,)]


@pytest.mark.parametrize(
    ("metric", "unit", "wanted"),
    [
        ("latency", "ms", (0.009, "s", None)),
        ("latency", "\u00b5s", (9e-6, "s", None)),
        ("memory", "KiB", (9216, "B", None)),
        ("bandwidth", "GB/s", (9e9, "B/s", None)),
        ("rate", "TFLOP/s", (9e12, "FLOP/s", None)),
        ("link", "Mb/s", (9, "Mb/s", None)),
        ("count", "", (9, None, None)),
        ("cpu_time", "", (9, "s", "lower")),
        ("throughput", "GB/s", (9000, "MB/s", "higher")),
    ],
)
def test_units_are_normalised_with_their_bounds_and_samples(warehouse, metric, unit, wanted):
    listed = MetricEntry(name=metric, value=9, unit=unit, max_value={"value": 9}, samples=[9])
    add(warehouse, make_run({"a": {"metrics": [listed]}}))
    found = rows(warehouse, "SELECT value, unit, better, max_value, samples FROM results")
    assert found == [(*wanted, wanted[0], [wanted[0]])]


def test_trace_events_belong_to_their_run(warehouse):
    event = {"name": "gemm", "category": "kernel", "start": 1, "duration": 2, "stream": "7"}
    add(warehouse, make_run(day=2), make_run(traces=[{"benchmark": "a", "events": [event]}]))
    query = (
        "SELECT t.* EXCLUDE run_id, day(start_time) FROM trace_events t JOIN runs USING (run_id)"
    )
    assert rows(warehouse, query) == [("a", "gemm", "kernel", 1, 2, None, "7", 2)]


def test_an_op_keeps_its_key_on_another_device_but_not_with_another_shape(warehouse):
    def op(size, device):
        tensor = {"dtype": "DT_HALF", "shape": {"dim": [{"size": size}, {"size": -1}]}}
        info = {"op": "Elu", "inputs": [tensor], "attr": {"alpha": {"f": 0.1}}}
        return {"op_info": info | {"device": {"model": device}}, "flops": 8}

    add(warehouse, make_run({"a": op(4, "T4"), "b": op(4, "L4"), "c": op(5, "T4")}))
    query = "SELECT op_key, input_dtypes, input_shapes, attributes, flops, bytes FROM ops"
    a, b, c = rows(warehouse, f"{query} ORDER BY entry")
    assert a[0] == b[0] != c[0]
    assert a[1:] == (["float16"], [[4, None]], {"alpha": "0.1"}, 8, None)


def test_an_unknown_run_mode_a_bad_time_and_no_entries_give_warnings(warehouse):
    run = make_run({}, mode="nightly", day=20_000_000)
    warnings = " ".join(add(warehouse, run).warnings)
    assert all(word in warnings for word in ("nightly", "start_time", "no benchmark entries"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_stdin(cli, warehouse, pack):
    assert cli("ingest", "-", stdin=pack(encode(make_run()))).status == 0
    assert rows(warehouse, "SELECT source FROM runs") == [("<stdin>",)]
    assert cli("ingest", "-", stdin=b"hello\n").err.startswith("rejected: <stdin>: text of")


def test_finding_nothing_is_not_a_success(cli, warehouse):
    write(b"# notes\n", "in/README.md")
    assert cli("ingest", "in").status == 3
    missing = cli("ingest", "absent", "--format", "json")
    assert missing.status == 3
    assert missing.json["rejected"] == [
        {"path": "absent", "cause": "cannot be read: No such file or directory"}
    ]
    assert not warehouse.path.exists()


def test_walking_skips_warehouses_git_and_loops(warehouse):
    write(make_run(), os.fsdecode(b"in/caf\xe9"))
    write(b"\0garbage", ".git/index")
    Path("in/loop").symlink_to("..")
    os.mkfifo("in/pipe")
    warehouse.ingest(".")
    again = warehouse.ingest(".")
    assert (again.already_present, again.rejected, again.passed_over) == (1, (), ())


def test_control_characters_in_file_names_are_escaped(cli):
    write(b"", "in/\x1b[2Jtwo\nlines")
    assert cli("ingest", "in").err == "rejected: in/\\x1b[2Jtwo\\nlines: empty file\n"


@pytest.fixture
def many_files():
    """Enough for two shares, with the first 100 runs once more at the end."""
    for number in range(600):
        write(make_run(day=1 + number % 500), f"in/{number:04}")


@pytest.mark.parametrize("jobs", [1, 2])
def test_shares_store_a_run_that_they_have_in_common_once(warehouse, many_files, jobs):
    seen = []
    summary = warehouse.ingest("in", jobs=jobs, progress=lambda *counts: seen.append(counts))
    assert (summary.added, summary.already_present) == (500, 100)
    assert len(seen) > 1 and seen[-1] == (600, 600)
    assert rows(warehouse, "SELECT count(*), max(source) FROM _stored_runs") == [(500, "in/0499")]
    assert warehouse.verify().leftovers == ()


def test_long_work_shows_a_progress_bar_on_a_terminal(many_files):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    output = subprocess.check_output([BIN / "bench-ingest", "in"], stderr=terminal, env=environment)
    assert output.startswith(b"500 runs added")
    assert b"/600" in os.read(screen, 65536)


def test_the_library_checks_its_arguments(warehouse):
    with pytest.raises(UsageError, match="TestResults, BenchmarkEntries"):
        warehouse.ingest("in", message_type="Results")


def test_the_build_mode_and_the_variant_are_labels(cli, warehouse):
    path = write(make_run(), "debug/py312/run.pb")
    for flags in [], ["--build-mode", "opt"], ["--variant", "py311"]:
        assert cli("ingest", path, *flags).out.startswith("1 run added")
    warehouse.ingest(path, path_pattern="{build_mode}/{variant}/*")
    found = set(rows(warehouse, "SELECT build_mode, tags['variant'] FROM runs"))
    assert found == {(None, None), ("opt", None), (None, "py311"), ("debug", "py312")}
