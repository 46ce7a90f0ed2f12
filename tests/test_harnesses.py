"""Other tools' programs as the benchmark command: `{output}`, and `{filter}` in their syntax."""

import re
import sys
from pathlib import Path

import pytest
from support import ROOT, rows, write

from benchhouse.ingest.schema import messages
from benchhouse.workflows.command import Command, run_command
from benchhouse.workflows.harnesses import as_filter, fill_in, wanted_of

NVBENCH = [sys.executable, "-S", str(ROOT / "tests" / "nvbench_stand_in.py")]
PYTEST = [sys.executable, "-m", "pytest", "-p", "pytest_benchmark.plugin"]
SUITE = """
import pytest

def once(benchmark):
    benchmark.pedantic(int, rounds=1)

def test_add(benchmark): once(benchmark)
def test_add_many(benchmark): once(benchmark)

@pytest.mark.parametrize("x", ["a", "a b", "a-b", "a and b", "[a]", "f(a, b=1)", "n::m", "é'\\""])
def test_ids(benchmark, x): once(benchmark)

class TestGroup:
    def test_add(self, benchmark): once(benchmark)
"""


def times(result):
    assert result.problems == []
    return {entry.name: entry.wall_time for entry in result.run.entries.entry}


def shell(script):
    return Command(arguments=["sh", "-c", script, "{filter}"])


