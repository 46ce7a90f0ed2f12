"""Converting the types, shapes and attributes of an OpInfo to plain values and back."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from benchhouse.ingest.schema.messages import (
    AttrValue,
    DataType,
    OpInfo,
    TensorProto,
    TensorShapeProto,
)

# NumPy's names for the types whose TensorFlow name differs by more than the DT_ prefix.
_DTYPE_NAMES = {"float": "float32", "double": "float64", "half": "float16"}
_KINDS = ((bytes, "s"), (float, "f"))


def dtype_name(dtype: int) -> str | None:
    if not dtype:
        return None
    if dtype not in DataType.values():
        return f"dtype_{dtype}"
    base, ref, _ = DataType.Name(dtype).removeprefix("DT_").lower().partition("_ref")
    return _DTYPE_NAMES.get(base, base) + ref


def tensor_shape(tensor: OpInfo.TensorProperties) -> list[int | None] | None:
    return _dimensions(tensor.shape) if tensor.HasField("shape") else None


def _dimensions(shape: TensorShapeProto) -> list[int | None] | None:
    if shape.unknown_rank:
        return None
    return [dim.size if dim.size >= 0 else None for dim in shape.dim]


def attribute_value(attribute: AttrValue) -> Any:
    """Convert an attribute to JSON data. A tensor gives its type and shape, not its contents."""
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
            return {"dtype": dtype_name(value.dtype), "shape": _dimensions(value.tensor_shape)}
        case "func":
            attributes = {name: attribute_value(value.attr[name]) for name in sorted(value.attr)}
            return {"name": value.name, "attr": attributes}
    return value


def _shortest_float32(value: float) -> float:
    """The shortest decimal that is the same float32: 0.1 and not 0.10000000149011612."""
    shortened = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next((short for short in shortened if AttrValue(f=short).f == value), value)


def tensor_info(dtype: str | None, shape: Sequence[int | None] | None) -> OpInfo.TensorProperties:
    tensor = OpInfo.TensorProperties(shape=TensorShapeProto(unknown_rank=shape is None))
    tensor.dtype = _DTYPE_NUMBERS.get(dtype, 0)  # type: ignore[assignment]
    for size in shape or ():
        tensor.shape.dim.add(size=-1 if size is None else size)
    return tensor


def set_attributes(op: OpInfo, attributes: Mapping[str, Any]) -> None:
    for name, value in attributes.items():
        items = value if isinstance(value, list | tuple) else [value]
        items = [item.encode() if isinstance(item, str) else item for item in items]
        kind = next((k for t, k in _KINDS if items and isinstance(items[0], t)), "i")
        if isinstance(value, list | tuple):
            op.attr[name].list.SetInParent()
            getattr(op.attr[name].list, kind).extend(items)
        else:
            setattr(op.attr[name], kind, items[0])


def whole_numbers(tensor: TensorProto) -> list[int] | None:
    """The values of an int32 or int64 constant, or None for any other tensor."""
    code = {"int32": "i", "int64": "q"}.get(dtype_name(tensor.dtype) or "")
    if code is None or len(tensor.tensor_content) % struct.calcsize(code):
        return None
    packed = [number for (number,) in struct.iter_unpack(f"<{code}", tensor.tensor_content)]
    return packed or [*tensor.int_val, *tensor.int64_val]


_DTYPE_NUMBERS = {dtype_name(number): number for number in DataType.values()}
