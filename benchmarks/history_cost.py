"""Measure what a long history of 12,000 series costs. Times are medians of whole processes."""

import itertools
import statistics
import tempfile
from pathlib import Path

import numpy as np
import psutil
import typer
from measure import Figure, command, report, seconds

from benchhouse import TestResults, Warehouse

SERIES = 12_000
# This stands for each time in the template run, so that its bytes can be found and replaced.
_PLACEHOLDER = 1.2345678912345e-300


class Runs:
    """Writes runs by putting new times into one serialized run, which is faster than protobuf."""

    def __init__(self, series, enrich=lambda run: None, step_every=None):
        run = TestResults()
        self.names = [f"attention/forward/heads={n % 40}/length={n}" for n in range(series)]
        for name in self.names:
            run.entries.entry.add(name=name, iters=100, wall_time=_PLACEHOLDER)
        enrich(run)
        self._wire = np.frombuffer(run.SerializeToString(), np.uint8).copy()
        pieces = self._wire.tobytes().split(np.float64(_PLACEHOLDER).tobytes())
        starts = np.cumsum([len(piece) + 8 for piece in pieces[:-1]]) - 8
        self._times = (starts[:, None] + np.arange(8)).ravel()
        self._rng = np.random.default_rng(0)
        self._levels = self._rng.lognormal(-8, 1, series)
        self._numbers = itertools.count()
        self._step_every = step_every

    def write(self, folder, count=1):
        folder.mkdir(exist_ok=True)
        for number in itertools.islice(self._numbers, count):
            if self._step_every and number % self._step_every == 0:
                start = self._rng.integers(len(self._levels))
                self._levels[start : start + 20] *= 1.1
            times = self._levels * self._rng.normal(1, 0.01, len(self._levels))
            self._wire[self._times] = times.view(np.uint8)
            head = TestResults(
                name="suite", machine="gpu", start_time=1_600_000_000 + 3600 * number
            )
            head.commit_id.hash = self.commit = f"c{number}"
            path = folder / f"{number:06}"
            path.write_bytes(head.SerializeToString() + self._wire.tobytes())
        return path


def timed(program, warehouse, *arguments, times=3):
    whole = [command(program), *arguments, "-w", warehouse.path]
    return statistics.median(seconds(whole) for _ in range(times))


def with_history(folder, count):
    runs, warehouse, inputs = Runs(SERIES), Warehouse(folder / "w"), folder / "in"
    folder.mkdir()
    runs.write(inputs, count)
    first, again = (timed("bench-ingest", warehouse, inputs, times=times) for times in (1, 3))
    size = sum(path.stat().st_size for path in inputs.iterdir())
    compaction = warehouse.compact()
    check = timed("benchhouse", warehouse, "check", "--commit", runs.commit)
    before = psutil.Process().io_counters().read_chars
    warehouse.query("history", benchmark=runs.names[SERIES // 2])
    read = psutil.Process().io_counters().read_chars - before
    more = [timed("bench-ingest", warehouse, runs.write(inputs), times=1) for _ in range(5)]
    results = sum(path.stat().st_size for path in warehouse.path.glob("results/*"))
    figures = [
        Figure(f"{count} runs: seconds to ingest them", first),
        Figure("times as fast a second time", first / again, at_least=3),
        Figure("size over the input's, as ingested", compaction.bytes_before / size, at_most=0.5),
        Figure("size over the input's, compacted", compaction.bytes_after / size, at_most=0.5),
        Figure("share of results/ read for one history", read / results, at_most=0.1),
    ]
    return check, statistics.median(more), figures


def after_small_ingests(folder, count):
    runs, one_by_one, at_once = Runs(100), Warehouse(folder / "many"), Warehouse(folder / "one")
    for _ in range(count):
        one_by_one.ingest(runs.write(folder / "small"))
    at_once.ingest(folder / "small")
    yield Figure(f"batches after {count} small ingests", one_by_one.info().batches)
    for query in (["latest"], ["history", f"benchmark={runs.names[0]}"]):
        slow, fast = (timed("benchhouse", w, "query", *query) for w in (one_by_one, at_once))
        yield Figure(f"times as long as after one ingest: {query[0]}", slow / fast, at_most=2)


def main(small_ingests: int = 5000, history: bool = True):
    figures = []
    with tempfile.TemporaryDirectory() as scratch:
        if history:
            short, long = (with_history(Path(scratch, str(n)), n) for n in (150, 1500))
            figures += long[2]
            for n, name in enumerate(["check", "ingest of one more run"]):
                figures.append(Figure(f"seconds with 150 runs: {name}", short[n]))
                figures.append(Figure("times as long with 1,500", long[n] / short[n], at_most=1.5))
        if small_ingests:
            figures += after_small_ingests(Path(scratch), small_ingests)
    report(figures)


if __name__ == "__main__":
    typer.run(main)
