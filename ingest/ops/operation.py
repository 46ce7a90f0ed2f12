"""An operation as plain values, and its key."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchhouse.ingest.ops.attributes import (
    attribute_value,
    dtype_name,
    tensor_shape,
    whole_numbers,
)
from benchhouse.ingest.schema.messages import OpInfo

Shape = tuple[int, ...]
_KEY_DIGITS = 16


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
        contents = {n: whole_numbers(tensor.value) for n, tensor in enumerate(op.inputs)}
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
