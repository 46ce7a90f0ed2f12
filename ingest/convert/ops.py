"""The `ops` table: one row for each entry that has an OpInfo."""

from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from benchhouse.ingest.convert.columns import Indices
from benchhouse.ingest.convert.entries import Entries, finite
from benchhouse.ingest.ops.describe import describe_op
from benchhouse.ingest.schema.messages import OpInfo
from benchhouse.warehouse.store.tables import SCHEMAS, build_table


def ops_table(entries: Entries) -> tuple[pa.Table, Indices]:
    """The table, and for each row the position of its run."""
    infos = entries.columns["op_info"]
    rows = infos.parents
    if infos.is_empty:
        return SCHEMAS["ops"].empty_table(), rows
    # The same operations come in run after run, so each distinct one is described once.
    encoded = infos.items.dictionary_encode()
    described = [_described(wire) for wire in encoded.dictionary.to_pylist()]
    schema = pa.schema(SCHEMAS["ops"].field(name) for name in described[0])
    details = pa.Table.from_pylist(described, schema).take(encoded.indices)
    columns = {
        **entries.keys_at(rows),
        **dict(zip(details.column_names, details.columns, strict=True)),
    }
    for column, field in (("flops", "flops"), ("bytes", "bytes_moved")):
        columns[column] = pc.coalesce(finite(entries.columns[field].take(rows)), columns[column])
    return build_table("ops", columns), entries.run[rows]


@lru_cache(maxsize=2**14)
def _described(wire: bytes) -> dict[str, Any]:
    return describe_op(OpInfo.FromString(wire))
