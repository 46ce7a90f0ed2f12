"""An OpInfo as the columns of `ops`."""

import hashlib
import json
from typing import Any

from ingest.schema.messages import AttrValue, DataType, OpInfo, TensorProto, TensorShapeProto

# NumPy's names, where they are not TensorFlow's with the DT_ taken off.
_DTYPE_NAMES = {"float": "float32", "double": "float64", "half": "float16"}
_KEY_DIGITS = 16


def describe_op(op: OpInfo) -> dict[str, Any]:
    attributes = {name: attribute_value(op.attr[name]) for name in sorted(op.attr)}
    inputs = {
        "input_dtypes": [dtype_name(tensor.dtype) for tensor in op.inputs],
        "input_shapes": [_tensor_shape(tensor) for tensor in op.inputs],
    }
    # Outputs follow from the rest, and some writers leave them out. Attributes that start
    # with _ are TensorFlow's bookkeeping.
    defining = {name: value for name, value in attributes.items() if not name.startswith("_")}
    identity = json.dumps([op.op, *inputs.values(), defining])
    return {
        "op": op.op,
        "op_key": hashlib.sha256(identity.encode()).hexdigest()[:_KEY_DIGITS],
        **inputs,
        "output_dtypes": [dtype_name(tensor.dtype) for tensor in op.outputs],
        "output_shapes": [_tensor_shape(tensor) for tensor in op.outputs],
        "attributes": [
            (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            for name, value in attributes.items()
        ],
        "device_type": op.device.type or None,
        "device_model": op.device.model or None,
    }


def dtype_name(dtype: int) -> str | None:
    if not dtype:
        return None
    if dtype not in DataType.values():
        return f"dtype_{dtype}"
    base, ref, _ = DataType.Name(dtype).removeprefix("DT_").lower().partition("_ref")
    return _DTYPE_NAMES.get(base, base) + ref


def _tensor_shape(tensor: OpInfo.TensorProperties) -> list[int | None] | None:
    return _dimensions(tensor.shape) if tensor.HasField("shape") else None


def _dimensions(shape: TensorShapeProto) -> list[int | None] | None:
    if shape.unknown_rank:
        return None
    return [dim.size if dim.size >= 0 else None for dim in shape.dim]


def attribute_value(attribute: AttrValue) -> Any:
    """The attribute as plain JSON data. A tensor gives its type and shape, not its contents."""
    kind = attribute.WhichOneof("value")
    if kind == "list":
        lists = attribute.list.ListFields()
        return [_plain(field.name, item) for field, items in lists for item in items]
    return None if kind is None else _plain(kind, getattr(attribute, kind))


def _plain(kind: str, value: Any) -> Any:
    match kind:
        case "s":
            return value.decode(errors="backslashreplace")
        case "f":
            return _shortest_float32(value)
        case "type":
            return dtype_name(value)
        case "shape":
            return _dimensions(value)
        case "tensor":
            return _tensor_outline(value)
        case "func":
            attributes = {name: attribute_value(value.attr[name]) for name in sorted(value.attr)}
            return {"name": value.name, "attr": attributes}
    return value


def _tensor_outline(tensor: TensorProto) -> dict[str, Any]:
    return {"dtype": dtype_name(tensor.dtype), "shape": _dimensions(tensor.tensor_shape)}


def _shortest_float32(value: float) -> float:
    """0.1 rather than 0.10000000149011612."""
    shortened = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next((short for short in shortened if AttrValue(f=short).f == value), value)
