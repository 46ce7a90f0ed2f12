"""The canonical form of an operation, which is the same whichever framework described it.

It uses ONNX's names, keeps only what decides the amount of work, fills in defaults, and has the
output's shape.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from benchhouse.ingest.ops.operation import Operation, Shape, Tensor
from benchhouse.ingest.ops.tensorflow_ops import in_onnx_terms

# The errors that mean that a shape is unknown, or that an operation's inputs do not suit its name.
UNKNOWN = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
COMMUTATIVE = ("Add", "Sum", "Mul", "Min", "Max", "Mean")
ELEMENTWISE = (*COMMUTATIVE, "Sub", "Div", "Pow", "PRelu")
UNARY = (
    *("Relu", "LeakyRelu", "Elu", "Selu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh"),
    *("Softplus", "Clip", "Exp", "Log", "Sqrt", "Erf", "Neg", "Abs", "Reciprocal"),
    *("Scale", "Dropout"),
)
REDUCTIONS = tuple(f"Reduce{kind}" for kind in ("Sum", "Mean", "Min", "Max", "Prod"))


def canonical(written: Operation) -> tuple[Operation, bool]:
    """Return the canonical form and True, or the operation as written and False if it has none."""
    op = written
    try:
        op = in_onnx_terms(written)
        if rule := _RULES.get(op.name):
            return rule(op), True
    except UNKNOWN:
        op = written
    if re.search("Grad|Backprop", op.name):
        op = replace(op, op_pass=op.op_pass or "backward")
    # The output shapes go into the key, since a constant input may show only in them.
    shapes = [tensor.shape for tensor in op.outputs if tensor.shape is not None]
    attributes = {**op.attributes, "": [shapes, list(op.constants.items())]}
    return replace(op, attributes=attributes), False


def _form(
    op: Operation, inputs: Sequence[Tensor], output: Shape, name: str = "", **attributes: Any
) -> Operation:
    return replace(
        op,
        name=name or op.name,
        inputs=tuple(inputs),
        attributes=attributes,
        outputs=(inputs[0].shaped(*output),),
    )


def _window(op: Operation, kernel: Sequence[int]) -> tuple[dict[str, Any], Shape]:
    """Return a window's attributes and its output sizes. Pads are all starts, then all ends."""
    given, extents = op.attributes, op.inputs[0].dims[2:]
    count = len(extents)
    strides, dilations = (list(given.get(key) or [1] * count) for key in ("strides", "dilations"))
    pads, mode = list(given.get("pads") or [0] * 2 * count), given.get("auto_pad") or ""
    output = []
    for axis, (size, width) in enumerate(zip(extents, kernel, strict=True)):
        stride, span = strides[axis], dilations[axis] * (width - 1) + 1
        if mode.startswith("SAME"):
            total = max((-(-size // stride) - 1) * stride + span - size, 0)
            pads[axis] = total // 2 if mode == "SAME_UPPER" else total - total // 2
            pads[axis + count] = total - pads[axis]
        steps, rest = divmod(size + pads[axis] + pads[axis + count] - span, stride)
        # ceil_mode equals padding the end, unless the last window would be all padding.
        if given.get("ceil_mode") and rest and (steps + 1) * stride < size + pads[axis]:
            steps, pads[axis + count] = steps + 1, pads[axis + count] + stride - rest
        if steps < 0:
            raise ValueError("the window is larger than the input")
        output.append(steps + 1)
        strides[axis] = stride if steps else 1
    attributes = {"kernel_shape": list(kernel), "strides": strides, "dilations": dilations}
    return attributes | {"pads": pads}, tuple(output)


def _conv(op: Operation) -> Operation:
    image, filters, *bias = op.inputs
    attributes, extents = _window(op, filters.dims[2:])
    output = (image.dims[0], filters.dims[0], *extents)
    group, rest = divmod(image.dims[1], filters.dims[1])
    if rest or group != op.attributes.get("group", group):
        raise ValueError("the channels differ")
    form = _form(op, (image, filters), output, group=group, **attributes)
    fused = op.fused or ("bias" if bias else "")
    return replace(form, operands=tuple(bias), fused=fused, layout=_layout(op))


def _layout(op: Operation) -> str:
    return op.layout or {3: "NCW", 4: "NCHW", 5: "NCDHW"}.get(len(op.inputs[0].dims), "")


def _pool(op: Operation) -> Operation:
    image = op.inputs[0]
    kernel = image.dims[2:] if op.name.startswith("Global") else op.attributes["kernel_shape"]
    attributes, extents = _window(op, kernel)
    name = op.name.removeprefix("Global")
    form = _form(op, [image], (*image.dims[:2], *extents), name, **attributes)
    return replace(form, layout=_layout(op))


def broadcast(*shapes: Shape) -> Shape:
    columns = list(zip_longest(*map(reversed, shapes), fillvalue=1))
    if any(len(set(sizes) - {1}) > 1 for sizes in columns):
        raise ValueError("the shapes do not broadcast")
    return tuple(next((size for size in sizes if size != 1), 1) for sizes in reversed(columns))


def _matmul(op: Operation) -> Operation:
    """Gemm and MatMul. A transposed input counts as layout, so it does not change the key."""
    flips = [bool(op.attributes.get(f"trans{side}")) for side in "AB"]
    a, b = (
        (*t.dims[:-2], *t.dims[:-3:-1]) if flip else t.dims
        for t, flip in zip(op.inputs, flips, strict=False)
    )
    a, b = (1, *a) if len(a) == 1 else a, (*b, 1) if len(b) == 1 else b
    if a[-1] != b[-2]:
        raise ValueError("the inner sizes differ")
    if len(b) == 2:  # a batch of matrices times one matrix is a single taller product
        a = (math.prod(a[:-1]), a[-1])
    inputs = op.inputs[0].shaped(*a), op.inputs[1].shaped(*b)
    form = _form(op, inputs, (*broadcast(a[:-2], b[:-2]), a[-2], b[-1]), "MatMul")
    layout = op.layout or "".join("T" if flip else "N" for flip in flips)
    return replace(form, operands=op.inputs[2:3], layout=layout)


def _elementwise(op: Operation) -> Operation:
    if len(op.inputs) < 2:
        raise ValueError("an operand is not described")
    output = broadcast(*(tensor.dims for tensor in op.inputs))
    inputs = [t.shaped(*[1] * (len(output) - len(t.dims)), *t.dims) for t in op.inputs]
    if op.name in COMMUTATIVE:
        inputs.sort(key=lambda tensor: tensor.dims, reverse=True)
    return _form(op, inputs, output, "Add" if op.name == "Sum" else "")


def _unary(op: Operation) -> Operation:
    """Drop the attributes, since a slope, bound or ratio does not change the amount of work."""
    return _form(op, op.inputs[:1], op.inputs[0].dims, "Scale" if op.name == "ImageScaler" else "")


def _gelu(op: Operation) -> Operation:
    tanh = op.attributes.get("approximate") in ("tanh", True)
    return _form(op, op.inputs[:1], op.inputs[0].dims, approximate="tanh" if tanh else "none")


def _batch_norm(op: Operation) -> Operation:
    image = op.inputs[0]
    op_pass = op.op_pass or ("forward_training" if op.attributes.get("training_mode") else "")
    form = _form(op, [image], image.dims)
    statistics = (image.shaped(image.dims[1]),) * 4
    return replace(form, operands=statistics, op_pass=op_pass, layout=_layout(op))


def _split_at(op: Operation, *, to_the_end: bool) -> Tensor:
    """Reshape the input to three sizes: before, along and after its axis."""
    dims = op.inputs[0].dims
    axis = range(len(dims))[op.attributes.get("axis", -1)]
    end = len(dims) if to_the_end else axis + 1
    return op.inputs[0].shaped(*map(math.prod, (dims[:axis], dims[axis:end], dims[end:])))


def _softmax(op: Operation) -> Operation:
    rows = _split_at(op, to_the_end=bool(op.attributes.get("coerced")))  # as before opset 13
    return _form(op, [rows], rows.dims)


def _layer_norm(op: Operation) -> Operation:
    rows = _split_at(op, to_the_end=True)
    return replace(_form(op, [rows], rows.dims), operands=op.inputs[1:3])


def _reduce(op: Operation) -> Operation:
    dims = op.inputs[0].dims
    listed = op.attributes.get("axes", op.constants[1] if len(op.inputs) > 1 else None)
    everything = () if op.attributes.get("noop_with_empty_axes") else range(len(dims))
    axes = sorted({range(len(dims))[axis] for axis in listed or everything})
    output = tuple(1 if axis in axes else size for axis, size in enumerate(dims))
    return _form(op, op.inputs[:1], output, axes=axes)


def _top_k(op: Operation) -> Operation:
    rows = _split_at(op, to_the_end=False)
    k = op.attributes["k"] if "k" in op.attributes else op.constants[1][0]
    form = _form(op, [rows], (rows.dims[0], k, rows.dims[2]), k=k)
    return replace(form, outputs=(*form.outputs, form.outputs[0]._replace(dtype="int64")))


def _attention(op: Operation) -> Operation:
    """Reshape queries, keys and values to (batch, heads, positions, width)."""
    given, heads = op.attributes, []
    for tensor, count in zip(op.inputs[:3], ("q", "kv", "kv"), strict=True):
        if len(tensor.dims) == 3:
            (batch, positions, width), number = tensor.dims, given[f"{count}_num_heads"]
            tensor = tensor.shaped(batch, number, positions, width // number)
        heads.append(tensor)
    past = op.inputs[4].dims[2] if len(op.inputs) > 4 and op.inputs[4].dtype else 0
    heads[1:] = [t.shaped(*t.dims[:2], t.dims[2] + past, t.dims[3]) for t in heads[1:]]
    mask = [tensor for tensor in op.inputs[3:4] if tensor.dtype]
    output = (*heads[0].dims[:3], heads[2].dims[3])
    return _form(op, [*heads, *mask], output, is_causal=int(given.get("is_causal", 0)))


def _concat(op: Operation) -> Operation:
    dims = list(op.inputs[0].dims)
    axis = range(len(dims))[op.attributes["axis"]]
    dims[axis] = sum(tensor.dims[axis] for tensor in op.inputs)
    return _form(op, op.inputs, tuple(dims), axis=axis)


def _transpose(op: Operation) -> Operation:
    dims = op.inputs[0].dims
    order = list(op.attributes.get("perm") or reversed(range(len(dims))))
    return _form(op, op.inputs[:1], tuple(dims[axis] for axis in order), perm=order)


def _gather(op: Operation) -> Operation:
    dims, indices = op.inputs[0].dims, op.inputs[1].dims
    axis = range(len(dims))[op.attributes.get("axis", 0)]
    return _form(op, op.inputs[:2], (*dims[:axis], *indices, *dims[axis + 1 :]), axis=axis)


def _cast(op: Operation) -> Operation:
    made = Tensor(str(op.attributes["to"]), op.inputs[0].dims)
    return replace(_form(op, op.inputs[:1], made.dims, to=made.dtype), outputs=(made,))


_RULES: dict[str, Callable[[Operation], Operation]] = {
    "Conv": _conv,
    **dict.fromkeys(("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"), _pool),
    **dict.fromkeys(("Gemm", "MatMul"), _matmul),
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    **dict.fromkeys((*UNARY, "ImageScaler"), _unary),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(REDUCTIONS, _reduce),
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "LRN": lambda op: _form(op, op.inputs[:1], op.inputs[0].dims, size=op.attributes["size"]),
    "Gelu": _gelu,
    "Attention": _attention,
    "TopK": _top_k,
    "Concat": _concat,
    "Transpose": _transpose,
    "Gather": _gather,
    "Cast": _cast,
}
