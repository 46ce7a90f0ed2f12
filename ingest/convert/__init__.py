"""The one converter from TestResults messages to tables. No step loops over entries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from benchhouse.ingest.convert.columns import Columns
from benchhouse.ingest.convert.entries import entries_table, gather_entries
from benchhouse.ingest.convert.filing import FiledRun
from benchhouse.ingest.convert.ops import ops_table
from benchhouse.ingest.convert.results import results_table
from benchhouse.ingest.convert.runs import run_row
from benchhouse.ingest.convert.traces import trace_events_table
from benchhouse.warehouse.store.tables import ROW_COUNTS, build_table


@dataclass(frozen=True)
class Converted:
    """The `runs` rows, which the warehouse has yet to stamp, and the other tables."""

    runs: list[dict[str, Any]]
    tables: dict[str, pa.Table]


def convert(
    runs: Sequence[FiledRun], run_ids: Sequence[str], wires: pa.BinaryArray, bulk: Columns
) -> Converted:
    entries = gather_entries(bulk, run_ids)
    built = {
        "entries": (entries_table(entries), entries.run),
        "results": results_table(entries),
        "ops": ops_table(entries),
        "trace_events": trace_events_table(bulk, run_ids),
    }
    rows = [{"run_id": run_id, **run_row(run)} for run_id, run in zip(run_ids, runs, strict=True)]
    for name, (_, run_of_row) in built.items():
        counts = np.bincount(run_of_row, minlength=len(runs)).tolist()
        for row, count in zip(rows, counts, strict=True):
            row[ROW_COUNTS[name]] = count
    messages = {
        "run_id": pa.array(run_ids, pa.string()),
        "message": wires,
    }
    tables = {name: table for name, (table, _) in built.items()}
    return Converted(rows, tables | {"messages": build_table("messages", messages)})
