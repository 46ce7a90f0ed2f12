"""An operation as plain values, with its key and its conversion from and to an OpInfo."""

import hashlib
import json
import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchhouse.ingest.schema.messages import (
    AttrValue,
    DataType,
    OpInfo,
    TensorProto,
    TensorShapeProto,
)

Shape = tuple[int, ...]
_KEY_DIGITS = 16
# NumPy's names for the types that TensorFlow or ONNX call something else.
DTYPE_NAMES = {"float": "float32", "double": "float64", "half": "float16"}
_KINDS = ((bytes, "s"), (float, "f"))


class Tensor(NamedTuple):
    dtype: str | None
    shape: tuple[int | None, ...] | None

    @property
    def dims(self) -> Shape:
        """The shape. Raises ValueError if any of its sizes is unknown."""
        if self.shape is None or None in self.shape:
            raise ValueError("unknown shape")
        return tuple(size or 0 for size in self.shape)

    @property
    def elements(self) -> int:
        return math.prod(self.dims)

    def shaped(self, *shape: int | None) -> "Tensor":
        return Tensor(self.dtype, shape)


@dataclass(frozen=True)
class Operation:
    """An operation. Only `name`, `inputs` and `attributes` go into its key.

    `operands` are further inputs, such as a bias, that add to the cost but do not change the key.
    """

    name: str
    inputs: tuple[Tensor, ...]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[Tensor, ...] = ()
    operands: tuple[Tensor, ...] = ()
    op_pass: str = ""
    layout: str = ""
    fused: str = ""
    # The contents of constant inputs that are indices, by position.
    constants: dict[int, list[int]] = field(default_factory=dict)

    @classmethod
    def written_as(cls, op: OpInfo) -> "Operation":
        # Attributes that start with _ are TensorFlow's bookkeeping.
        names = sorted(name for name in op.attr if not name.startswith("_"))
        contents = {n: _whole_numbers(tensor.value) for n, tensor in enumerate(op.inputs)}
        return cls(
            op.op,
            tuple(map(_tensor, op.inputs)),
            {name: attribute_value(op.attr[name]) for name in names},
            tuple(map(_tensor, op.outputs)),
            op_pass=op.op_pass,
            layout=op.layout,
            fused=op.fused,
            constants={n: numbers for n, numbers in contents.items() if numbers is not None},
        )

    @property
    def key(self) -> str:
        """The `op_key`. Warehouses store it, so neither this nor a canonical form may change."""
        identity = json.dumps([self.name, self.inputs, self.attributes], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:_KEY_DIGITS]


def _tensor(tensor: OpInfo.TensorProperties) -> Tensor:
    shape = tensor_shape(tensor)
    dtype = dtype_name(tensor.dtype)
    return Tensor(dtype and dtype.removesuffix("_ref"), None if shape is None else tuple(shape))


def dtype_name(dtype: int) -> str | None:
    if not dtype:
        return None
    if dtype not in DataType.values():
        return f"dtype_{dtype}"
    base, ref, _ = DataType.Name(dtype).removeprefix("DT_").lower().partition("_ref")
    return DTYPE_NAMES.get(base, base) + ref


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


def _whole_numbers(tensor: TensorProto) -> list[int] | None:
    """The values of an int32 or int64 constant, or None for any other tensor."""
    code = {"int32": "i", "int64": "q"}.get(dtype_name(tensor.dtype) or "")
    if code is None or len(tensor.tensor_content) % struct.calcsize(code):
        return None
    packed = [number for (number,) in struct.iter_unpack(f"<{code}", tensor.tensor_content)]
    return packed or [*tensor.int_val, *tensor.int64_val]


_DTYPE_NUMBERS = {dtype_name(number): number for number in DataType.values()}
