import time
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from unittest import SkipTest

import numpy as np
import pytest
from support import rows, write

from benchhouse import Benchmark, BenchmarkEntries, BenchmarkEntry, main

pytestmark = pytest.mark.usefixtures("reports")


def run_main(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["program", *arguments])
    return stop.value.code


def session(calls):
    return SimpleNamespace(run=lambda op, feed_dict: calls.append((op, feed_dict)))


def test_a_report_has_tensorflows_name_and_fields(reports):
    class Conv(Benchmark):
        def benchmark_outer(self):
            self.helper()
            self.report_benchmark(name="a/b", wall_time=1)
            self.report_benchmark(name=7, wall_time=1)

        def helper(self):
            extras = {"n": np.int64(3), "d": Decimal("0.5"), "on": True, "no": None, "s": "x"}
            metrics = [{"name": "m", "value": 2, "max_value": 0, "unit": "ms", "better": "lower"}]
            self.report_benchmark(5, 0.1, 0.2, 30, extras, "", metrics)

    Conv().benchmark_outer()
    assert sorted(path.name for path in Path("reports").iterdir()) == [
        "Conv.7",
        "Conv.a__b",
        "Conv.benchmark_outer",
    ]
    wanted = BenchmarkEntry(
        name="Conv.benchmark_outer",
        iters=5,
        cpu_time=0.1,
        wall_time=0.2,
        throughput=30,
        extras={
            **{k: {"double_value": v} for k, v in {"n": 3, "d": 0.5, "on": 1}.items()},
            **{k: {"string_value": v} for k, v in {"no": "None", "s": "x"}.items()},
        },
        metrics=[{"name": "m", "value": 2, "max_value": {}, "unit": "ms", "better": "LOWER"}],
    )
    assert reports()[wanted.name] == BenchmarkEntries(entry=[wanted])


@pytest.mark.parametrize(
    "arguments",
    [
        {"extras": [1]},
        {"extras": {1: 1}},
        {"metrics": ({"name": "a", "value": 1},)},
        {"metrics": [{"name": "a"}]},
        {"metrics": [{"name": "a", "value": None}]},
        {"metrics": [{"name": "a", "value": 1, "min_value": None}]},
        {"iters": 2.5},
    ],
)
def test_wrong_arguments_are_type_errors(arguments):
    with pytest.raises(TypeError):
        Benchmark().report_benchmark(**arguments)


def test_a_name_reported_twice_keeps_the_first(reports):
    Benchmark().report_benchmark(wall_time=1)
    with pytest.raises(OSError, match="File already exists"):
        Benchmark().report_benchmark(wall_time=2)
    assert reports()["Benchmark.report_benchmark"].entry[0].wall_time == 1


def test_names_too_long_for_a_file_are_kept_whole(reports):
    names = ["\u00e9" * 300 + end for end in "ab"]
    for name in names:
        Benchmark().report_benchmark(wall_time=1, name=name)
    assert sorted(reports()) == [f"Benchmark.{name}" for name in names]


def test_without_a_prefix_the_printed_reports_can_be_ingested(monkeypatch, capsys, warehouse):
    monkeypatch.delenv("TEST_REPORT_FILE_PREFIX")
    Benchmark().report_benchmark(wall_time=2, name="a")
    Benchmark().measure(int, name="b", warmup=0, max_time=0.01)
    warehouse.ingest(write(capsys.readouterr().out.encode()))
    assert rows(warehouse, "SELECT benchmark, samples IS NULL FROM results ORDER BY 1") == [
        ("Benchmark.a", True),
        ("Benchmark.b", False),
    ]


def test_run_op_benchmark_returns_tensorflows_dict_and_copies_extras(reports, monkeypatch):
    calls, extras, ticks = [], {"size": 8}, iter([0, 1, 0, 5, 0, 2, 0, 4])
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))
    found = Benchmark().run_op_benchmark(
        session(calls), "op", {"x": 1}, min_iters=4, extras=extras, mbs=6, store_memory_usage=False
    )
    assert calls == [("op", {"x": 1})] * 6
    assert extras == {"size": 8}
    assert found == {
        "iters": 4,
        "wall_time": 3,
        "throughput": 2,
        "name": None,
        "extras": {"size": 8, "wall_time_mean": 3, "wall_time_stdev": pytest.approx(1.82574186)},
    }
    entry = reports()["Benchmark.run_op_benchmark"].entry[0]
    assert (list(entry.extras), entry.samples) == (["size"], [1, 5, 2, 4])


