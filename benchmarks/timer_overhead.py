"""Compare the times that `measure` and pytest-benchmark report for an empty function."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Figure, report

from benchhouse import BenchmarkEntries

ROUNDS = 7
OURS = """
from benchhouse import Benchmark
Benchmark().measure(lambda: None, name="empty")
"""
THEIRS = """
def test_empty(benchmark):
    benchmark(lambda: None)
"""


def ours(folder):
    variables = os.environ | {"TEST_REPORT_FILE_PREFIX": f"{folder}/ours-"}
    subprocess.run([sys.executable, "-c", OURS], env=variables, check=True, capture_output=True)
    (path,) = folder.glob("ours-*")
    return BenchmarkEntries.FromString(path.read_bytes()).entry[0].wall_time


def theirs(folder):
    (folder / "test_empty.py").write_text(THEIRS)
    command = [sys.executable, "-m", "pytest", "--benchmark-json=theirs.json"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return json.loads((folder / "theirs.json").read_text())["benchmarks"][0]["stats"]["median"]


def main():
    pairs = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            pairs.append((ours(Path(folder)), theirs(Path(folder))))
    own, other = map(statistics.median, zip(*pairs, strict=True))
    report(
        [
            Figure("nanoseconds a call, Benchmark.measure", own * 1e9),
            Figure("nanoseconds a call, pytest-benchmark", other * 1e9),
            Figure("ours as a share of theirs", own / other, at_most=1),
        ]
    )


if __name__ == "__main__":
    main()
