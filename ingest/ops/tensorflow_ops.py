"""Translating TensorFlow's operations to ONNX's names, attributes and channels-first shapes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from benchhouse.ingest.ops.operation import Operation, Tensor

T = TypeVar("T")
_RENAMED = {
    **{"AddV2": "Add", "AddN": "Sum", "RealDiv": "Div", "Maximum": "Max", "Minimum": "Min"},
    **{"Const": "Constant", "ExpandDims": "Unsqueeze", "Placeholder": "ConstantInput"},
    **{"Relu6": "Clip", "TopKV2": "TopK", "NonMaxSuppressionV3": "NonMaxSuppression"},
}
_CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "_FusedConv2D")
_DIFFERENTIATED = "|".join(_CONVOLUTIONS)
_POOLS = {
    "MaxPool": "MaxPool",
    "MaxPool3D": "MaxPool",
    "AvgPool": "AveragePool",
    "AvgPool3D": "AveragePool",
}
_REDUCTIONS = ("Sum", "Mean", "Max", "Min", "Prod")
_PRODUCTS = ("MatMul", "_FusedMatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")


def in_onnx_terms(op: Operation) -> Operation:
    name, given = op.name, op.attributes
    if name in _CONVOLUTIONS:
        return _convolution(op, op.inputs[0], op.inputs[1], op.inputs[2:])
    if re.fullmatch(f"({_DIFFERENTIATED})BackpropInput(V2)?", name):
        image = _sized_by(op, 0, op.inputs[2])
        return replace(_convolution(op, image, op.inputs[1]), op_pass="backward_data")
    if re.fullmatch(f"({_DIFFERENTIATED})BackpropFilter(V2)?", name):
        filters = _sized_by(op, 1, op.inputs[0])
        return replace(_convolution(op, op.inputs[0], filters), op_pass="backward_filter")
    if name in _POOLS and "ksize" in given:
        kernel = {"kernel_shape": _channels_first(op, given["ksize"])[2:]}
        return _windowed(op, _POOLS[name], op.inputs[0], kernel)
    if name in _PRODUCTS:
        flips = {
            f"trans{side}": given.get(f"transpose_{side.lower()}") or given.get(f"adj_{axis}")
            for side, axis in ("Ax", "By")
        }
        return replace(op, name="MatMul", attributes=flips, fused=_fused(op))
    if name == "BiasAdd" and len(op.inputs[0].dims) < 4 and _layout(op) == "NHWC":
        return replace(op, name="Add")  # after a dense layer, there is no channel axis to move
    if name == "BiasAdd":
        image = _image(op, op.inputs[0])
        bias = op.inputs[1].shaped(image.dims[1], *[1] * (len(image.dims) - 2))
        return replace(op, name="Add", inputs=(image, bias), outputs=(), layout=_layout(op))
    if name.startswith("FusedBatchNorm") and "Grad" not in name:
        inputs = (_image(op, op.inputs[0]), *op.inputs[1:])
        training = {"training_mode": given.get("is_training", True)}
        return Operation(
            "BatchNormalization", inputs, training, op_pass=op.op_pass, layout=_layout(op)
        )
    return _simple(op)


def _simple(op: Operation) -> Operation:
    name, given = op.name, op.attributes
    # ONNX has element-wise ops with the names of these reductions, but they take no axes as input.
    takes_axes = [tensor.dtype in ("int32", "int64") for tensor in op.inputs] == [False, True]
    if name in _REDUCTIONS and (takes_axes or given.keys() & {"Tidx", "keep_dims"}):
        reduced = {"axes": op.constants[1]}
        return replace(op, name=f"Reduce{name}", inputs=op.inputs[:1], attributes=reduced)
    if name == "ConcatV2":
        axis = {"axis": op.constants[len(op.inputs) - 1][0]}
        return replace(op, name="Concat", inputs=op.inputs[:-1], attributes=axis)
    if name == "Transpose" and len(op.inputs) > 1:
        return replace(op, inputs=op.inputs[:1], attributes={"perm": op.constants[1]})
    if name == "GatherV2" and not given.get("batch_dims"):
        return replace(op, name="Gather", attributes={"axis": op.constants[2][0]})
    if name == "LRN" and "depth_radius" in given:
        size = {"size": 2 * given["depth_radius"] + 1}
        return replace(op, inputs=(_image(op, op.inputs[0]),), attributes=size, layout="NHWC")
    if name == "TopKV2":
        given = {"k": op.constants[1][0]}
    elif "DstT" in given:
        given = {"to": given["DstT"]}
    return replace(op, name=_RENAMED.get(name, name), attributes=given)


def _layout(op: Operation) -> str:
    return str(op.attributes.get("data_format") or "NHWC")


def _channels_first(op: Operation, values: Sequence[T]) -> list[T]:
    return list(values) if _layout(op)[1] == "C" else [values[0], values[-1], *values[1:-1]]


def _image(op: Operation, tensor: Tensor) -> Tensor:
    return tensor.shaped(*_channels_first(op, tensor.dims))


def _sized_by(op: Operation, position: int, like: Tensor) -> Tensor:
    """The gradient's tensor, whose shape is the constant input at `position` if that is known."""
    return like.shaped(*op.constants[position]) if position in op.constants else op.outputs[0]


def _convolution(
    op: Operation, image: Tensor, filters: Tensor, bias: tuple[Tensor, ...] = ()
) -> Operation:
    *kernel, in_channels, out_channels = filters.dims
    if op.name.startswith("Depthwise"):
        in_channels, out_channels = 1, in_channels * out_channels
    group = {"group": _image(op, image).dims[1] // in_channels}
    result = _windowed(op, "Conv", image, group)
    inputs = (*result.inputs, filters.shaped(out_channels, in_channels, *kernel), *bias[:1])
    return replace(result, inputs=inputs, fused=_fused(op))


def _fused(op: Operation) -> str:
    steps = op.attributes.get("fused_ops") or ()
    return op.fused or "+".join(str(step).lower().removesuffix("add") for step in steps)


def _windowed(op: Operation, name: str, image: Tensor, attributes: dict[str, Any]) -> Operation:
    given = op.attributes
    for key in ("strides", "dilations"):
        if given.get(key):
            attributes[key] = _channels_first(op, given[key])[2:]
    if given.get("padding") == "SAME":
        attributes["auto_pad"] = "SAME_UPPER"
    elif pads := given.get("explicit_paddings"):
        attributes["pads"] = [
            size for end in (0, 1) for size in _channels_first(op, pads[end::2])[2:]
        ]
    inputs = (_image(op, image),)
    return replace(
        op, name=name, inputs=inputs, attributes=attributes, outputs=(), layout=_layout(op)
    )
