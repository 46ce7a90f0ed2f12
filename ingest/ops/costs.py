"""The arithmetic and the memory traffic of an operation. docs/models.md lists the formulas."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

from benchhouse.ingest.ops.canonical import ELEMENTWISE, REDUCTIONS, UNKNOWN
from benchhouse.ingest.ops.operation import Operation, Tensor

# These only hold or reinterpret a tensor, or are evaluated before a model runs.
FREE = (
    *("Constant", "ConstantInput", "ConstantOfShape", "Shape"),
    *("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"),
)
# The multiply-adds and other steps per element. A comparison, division or function is one step.
_PER_ELEMENT = {
    **dict.fromkeys(("Cast", "Concat", "Transpose", "Gather"), (0, 0)),
    **dict.fromkeys(("Relu", "Tanh", "Exp", "Log", "Sqrt", "Erf", "Neg", "Abs"), (0, 1)),
    **{"Reciprocal": (0, 1), "LeakyRelu": (0, 2), "PRelu": (0, 2), "Clip": (0, 2)},
    **{"Sigmoid": (0, 3), "Softplus": (0, 3), "Elu": (0, 4), "Selu": (0, 5), "Gelu": (0, 5)},
    **{"HardSigmoid": (1, 2), "HardSwish": (1, 3), "Softmax": (0, 3), "LogSoftmax": (0, 3)},
    **{"BatchNormalization": (1, 0), "Scale": (1, 0), "LayerNormalization": (2, 3)},
    "TopK": (0, 1),
}
_IN_TRAINING = {"BatchNormalization": _PER_ELEMENT["LayerNormalization"], "Dropout": (0, 2)}
_TANH_GELU = (1, 7)


class Cost(NamedTuple):
    """The cost of one call. A field is None if it is unknown."""

    multiply_adds: int | None = None
    flops: int | None = None
    bytes: int | None = None


def is_free(op: Operation) -> bool:
    return op.name in FREE or (op.name == "Dropout" and op.op_pass in ("", "forward"))


def cost_of(op: Operation, is_canonical: bool) -> Cost:
    if is_free(op):
        return Cost(0, 0, 0)
    with suppress(*UNKNOWN):
        if op.name == "NonMaxSuppression":  # data-dependent, so count one step for each box
            return Cost(0, op.inputs[0].elements, _bytes(op.inputs[:2]))
        if is_canonical:
            multiply_adds, others = _steps(op)
            return Cost(multiply_adds, 2 * multiply_adds + others, _traffic(op))
    return Cost()


def _steps(op: Operation) -> tuple[int, int]:
    """Count the multiply-adds and the other arithmetic steps."""
    if op.op_pass.startswith("backward"):
        return _backward_steps(op)
    name, size_in, size_out = op.name, op.inputs[0].elements, op.outputs[0].elements
    if name in ("Conv", "MatMul"):
        fused_steps = len(op.fused.split("+")) if op.fused else 0
        return _products(op), size_out * max(len(op.operands), fused_steps)
    if name in ("MaxPool", "AveragePool"):
        window = math.prod(op.attributes["kernel_shape"])
        return 0, size_out * (window + 1 if name == "AveragePool" else window)
    if name == "LRN":
        return size_in * op.attributes["size"], 4 * size_in
    if name == "Attention":
        queries, keys, values = (tensor.dims for tensor in op.inputs[:3])
        scores = math.prod(queries[:3]) * keys[2]
        return scores * (queries[3] + values[3]), 4 * scores
    if name in REDUCTIONS:
        return 0, size_in if name == "ReduceMean" else max(size_in - size_out, 0)
    if name in ELEMENTWISE and name not in _PER_ELEMENT:
        return 0, size_out * (len(op.inputs) if name == "Mean" else len(op.inputs) - 1)
    each = _IN_TRAINING.get(name) if op.op_pass == "forward_training" else None
    tanh = op.attributes.get("approximate") == "tanh"
    multiply_adds, others = each or (_TANH_GELU if tanh else _PER_ELEMENT[name])
    return multiply_adds * size_in, others * size_in


def _products(op: Operation) -> int:
    each = math.prod(op.inputs[1].dims[1:]) if op.name == "Conv" else op.inputs[0].dims[-1]
    return op.outputs[0].elements * each


def _backward_steps(op: Operation) -> tuple[int, int]:
    """Each of the two gradients of a Conv or MatMul costs as much as its forward pass."""
    if op.name not in ("Conv", "MatMul"):
        raise ValueError("no formula")
    size_out = op.outputs[0].elements
    if op.op_pass == "backward_bias":
        return 0, size_out
    if op.op_pass == "backward":
        return 2 * _products(op), size_out if op.operands else 0
    return _products(op), 0


def _traffic(op: Operation) -> int | None:
    """The minimum bytes moved, with each input read once and each output written once."""
    if op.name == "Gather":
        return _bytes((*op.outputs, *op.outputs, op.inputs[1]))
    if op.op_pass == "backward_bias":
        return _bytes(op.outputs)
    gradients = op.inputs if op.op_pass == "backward" else ()
    return _bytes((*op.inputs, *op.operands, *op.outputs, *gradients))


def _bytes(tensors: tuple[Tensor, ...]) -> int | None:
    total = 0
    for tensor in tensors:
        bits = re.search(r"\d+", "8" if tensor.dtype == "bool" else tensor.dtype or "")
        if not bits or str(tensor.dtype).startswith("dtype_"):
            return None
        total += math.ceil(tensor.elements * int(bits[0]) / 8)
    return total
