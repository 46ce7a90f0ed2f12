"""Generating a Python file with a PyTorch micro-benchmark for each of a model's layers."""

from collections.abc import Callable, Sequence
from pathlib import Path

from google.protobuf import text_format

from benchhouse.ingest.ops.canonical import REDUCTIONS, UNKNOWN, canonical
from benchhouse.ingest.ops.operation import Operation
from benchhouse.ingest.schema.messages import OpInfo

# Each call is an expression in the inputs x[0], x[1], ... No text from a model is put into one.
_CALLS = {
    **{name: f"torch.{name.lower()}(x[0])" for name in ("Relu", "Sigmoid", "Tanh", "Exp", "Log")},
    **{name: f"torch.{name.lower()}(x[0])" for name in ("Sqrt", "Erf", "Neg", "Abs", "Reciprocal")},
    **{name: f"F.{name.lower()}(x[0])" for name in ("Elu", "Selu", "Softplus")},
    **{name: f"F.{name.lower()}(x[0])" for name in ("HardSigmoid", "HardSwish")},
    **{"LeakyRelu": "F.leaky_relu(x[0])", "Clip": "torch.clamp(x[0], 0, 6)"},
    **{"PRelu": "torch.where(x[0] > 0, x[0], x[0] * x[1])", "Scale": "x[0] * 0.5 + 1"},
    **{"Sub": "x[0] - x[1]", "Div": "x[0] / x[1]", "Pow": "x[0] ** x[1]"},
    **{"Min": "reduce(torch.minimum, x)", "Max": "reduce(torch.maximum, x)"},
    **{"Add": "reduce(torch.add, x)", "Mul": "reduce(torch.mul, x)"},
    "Mean": "reduce(torch.add, x) / len(x)",
    "Dropout": "F.dropout(x[0], training=True)",
}
_REDUCERS = dict(zip(REDUCTIONS, ("sum", "mean", "amin", "amax"), strict=False))
_TYPES = ("float16", "bfloat16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool")


def torch_call(op: OpInfo) -> str | None:
    """The PyTorch expression that performs the operation, or None if it is not supported."""
    written = Operation.written_as(op)
    form, is_canonical = canonical(written)
    if not is_canonical or any(
        t.dtype not in _TYPES for t in written.inputs if t.shape is not None
    ):
        return None
    try:
        return _CALLS.get(form.name) or _WRITERS[form.name](written, form)
    except UNKNOWN:
        return None


def _numbers(values: Sequence[int]) -> str:
    return str([int(value) for value in values])


def _padded(form: Operation) -> tuple[str, str]:
    """Return the input and the `padding` argument. PyTorch needs F.pad for uneven padding."""
    pads, half = form.attributes["pads"], len(form.attributes["pads"]) // 2
    small = all(
        2 * pad <= size for pad, size in zip(pads, form.attributes["kernel_shape"], strict=False)
    )
    if pads[:half] == pads[half:] and (small or form.name == "Conv"):
        return "x[0]", _numbers(pads[:half])
    last_first = [size for axis in reversed(range(half)) for size in pads[axis::half]]
    return f"F.pad(x[0], {_numbers(last_first)})", "0"


def _conv(written: Operation, form: Operation) -> str:
    given, (image, padding) = form.attributes, _padded(form)
    return (
        f"F.conv{len(given['strides'])}d({image}, *x[1:], stride={_numbers(given['strides'])}, "
        f"padding={padding}, dilation={_numbers(given['dilations'])}, groups={given['group']})"
    )


def _pool(written: Operation, form: Operation) -> str:
    given, (image, padding) = form.attributes, _padded(form)
    kernel, rounding = given["kernel_shape"], ""
    if written.attributes.get("ceil_mode") and image != "x[0]":
        own = list(written.attributes.get("pads") or [0] * 2 * len(kernel))
        if own[: len(kernel)] == own[len(kernel) :]:
            image, padding, rounding = "x[0]", _numbers(own[: len(kernel)]), ", ceil_mode=True"
    kind = "max" if form.name == "MaxPool" else "avg"
    if kind == "avg" and set(given["dilations"]) != {1}:
        raise ValueError("PyTorch has no dilated average")
    dilation = f", dilation={_numbers(given['dilations'])}" if kind == "max" else ""
    return (
        f"F.{kind}_pool{len(kernel)}d({image}, {_numbers(kernel)}, "
        f"stride={_numbers(given['strides'])}, padding={padding}{dilation}{rounding})"
    )


