"""An OpInfo as the columns of `ops`."""

import json
from typing import Any

from benchhouse.ingest.ops.attributes import attribute_value, dtype_name, tensor_shape
from benchhouse.ingest.ops.canonical import canonical
from benchhouse.ingest.ops.costs import cost_of
from benchhouse.ingest.ops.operation import Operation
from benchhouse.ingest.schema.messages import OpInfo

_LARGEST_COUNT = 1e300


def describe_op(op: OpInfo) -> dict[str, Any]:
    """Shapes and attributes are as written. The key and the costs are the canonical form's."""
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