def test_pytest_runs_the_wanted_tests_alone():
    write(SUITE.encode(), "suite/test_add.py")
    write(SUITE.encode(), "suite/test_other.py")
    arguments = [*PYTEST, "suite", "--benchmark-json", "{output}", "-k", "{filter}"]
    command = Command(arguments=arguments, variables={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    first = run_command(command)
    names = list(times(first))
    assert len(names) == 22
    for wanted in (names[:11:2], names[1:11:2]):
        assert list(times(run_command(command, only=first.wanted(wanted)))) == wanted


def test_a_parameter_that_may_be_a_marker_excludes_nothing():
    names = ["t.py::t[f(1)]", "t.py::t[f(1, gpu)]"]
    run = messages.TestResults(entries={"entry": [{"name": name} for name in names]})
    assert "gpu" not in fill_in(["-k", "{filter}"], wanted_of([run], names[:1]), Path())[-1]


def test_a_long_selection_for_pytest_compiles_and_covers_its_tests():
    from _pytest.mark.expression import Expression

    for count in (1200, 9000):
        wanted = {f"t.py::t[{n}]": "" for n in range(count)}
        text = fill_in(["pytest", "-k", "{filter}"], wanted, Path())[-1]
        picks = Expression.compile(text).evaluate
        assert len(text) <= 30_000
        assert picks(lambda word: word in "t.py t[1199]")
        assert not picks(lambda word: word in "u.py u[1199]")


@pytest.mark.parametrize(
    ("given", "filled"),
    [
        (["-k{filter}"], ["-k(t.py and test_a[1])"]),
        (["-k", "not slow and {filter}"], ["-k", "not slow and (t.py and test_a[1])"]),
        (["pytest -k '{filter}'"], ["pytest -k '(t.py and test_a[1])'"]),
        (["--benchmark-json", "{filter}"], ["--benchmark-json", ".", "-k", "(t.py and test_a[1])"]),
        (["--match={filter}"], [r"--match=^b/t\.py::test_a\[1]$"]),
    ],
)
def test_the_filter_is_a_keyword_expression_only_where_pytest_takes_one(given, filled):
    assert fill_in(given, {"b/t.py::test_a[1]": ""}, Path()) == filled


@pytest.mark.parametrize(
    ("wanted", "count"),
    [
        (["copy/Elements=1024/Fill ratio=0.25/T=F32", "copy/Elements=4096/Fill ratio=1/T=I64"], 2),
        (["plain", "scan/inclusive/N=2/T=F32"], 2),
        (["scan/inclusive/N=1/T=std::complex<float>", "scan/inclusive/N=1/T=F32"], 2),
        (["2d/N=1"], 14),
    ],
)
def test_nvbench_runs_the_wanted_states_with_the_same_options(wanted, count):
    command = Command(
        arguments=[*NVBENCH, "-b", "{filter}", "--json", "{output}", "--min-time", "2"]
    )
    first = run_command(command)
    again = times(run_command(command, only=first.wanted(wanted)))
    assert (len(again), set(again.values())) == (count, {2})
    assert set(wanted) <= again.keys() <= times(first).keys()


def test_nvbench_on_two_devices_gives_a_name_for_each_and_keeps_its_samples():
    command = Command(
        arguments=[*NVBENCH, "-d", "[0,1]", "--jsonbin", "{output}", "-b", "{filter}"]
    )
    result = run_command(command, only=run_command(command).wanted(["plain/device=1"]))
    assert times(result) == {"plain/device=0": 0.5, "plain/device=1": 1.5}
    assert result.run.entries.entry[0].samples == [0.25, 0.75]


def test_a_stored_run_gives_the_same_selection(cli, warehouse):
    arguments = [*NVBENCH, "--json", "{output}", "-b", "{filter}"]
    assert cli("run", "--", *arguments).status == 0
    stored = messages.TestResults.FromString(next(Path("results").iterdir()).read_bytes())
    only = wanted_of([stored], ["scan/inclusive/N=2/T=F32"])
    assert fill_in(arguments, only, Path())[5:] == [
        "-b",
        "scan/inclusive",
        "-a",
        "N=2",
        "-a",
        "T=F32",
    ]
    warehouse.ingest("results")
    assert rows(warehouse, "SELECT DISTINCT machine FROM results") == [("NVIDIA H100",)]


@pytest.mark.parametrize("path", ["{output}", "{output}.csv"])
def test_a_script_that_writes_a_table_is_asked_by_its_own_names(path):
    script = f"""echo name,n,dtype,time_ms > {path}
    for k in ops.add ops.mul; do echo $k | grep -Eq "$0" && echo $k,8,f32,2 >> {path}; done; true"""
    first = run_command(shell(script))
    names = list(times(first))
    assert len(names) == 2
    assert times(run_command(shell(script), only=first.wanted(names[:1]))) == {names[0]: 0.002}


TABLE = r"printf 'name,time_ms\na,2\n'"


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (": {output}", "it wrote none to {output}"),
        (": > {output}", "it wrote none to {output}"),
        (f"{TABLE} > {{output}}.1; : > {{output}}.2", "the command left {output}.2 empty"),
        ("echo done > {output}", "this report cannot be read"),
        (r"printf 'name,commit,time_ms\na,c1,2\nb,c2,3\n' > {output}", "it holds several runs"),
    ],
)
def test_an_output_without_this_runs_results_is_a_problem(script, problem):
    assert problem in run_command(shell(script)).problems[0]


def test_the_output_may_be_a_folder_with_plots():
    script = rf"mkdir {{output}}; cd {{output}}; {TABLE} > t.csv; printf '\211PNG\0\0' > t.png"
    assert times(run_command(shell(script))) == {"a": 0.002}


def test_run_passes_on_a_readers_warning(cli):
    done = cli("run", "--", "sh", "-c", r"printf 'name,wall_time\na,2\n' > {output}")
    assert (done.status, "taken to be in s" in done.err) == (0, True)


def test_a_long_regular_expression_is_shortened_and_still_covers_its_names():
    names = [f"BM_family{n % 7}<float>/{n}/real_time" for n in range(20_000)]
    pattern = as_filter(dict.fromkeys(names, ""))
    assert len(pattern) <= 30_000
    assert all(re.search(pattern, name) for name in names[::97])
    assert not re.search(pattern, "BM_other/1")


def test_a_name_is_never_taken_for_a_placeholder():
    assert fill_in(["{filter}"], {"a{output}": ""}, Path("x")) == [r"^a\{output}$"]
