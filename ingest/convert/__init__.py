"""Converting TestResults messages to tables. For speed, no step loops over entries in Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from benchhouse.ingest.convert.columns import Columns, Indices
from benchhouse.ingest.convert.entries import entries_table, gather_entries, labels, optional_text
from benchhouse.ingest.convert.filing import FiledRun
from benchhouse.ingest.convert.ops import ops_table
from benchhouse.ingest.convert.results import results_table
from benchhouse.ingest.convert.runs import run_row
from benchhouse.warehouse.store.tables import ROW_COUNTS, build_table


def convert(
    runs: Sequence[FiledRun], run_ids: Sequence[str], wires: pa.BinaryArray, bulk: Columns
) -> tuple[list[dict[str, Any]], dict[str, pa.Table]]:
    """Return the `runs` rows, which still lack `written_at`, and the other tables."""
    entries = gather_entries(bulk, run_ids)
    # Each table comes with the index of the run that each of its rows belongs to.
    built = {
        "entries": (entries_table(entries), entries.run),
        "results": results_table(entries),
        "ops": ops_table(entries),
        "trace_events": _trace_events_table(bulk, run_ids),
    }
    rows = [{"run_id": run_id, **run_row(run)} for run_id, run in zip(run_ids, runs, strict=True)]
    for name, (_, run_of_row) in built.items():
        counts = np.bincount(run_of_row, minlength=len(runs)).tolist()
        for row, count in zip(rows, counts, strict=True):
            row[ROW_COUNTS[name]] = count
    tables = {name: table for name, (table, _) in built.items()}
    messages = {"run_id": pa.array(run_ids, pa.string()), "message": wires}
    return rows, tables | {"messages": build_table("messages", messages)}


def _trace_events_table(bulk: Columns, run_ids: Sequence[str]) -> tuple[pa.Table, Indices]:
    traces = bulk["traces"]
    events = traces.items["events"]
    run = traces.parents[events.parents]
    columns = {
        "run_id": labels(run, run_ids),
        "benchmark": optional_text(traces.items["benchmark"]).take(events.parents),
        "start": events.items["start"],
        "duration": events.items["duration"],
        **{
            name: optional_text(events.items[name])
            for name in ("name", "category", "device", "stream")
        },
    }
    return build_table("trace_events", columns), run