@pytest.mark.parametrize(("iters", "wall_time", "rate"), [(1, 0, 0), (0, -1, -6)])
def test_a_time_of_zero_gives_neither_an_error_nor_a_value(
    monkeypatch, warehouse, iters, wall_time, rate
):
    with monkeypatch.context() as patch:
        patch.setattr(time, "perf_counter", lambda: 1.0)
        found = Benchmark().run_op_benchmark(session([]), "op", min_iters=iters, mbs=6)
    assert (found["wall_time"], found["throughput"]) == (wall_time, rate)
    assert warehouse.ingest("reports").results_added == 0


def test_an_override_of_report_benchmark_still_sees_op_benchmarks(reports):
    class Tagged(Benchmark):
        def report_benchmark(self, iters, wall_time, extras, name, throughput):
            super().report_benchmark(iters=iters, wall_time=wall_time, name="renamed")

    Tagged().run_op_benchmark(session([]), "op")
    assert len(reports()["Tagged.renamed"].entry[0].samples) == 10


def test_one_failure_does_not_stop_the_rest(reports):
    class Broken(Benchmark):
        def __init__(self):
            raise RuntimeError("no device")

        def benchmark_any(self): ...

    class Mixed(Benchmark):
        def benchmark_a(self):
            raise SystemExit(0)

        def benchmark_b(self):
            for n in (0, 1):
                self.measure(lambda n=n: 1 / n, parameters={"n": n}, warmup=0, max_time=0)

        def benchmark_c(self):
            raise SkipTest("needs two GPUs")

    assert run_main() == 1
    entries = {name: file.entry[0] for name, file in reports().items()}
    assert {name: (e.status, e.status_message[:17]) for name, e in entries.items()} == {
        "Broken.benchmark_any": (BenchmarkEntry.ERROR, "RuntimeError: no "),
        "Mixed.benchmark_a": (BenchmarkEntry.ERROR, "SystemExit: 0"),
        "Mixed.benchmark_b/n=0": (BenchmarkEntry.ERROR, "ZeroDivisionError"),
        "Mixed.benchmark_b/n=1": (BenchmarkEntry.OK, "the budget ran ou"),
        "Mixed.benchmark_c": (BenchmarkEntry.SKIPPED, "needs two GPUs"),
    }


def test_a_failure_after_a_report_is_recorded_too(warehouse):
    class Late(Benchmark):
        def benchmark_it(self):
            self.report_benchmark(wall_time=1)
            raise AssertionError("wrong result")

    assert run_main() == 1
    warehouse.ingest("reports")
    assert rows(warehouse, "SELECT status FROM entries ORDER BY 1") == [("error",), ("ok",)]


@pytest.mark.parametrize(
    ("arguments", "ran"),
    [
        ([], ["Child.benchmark_one", "Child.benchmark_two"]),
        (["--benchmark_filter=all"], ["Child.benchmark_one", "Child.benchmark_two"]),
        (["--benchmark_filter=class.Child.*one"], ["Child.benchmark_one"]),
        (["-benchmark_filter=(?=t)two", "--mine=1"], ["Child.benchmark_two"]),
        (["--benchmark_filter", "two"], ["Child.benchmark_two"]),
        (["--benchmarks=one"], ["Child.benchmark_one"]),
    ],
)
def test_the_filter_and_abstract_classes(reports, arguments, ran):
    class Base(Benchmark):
        benchmark_size = 3

        @classmethod
        def is_abstract(cls):
            return cls is Base

        def benchmark_one(self):
            self.report_benchmark(wall_time=1)

    class Child(Base):
        def benchmark_two(self):
            self.report_benchmark(wall_time=1)

    assert (Benchmark.is_abstract(), Child.is_abstract()) == (True, False)
    assert run_main(*arguments) == 0
    assert sorted(reports()) == ran


@pytest.mark.parametrize(
    ("argument", "status"),
    [("--benchmark_filter=none", 3), ("--benchmark_filter=(", 2), ("--benchmark_fliter=a", 2)],
)
def test_a_filter_that_runs_nothing_exits_with_an_error(argument, status):
    class One(Benchmark):
        def benchmark_a(self): ...

    assert run_main(argument) == status
