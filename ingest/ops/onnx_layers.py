"""An ONNX model as layers, each with its OpInfo, key and costs."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchhouse.ingest.ops.canonical import canonical
from benchhouse.ingest.ops.costs import Cost, cost_of, is_free
from benchhouse.ingest.ops.onnx_graph import Graph, dtype_of, onnx_module, reads
from benchhouse.ingest.ops.operation import Operation, set_attributes, tensor_info
from benchhouse.ingest.schema.messages import OpInfo
from benchhouse.warehouse.core.errors import UsageError
from benchhouse.warehouse.models.layers import Layer, Model, Role

DTYPES = ("float32", "float16", "bfloat16", "float64")
_INDICES = ("int32", "int64", "bool", "string", None)
_SOFTMAX_PER_AXIS_SINCE = 13
_MOST_INDICES = 16


@dataclass(frozen=True)
class Loaded:
    """A model, with an OpInfo for each of its layers."""

    model: Model
    ops: tuple[OpInfo, ...]


def load_model(
    path: Path,
    *,
    batch_size: int | None = None,
    dtype: str | None = None,
    sizes: Mapping[str, int] | None = None,
    name: str | None = None,
) -> Loaded:
    if dtype is not None and dtype not in DTYPES:
        raise UsageError(f"{dtype!r} is not one of {', '.join(DTYPES)}")
    if any(
        size is not None and not 0 < size < 2**31 for size in (batch_size, *(sizes or {}).values())
    ):
        raise UsageError("a size must be from 1 to 2,147,483,647")
    graph = Graph(path, batch_size, sizes or {})
    weights = dict(_weights(graph))
    # The weights that each constant derives from. One may be reshaped before a layer reads it.
    sources = {weight: {weight} for weight in weights}
    producers: dict[str, int] = {}
    layers: list[Layer] = []
    ops, used = [], set[str]()
    for node in graph.nodes:
        read_weights = {weight for read in reads(node) for weight in sources.get(read, ())}
        used |= read_weights
        is_constant = graph.constants.issuperset(node.output)
        if is_constant:
            sources |= {made: read_weights | sources.get(made, set()) for made in node.output}
        if node.op_type in ("Constant", "ConstantOfShape") and is_constant:
            continue
        ops.append(_op_info(graph, node, dtype))
        label = node.name or next(iter(node.output), "") or node.op_type
        after = sorted({producers[read] for read in reads(node) if read in producers})
        parameters = 0 if is_constant else sum(weights[weight] for weight in read_weights)
        layers.append(_layer(label, ops[-1], tuple(after), parameters, is_constant))
        shapes = [graph.tensor(read).shape for read in node.input if read]
        if layers[-1].role is not Role.FREE and any(s is None or None in s for s in shapes):
            layers[-1] = replace(layers[-1], role=Role.UNKNOWN_SHAPE)
        elif node.op_type == ops[-1].op == "Conv" and layers[-1].flops is None:
            raise graph.error(f"the filters of {label} do not fit its input: {shapes[:2]}")
        if not is_constant:
            producers |= dict.fromkeys(filter(None, node.output), len(layers) - 1)
    total = sum(weights[weight] for weight in used)
    return Loaded(Model(name or path.stem, total, tuple(layers), tuple(graph.notes)), tuple(ops))


def _weights(graph: Graph) -> Iterator[tuple[str, int]]:
    """Yield each weight's name and size. A model without weights has ConstantOfShape nodes."""
    made = [
        node.output[0]
        for node in graph.nodes
        if node.op_type == "Constant"
        or (node.op_type == "ConstantOfShape" and node.input[0] in graph.initializers)
    ]
    for name in [*graph.initializers, *made]:
        tensor = graph.tensor(name)
        if tensor.dtype not in _INDICES and tensor.shape:
            with suppress(ValueError):
                yield name, tensor.elements


