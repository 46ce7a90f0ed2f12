"""Finding the benchmarks and metrics that one run reports more than once."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchhouse.ingest.readers.names import shared_name_warning

_KEY = ("run_id", "benchmark", "metric", "timing_method")
_SPREAD = "_stddev"


def shared_name_warnings(results: pa.Table) -> Iterator[tuple[str, str]]:
    """Yield the id and a warning for each run that has several values of one series."""
    # Each row's dictionary codes are packed into one integer, which wraps if it overflows.
    # That can only make unlike rows look equal, and the exact grouping below sorts those out.
    packed = np.zeros(len(results), np.int64)
    for name in _KEY:
        if results[name].null_count < len(results):
            column = results[name].combine_chunks()
            packed *= len(column.dictionary) + 1
            packed += column.indices.fill_null(len(column.dictionary)).to_numpy()
    if len(packed) and packed.min() >= 0 and packed.max() < 2**32:
        packed = packed.astype(np.uint32)  # sorts twice as fast
    ordered = np.sort(packed)
    alike = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(alike):
        return
    # Google Benchmark follows repetitions with their statistics, also in other tools' formats.
    benchmarks = results["benchmark"].combine_chunks()
    is_spread = pc.ends_with(benchmarks.dictionary, _SPREAD).take(benchmarks.indices)
    keys = results.select(_KEY).filter(pc.or_(pc.is_in(packed, pa.array(alike)), is_spread))
    keys = keys.cast(pa.schema([(name, pa.string()) for name in _KEY]))
    counts = keys.group_by(_KEY, use_threads=False).aggregate([([], "count_all")])
    repeated = counts.filter(counts["count_all"].to_numpy() > 1)
    by_run = repeated.group_by("run_id", use_threads=False).aggregate([("benchmark", "distinct")])
    once = counts.filter(counts["count_all"].to_numpy() == 1)
    spreads = once.filter(pc.ends_with(once["benchmark"], _SPREAD))
    marked = {*zip(spreads["run_id"].to_pylist(), spreads["benchmark"].to_pylist(), strict=True)}
    for run in by_run.to_pylist():
        run_id = run["run_id"]
        if names := [n for n in run["benchmark_distinct"] if (run_id, n + _SPREAD) not in marked]:
            yield run_id, shared_name_warning(names)
