import random
import shutil
import subprocess
from pathlib import Path

import pytest
from bisecting import make_history, noise
from support import ROOT, git, rows, write

from benchhouse import Warehouse
from benchhouse.workflows.command import Command, run_command

pytestmark = pytest.mark.integration


def test_bisect_finds_a_10_percent_step_in_3_percent_noise_with_outliers(tmp_path, monkeypatch):
    right = 0
    for seed in range(20):
        Path(tmp_path, str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        git("init", "--initial-branch=main")
        culprit = random.Random(seed).randrange(1, 40)
        commits, command = make_history([1] * culprit + [1.1] * (40 - culprit), noise(seed))
        found = Warehouse().bisect(commits[0], commits[-1], command, benchmark="k")
        right += found.commit_id == commits[culprit]
    print(f"{right} of 20")
    assert right >= 19


@pytest.mark.skipif(not shutil.which("protoc"), reason="no protoc")
def test_the_cpp_example(cli, warehouse, tmp_path):
    subprocess.run(["make", "-C", ROOT / "examples" / "cpp", f"BUILD={tmp_path}/b"], check=True)
    assert cli("run", "--", "b/saxpy").status == 0
    warehouse.ingest("results")
    assert rows(warehouse, "SELECT benchmark, value = list_median(samples) FROM results") == [
        ("saxpy", True)
    ]


GOOGLE_SUITE = r"""
#include <benchmark/benchmark.h>
#include <string>

static void Run(benchmark::State& state) { for (auto _ : state) benchmark::ClobberMemory(); }

int main(int argc, char** argv) {
  for (auto name : {"a", "a.b", "a.benchmark_c", "-a", "f<x, (y|z)*>[1]{2}+?^$", "k=\\é'\"", "all"})
    benchmark::RegisterBenchmark(name, Run)->Iterations(1000);
  for (auto name : {"twice", "twice"}) benchmark::RegisterBenchmark(name, Run)->Iterations(1000);
  benchmark::RegisterBenchmark("repeated", Run)->Arg(8)->Iterations(1000)->Repetitions(3);
  for (int n = 0; n < 3000; ++n)
    benchmark::RegisterBenchmark(("many/" + std::to_string(n) + std::string(60, 'x')).c_str(), Run)
        ->Iterations(1000);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
"""


@pytest.mark.skipif(not Path("/usr/include/benchmark").is_dir(), reason="no Google Benchmark")
def test_google_benchmark_runs_the_wanted_benchmarks():
    write(GOOGLE_SUITE.encode(), "suite.cc")
    subprocess.run(["c++", "suite.cc", "-lbenchmark", "-pthread", "-o", "suite"], check=True)
    command = Command(
        arguments=["./suite", "--benchmark_out={output}", "--benchmark_filter={filter}"]
    )

    def run(only=None):
        with Path("log").open("wb") as log:
            result = run_command(command, only=only, log=log)
        assert result.problems == []
        return result, [entry.name for entry in result.run.entries.entry]

    first, names = run()
    assert len(names) == 3010
    for name in names[:10]:
        expected = names[7:9] if name.startswith("twice") else [name]
        assert run(first.wanted([name]))[1] == expected
    # These names exceed the limit of one argument.
    assert set(names[10:]) == set(run(first.wanted(names[10:]))[1])
