import json
import math
import sys
import time
from pathlib import Path

import pytest
from support import add, make_run, rows

from benchhouse import Benchmark, BenchmarkEntries, TraceOpts
from benchhouse.ingest.schema.chrome_trace import events_of

pytestmark = pytest.mark.usefixtures("reports")


def inner():
    return math.factorial(20)


def traced(reports, work=inner, **switches):
    entry = Benchmark().measure(work, warmup=0, max_time=0, trace=TraceOpts(**switches))
    (trace,) = reports()[entry.name].traces
    return trace


@pytest.mark.parametrize(
    ("switch", "category", "name"),
    [
        ("use_step_profiler", "step", "step"),
        ("use_kernel_profiler", "native_call", "factorial"),
        ("use_extended_profiler", "python_function", "inner (test_traces.py"),
    ],
)
def test_each_switch_records_its_own_events(reports, switch, category, name):
    trace = traced(reports, **{switch: True})
    assert [(e.category, e.name[: len(name)]) for e in trace.events] == [(category, name)]
    assert not trace.notes


def test_a_duration_repeats_the_call_and_lets_it_be_sampled(reports):
    def slow():
        time.sleep(0.01)

    trace = traced(reports, slow, duration=0.1, use_step_profiler=True, use_sample_profiler=True)
    steps = [event for event in trace.events if event.category == "step"]
    assert steps[-1].start + steps[-1].duration >= 0.1 > steps[-1].start - steps[0].start - 0.05
    assert {e.name.split()[0][-4:] for e in trace.events if e.category == "sample"} == {"slow"}


@pytest.mark.parametrize(
    ("switches", "note"),
    [
        ({}, "no profiler is switched on"),
        ({"use_gpu_profiler": True}, "use_gpu_profiler: Python's profiler cannot see a GPU"),
        ({"use_step_profiler": True, "duration": 600}, "duration: stopped at 1,000 calls"),
    ],
)
def test_an_option_that_cannot_be_met_gives_a_note(reports, capsys, switches, note):
    assert note in traced(reports, **switches).notes[0]
    assert note in capsys.readouterr().err


def test_a_profiler_that_fails_does_not_lose_the_timing(reports, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax.profiler", None)
    options = TraceOpts(use_kernel_profiler=True)
    entry = Benchmark().measure(inner, warmup=0, max_time=0, trace=options, profiler="jax")
    assert entry.wall_time > 0
    assert "nothing was recorded" in reports()[entry.name].traces[0].notes[0]


def test_a_trace_is_ingested_and_exported(reports, warehouse, cli):
    trace = traced(reports, use_step_profiler=True, use_kernel_profiler=True)
    warehouse.ingest("reports")
    assert rows(warehouse, "SELECT benchmark, category FROM trace_events ORDER BY start") == [
        ("Benchmark.measure", "step"),
        ("Benchmark.measure", "native_call"),
    ]
    assert rows(warehouse, "SELECT trace_options.use_kernel_profiler FROM runs") == [(True,)]
    (row,) = cli("export", "--traces", "-o", "out", "--format", "json").json
    assert Path(row["path"]).read_bytes() == trace.chrome_json
    (original,) = warehouse.export("original", original_type=True)
    assert BenchmarkEntries.FromString(original.read_bytes()) == reports()["Benchmark.measure"]


def test_events_without_their_json_are_exported_too(warehouse, cli):
    add(warehouse, make_run())
    assert cli("export", "--traces", "-o", "out").status == 3
    event = {"name": "k", "category": "kernel", "duration": 2e-6, "device": "0", "stream": "7"}
    add(warehouse, make_run(traces=[{"benchmark": "../a b", "events": [event]}]))
    (path,) = warehouse.export_traces("out")
    assert path.parent.name == "out"
    assert [e._asdict() for e in events_of(json.loads(path.read_text())["traceEvents"])] == [
        event | {"start": 0}
    ]
