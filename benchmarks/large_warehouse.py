"""Peak memory with 100 million results: 12,000 series of 8,400 commits, and one proposed change.

It needs 8 GB of disk. A folder that is given keeps the warehouse for the next time.
"""

import shutil
import tempfile
import time
from pathlib import Path

import typer
from history_cost import SERIES, Runs
from measure import Figure, command, peak_megabytes, report

from benchhouse import Warehouse

_MACHINES = ("gpu", "other")
_CHUNKS, _RUNS_IN_A_CHUNK = 12, 700


def fill(warehouse, inputs, runs):
    for _ in range(_CHUNKS):
        last = runs.write(inputs, _RUNS_IN_A_CHUNK)
        warehouse.ingest(inputs, jobs=None)
        warehouse.ingest(last, machine=_MACHINES[1])
        shutil.rmtree(inputs)
    warehouse.ingest(runs.write(inputs), run_mode="presubmit")


def main(folder: Path | None = None):
    runs, figures = Runs(SERIES), []
    queries = [
        f"history benchmark={runs.names[0]}",
        "compare_commits base=c1 head=c8000",
        "compare_machines base={} head={}".format(*_MACHINES),
        "drift since=c100",
        *("compare_run_modes", "latest", "noisiest", "coverage_gaps"),
        *("achieved", "fastest_algorithm", "roofline"),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        warehouse = Warehouse(folder or Path(scratch, "warehouse"))
        if not warehouse.path.exists():
            fill(warehouse, Path(scratch, "in"), runs)
        for words in map(str.split, ["compact", *(f"query {q}" for q in queries), "changes"]):
            start = time.perf_counter()
            peak = peak_megabytes([command("benchhouse"), *words, "-w", warehouse.path])
            name = f"MB: {' '.join(words[:2])}, in {time.perf_counter() - start:.0f} s"
            figures.append(Figure(name, peak, at_most=4000))
            print(name, round(peak), flush=True)
    report(figures)


if __name__ == "__main__":
    typer.run(main)