def _op_info(graph: Graph, node: Any, dtype: str | None) -> OpInfo:
    domain = "" if node.domain == "ai.onnx" else node.domain
    op = OpInfo(op=f"{domain}.{node.op_type}" if domain else node.op_type)
    for names, tensors in ((node.input, op.inputs), (node.output, op.outputs)):
        listed = list(names)
        while listed and not listed[-1]:  # optional ones that are left out
            listed.pop()
        for name in listed:
            own, shape = graph.tensor(name)
            tensors.append(tensor_info(dtype if dtype and own in DTYPES else own, shape))
            if own == "int64" and name in graph.small and graph.small[name].size <= _MOST_INDICES:
                tensors[-1].value.dtype = tensors[-1].dtype
                tensors[-1].value.int64_val.extend(graph.small[name].ravel().tolist())
    attributes = dict(_attributes(node, domain, graph.opsets.get(node.domain, 1)))
    if op.op == "Cast":
        attributes["to"] = dtype_of(attributes.get("to", 0)) or ""
        attributes["to"] = dtype if dtype and attributes["to"] in DTYPES else attributes["to"]
    if op.op in ("Softmax", "LogSoftmax") and graph.opsets.get("", 1) < _SOFTMAX_PER_AXIS_SINCE:
        attributes["coerced"] = 1
    set_attributes(op, attributes)
    return op


def _attributes(node: Any, domain: str, version: int) -> Iterator[tuple[str, Any]]:
    """Yield the default attributes of the node's op, and then those that the node sets."""
    onnx, defaults = onnx_module(), []
    with suppress(onnx.defs.SchemaError):
        described = onnx.defs.get_schema(node.op_type, version, domain).attributes
        defaults = [each.default_value for each in described.values() if each.default_value.type]
    for attribute in [*defaults, *node.attribute]:
        value = onnx.helper.get_attribute_value(attribute)
        first = value[0] if isinstance(value, list) and value else value
        if not isinstance(first, int | float | bytes | list):  # a tensor or a graph
            value = hashlib.sha256(attribute.SerializeToString()).hexdigest()[:16]
        if value is not None:
            yield attribute.name, value


def _layer(name: str, op: OpInfo, after: tuple[int, ...], parameters: int, constant: bool) -> Layer:
    written = Operation.written_as(op)
    form, is_canonical = canonical(written)
    cost = Cost(0, 0, 0) if constant else cost_of(form, is_canonical)
    return Layer(
        name=name,
        op=op.op,
        op_key=form.key,
        input_shapes=tuple(tensor.shape for tensor in written.inputs),
        output_shapes=tuple(tensor.shape for tensor in written.outputs),
        dtype=next((tensor.dtype for tensor in written.inputs), None),
        parameters=parameters,
        **cost._asdict(),
        role=_role(written, form, constant),
        bias_key=_bias_key(form) if is_canonical and form.name == "Conv" and form.fused else None,
        after=after,
    )


def _role(written: Operation, form: Operation, constant: bool) -> Role:
    if form.name == "Dropout" and not constant:
        return Role.ONLY_IN_TRAINING
    if constant or is_free(form):
        return Role.FREE
    if form.name == "BatchNormalization":
        return Role.DIFFERS_IN_TRAINING
    alike = len({tensor.shape for tensor in written.inputs}) == 1
    passes_through = form.name == "Concat" or (form.name == "Add" and alike)
    real = all(any(t.dtype in DTYPES for t in side) for side in (written.inputs, written.outputs))
    return Role.NO_BACKWARD_WORK if passes_through or not real else Role.ORDINARY


def _bias_key(conv: Operation) -> str:
    """The key of the Add that applies a convolution's bias when the two are not fused."""
    (made,) = conv.outputs
    bias = made.shaped(made.dims[1], *[1] * (len(made.dims) - 2))
    return canonical(replace(conv, name="Add", inputs=(made, bias), attributes={}))[0].key
