"""`check -- COMMAND`: rerunning suspects."""

import re
import sys
from pathlib import Path

import pytest
from support import add, git, git_commit, make_run, proposal, rows, verdicts, write

from benchhouse import GPUInfo, UsageError
from benchhouse.workflows.command import Command, run_command
from benchhouse.workflows.harnesses import as_filter

SUITE = """
import sys
from benchhouse import Benchmark, main

class B(Benchmark):
    def benchmark_first(self):
        print("first", file=open("ran", "a"))
        self.report_benchmark(name="a", wall_time=float(sys.argv[1]))
        self.report_benchmark(name="sibling", wall_time=5)

    def benchmark_second(self):
        print("second", file=open("ran", "a"))
        self.report_benchmark(name="b", wall_time=1)

main()
"""
LEVELS = {"B.a": 1, "B.sibling": 1, "B.b": 1}
SUSPECT = LEVELS | {"B.a": {"wall_time": 1.12, "origin": "B.benchmark_first"}}


def command(seconds):
    return [sys.executable, str(write(SUITE.encode(), "bench.py")), str(seconds)]


def suspected(warehouse, commits=("c1", "c2", "c3", "pr"), **fields):
    """Add a history that is so short and so noisy that a slowdown of 12% is only a suspect."""
    *past, commit = commits
    history = [
        make_run(dict.fromkeys(LEVELS, level), commit=name, day=day, **fields)
        for day, (name, level) in enumerate(zip(past, [1, 1.05, 0.97], strict=True), 1)
    ]
    add(warehouse, *history, proposal(SUSPECT, commit=commit, **fields))


@pytest.mark.parametrize(
    ("seconds", "verdict", "status", "runs"), [(1.12, "regressed", 1, 2), (1, "unchanged", 0, 1)]
)
def test_only_suspects_are_rerun_until_they_settle(warehouse, cli, seconds, verdict, status, runs):
    suspected(warehouse, build_configuration={"mode": "opt"})
    outcome = cli("check", "--commit", "pr", "--format", "json", "--", *command(seconds))
    assert outcome.status == status
    assert {r["benchmark"]: (r["verdict"], r["runs"]) for r in outcome.json["results"]} == {
        "B.a": (verdict, 1 + runs),
        "B.b": ("unchanged", 1),
        "B.sibling": ("unchanged", 1),
    }
    assert Path("ran").read_text().split() == ["first"] * runs
    stored = "SELECT DISTINCT commit_id, run_mode, machine FROM runs WHERE tags['rerun'] NOTNULL"
    assert rows(warehouse, stored) == [("pr", "presubmit", "gpu")]


def test_reruns_are_bounded(warehouse):
    suspected(warehouse)
    assert verdicts(warehouse.check("pr"))["B.a"] == "suspect"
    assert verdicts(warehouse.check("pr", command=command(1.12), reruns=1))["B.a"] == "suspect"
    assert Path("ran").read_text().split() == ["first"]


def test_without_suspects_nothing_runs(warehouse):
    add(warehouse, make_run(LEVELS), proposal(LEVELS))
    assert warehouse.check("pr", command=command(1)).passed
    assert not Path("ran").exists()


def test_a_rerun_that_gives_no_value_does_not_pass_and_is_not_stored(warehouse, cli):
    suspected(warehouse)
    outcome = cli("check", "--commit", "pr", "--junit", "j.xml", "--", "false")
    assert outcome.status == 3
    assert "no value for B.a: the command exited with status 1" in outcome.out
    assert "<error" in Path("j.xml").read_text()
    assert warehouse.check("pr").passed


def test_another_kind_of_gpu_cannot_clear_a_suspect(warehouse):
    machine = make_run().machine_configuration
    machine.device_info.add().Pack(GPUInfo(model="Imaginary 9000"))
    suspected(warehouse, machine_configuration=machine)
    check = warehouse.check("pr", command=command(1))
    assert verdicts(check)["B.a"] == "suspect"
    assert "this host has no Imaginary 9000" in check.notes[-1]


@pytest.mark.usefixtures("repository")
def test_another_checkout_cannot_clear_a_suspect(warehouse):
    commits = [git_commit(name) for name in ("one", "two", "three", "measured")]
    commit = commits[-1]
    suspected(warehouse, commits)
    git("add", write(b"a fix", "kernel.cu"))
    with pytest.raises(UsageError, match="uncommitted edits"):
        warehouse.check(commit, command=command(1))
    git_commit("later")
    with pytest.raises(UsageError, match="is checked out"):
        warehouse.check(commit, command=command(1))


def test_suspects_on_two_machines_need_the_machine_option(warehouse):
    suspected(warehouse, machine="one")
    add(warehouse, *(make_run({"B.a": v}, commit=f"c{v}", machine="two") for v in (1, 1.05, 0.97)))
    add(warehouse, proposal({"B.a": 1.12}, machine="two"))
    with pytest.raises(UsageError, match="--machine"):
        warehouse.check("pr", command=command(1))
    assert warehouse.check("pr", command=command(1), machine="two").rerun == ()


def test_any_program_can_take_the_suspects_as_a_filter(warehouse):
    suspected(warehouse)
    script = """echo "$0" > asked
    echo 'entry { name: "B.a" wall_time: 1 }' > "$TEST_REPORT_FILE_PREFIX"a"""
    assert warehouse.check("pr", command=["sh", "-c", script, "{filter}"]).rerun == ()
    assert Path("asked").read_text() == "\\.B\\.benchmark_first$\n"


@pytest.mark.parametrize(
    ("name", "picked", "left"),
    [
        ("Conv.benchmark_a", "__main__.Conv.benchmark_a", "__main__.Conv.benchmark_ab"),
        ("Conv.own_name", "__main__.Conv.benchmark_a", "__main__.Deconv.benchmark_a"),
        ("BM_x<a+b>/k=[1.5]", "BM_x<a+b>/k=[1.5]", "BM_x<a+b>/k=[1.5]/8"),
    ],
)
def test_the_filter_picks_what_reports_a_name(name, picked, left):
    pattern = as_filter({name: ""})
    assert re.search(pattern, picked)
    assert not re.search(pattern, left)
    assert "=" not in pattern


def test_a_rerun_that_crashes_after_its_value_does_not_pass(warehouse):
    suspected(warehouse)
    script = """echo 'entry { name: "B.a" wall_time: 1 }' > "$TEST_REPORT_FILE_PREFIX"a; kill $$"""
    check = warehouse.check("pr", command=["sh", "-c", script])
    assert (check.passed, "killed by signal 15" in check.notes[-1]) == (False, True)


SHAPES = """
from benchhouse import Benchmark, main

class B(Benchmark):
    def benchmark_all(self):
        a, b = (self.measure(int, name=name, warmup=0, max_time=0) for name in "ab")
        self.report_benchmark(name="ratio", wall_time=a.wall_time / b.wall_time)

main()
"""


@pytest.mark.parametrize(
    ("wanted", "timed"),
    [
        ({"B.a": "B.benchmark_all:measure"}, ["B.a"]),
        ({"B.a": ""}, ["B.a", "B.b", "B.ratio"]),
        ({"B.ratio": "B.benchmark_all"}, ["B.a", "B.b", "B.ratio"]),
    ],
)
def test_a_measurement_is_skipped_only_if_nothing_can_depend_on_it(wanted, timed):
    program = Command(arguments=[sys.executable, str(write(SHAPES.encode(), "bench.py"))])
    result = run_command(program, only=wanted)
    assert sorted(e.name for e in result.run.entries.entry if e.wall_time > 0) == timed
    assert result.problems == []
