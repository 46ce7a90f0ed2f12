"""The `trace_events` table."""

from collections.abc import Sequence

import pyarrow as pa

from benchhouse.ingest.convert.columns import Columns, Indices
from benchhouse.ingest.convert.entries import labels, optional_text
from benchhouse.warehouse.store.tables import build_table


def trace_events_table(bulk: Columns, run_ids: Sequence[str]) -> tuple[pa.Table, Indices]:
    """The table, and for each row the position of its run."""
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
