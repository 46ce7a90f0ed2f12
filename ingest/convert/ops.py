"""The `ops` table: one row for each entry that has an OpInfo."""

import json
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from benchhouse.ingest.convert.columns import Indices
from benchhouse.ingest.convert.entries import Entries, finite
from benchhouse.ingest.ops.canonical import canonical
from benchhouse.ingest.ops.costs import cost_of
from benchhouse.ingest.ops.operation import Operation, attribute_value, dtype_name, tensor_shape
from benchhouse.ingest.schema.messages import OpInfo
from benchhouse.warehouse.store.tables import SCHEMAS, build_table

_LARGEST_COUNT = 1e300


def ops_table(entries: Entries) -> tuple[pa.Table, Indices]:
    """Build the table, and return it with the index of each row's run."""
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


def describe_op(op: OpInfo) -> dict[str, Any]:
    """An OpInfo's columns in `ops`. The key and the costs come from its canonical form."""
    form, is_canonical = canonical(Operation.written_as(op))
    cost = cost_of(form, is_canonical)._asdict()
    attributes = {name: attribute_value(op.attr[name]) for name in sorted(op.attr)}
    return {
        "op": op.op,
        "op_key": form.key,
        "input_dtypes": [dtype_name(tensor.dtype) for tensor in op.inputs],
        "input_shapes": [tensor_shape(tensor) for tensor in op.inputs],
        "output_dtypes": [dtype_name(tensor.dtype) for tensor in op.outputs],
        "output_shapes": [tensor_shape(tensor) for tensor in op.outputs],
        "attributes": [
            (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            for name, value in attributes.items()
        ],
        "device_type": op.device.type or None,
        "device_model": op.device.model or None,
        "pass": form.op_pass or "forward",
        "algorithm": op.algorithm or None,
        "layout": form.layout or None,
        "fused": form.fused or None,
        "heuristic": op.heuristic if op.HasField("heuristic") else None,
        **{
            name: None if count is None or count > _LARGEST_COUNT else float(count)
            for name, count in cost.items()
        },
    }