def _product(written: Operation, form: Operation) -> str:
    a, b = (f"x[{n}].mT" if flip == "T" else f"x[{n}]" for n, flip in enumerate(form.layout))
    return f"torch.addmm(x[2], {a}, {b})" if form.operands else f"{a} @ {b}"


def _rows(form: Operation) -> str:
    before, along, after = form.inputs[0].dims
    return f"x[0].view({_numbers([before, along, after] if after > 1 else [before, along])})"


def _layer_norm(written: Operation, form: Operation) -> str:
    size = form.inputs[0].dims[1]
    if any(operand.elements != size for operand in form.operands):
        raise ValueError("a scale that is broadcast")
    return f"F.layer_norm({_rows(form)}, [{size}], *(t.view(-1) for t in x[1:]))"


def _attention(written: Operation, form: Operation) -> str:
    if len(written.inputs) > 4:
        raise ValueError("a cache of keys and values")
    heads = [
        f"x[{n}]"
        if len(own.dims) == 4
        else f"x[{n}].unflatten(2, ({t.dims[1]}, -1)).transpose(1, 2)"
        for n, (own, t) in enumerate(zip(written.inputs[:3], form.inputs, strict=False))
    ]
    causal = bool(form.attributes["is_causal"]) and len(written.inputs) == 3
    grouped = form.inputs[0].dims[1] != form.inputs[1].dims[1]
    options = f"*x[3:], is_causal={causal}, enable_gqa={grouped}"
    return f"F.scaled_dot_product_attention({', '.join(heads)}, {options})"


def _batch_norm(written: Operation, form: Operation) -> str:
    training = written.op_pass not in ("", "forward")
    return f"F.batch_norm(x[0], x[3].detach(), x[4].detach(), x[1], x[2], training={training})"


def _cast(written: Operation, form: Operation) -> str:
    return f"x[0].to(torch.{_TYPES[_TYPES.index(form.attributes['to'])]}, copy=True)"


_WRITERS: dict[str, Callable[[Operation, Operation], str]] = {
    "Conv": _conv,
    "MaxPool": _pool,
    "AveragePool": _pool,
    "MatMul": _product,
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "Attention": _attention,
    "Cast": _cast,
    "Softmax": lambda _, form: f"torch.softmax({_rows(form)}, 1)",
    "LogSoftmax": lambda _, form: f"torch.log_softmax({_rows(form)}, 1)",
    "TopK": lambda _, form: f"torch.topk({_rows(form)}, {int(form.attributes['k'])}, 1)[0]",
    "Gelu": lambda _, form: f"F.gelu(x[0], approximate={form.attributes['approximate']!r})",
    "LRN": lambda _, form: f"F.local_response_norm(x[0], {int(form.attributes['size'])})",
    "Concat": lambda _, form: f"torch.cat(x, {form.attributes['axis']})",
    "Transpose": lambda _, form: f"x[0].permute({_numbers(form.attributes['perm'])}).contiguous()",
    "Gather": lambda _, form: f"x[0].index_select({form.attributes['axis']}, x[1].view(-1))",
    **dict.fromkeys(
        _REDUCERS,
        lambda _, form: f"x[0].{_REDUCERS[form.name]}({_numbers(form.attributes['axes'])})",
    ),
}


def benchmark_file(ops: Sequence[OpInfo]) -> str:
    """Generate the file's source. Every operation must have a `torch_call`."""
    methods = []
    for op in ops:
        written = Operation.written_as(op)
        form = canonical(written)[0]
        shape = "x".join(map(str, written.inputs[0].dims))
        what = f"{form.name}_{form.fused}".strip("_")
        parts = [what, shape, str(written.inputs[0].dtype), op.op_pass or "forward", form.key]
        methods.append(
            f"    def benchmark_{'_'.join(parts).lower()}(self):\n"
            f"        self.layer(\n"
            f"            {'/'.join(parts)!r},\n"
            f"            lambda *x: {torch_call(op)},\n"
            f"            {text_format.MessageToString(op, as_one_line=True)!r},\n"
            f"        )\n"
        )
    template = Path(__file__).with_name("layers.py.txt").read_text(encoding="utf-8")
    return template.replace("    # LAYERS\n", "\n".join(methods))
