"""Loading an ONNX file and inferring its shapes, without its weights."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchhouse.ingest.ops.operation import DTYPE_NAMES, Tensor
from benchhouse.warehouse.core.errors import BenchhouseError, UsageError

# Shape inference may need a small constant's contents, and never a large one's.
_LARGEST_KEPT = 1024
_MOST_AXES = 16
_SHAPE_ARITHMETIC = (
    *("Shape", "Gather", "Slice", "Concat", "Squeeze", "Unsqueeze", "Reshape", "Cast", "Identity"),
    *("Add", "Sub", "Mul", "Div", "Mod", "Neg", "Min", "Max", "Equal", "Where", "ReduceProd"),
    *("Constant", "ConstantOfShape"),
)
_LONGEST_CAUSE = 300


def onnx_module(name: str = "onnx") -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise UsageError("reading a model needs the onnx package: pip install onnx") from error


def dtype_of(number: int) -> str | None:
    kinds = onnx_module().TensorProto.DataType
    name = kinds.Name(number).lower() if number and number in kinds.values() else None
    return name and DTYPE_NAMES.get(name, name)


class Graph:
    """An ONNX graph with inferred shapes.

    `constants` names the tensors that depend on no input, `small` has the values of the small ones,
    and `notes` lists what was assumed.
    """

    def __init__(self, path: Path, batch_size: int | None, sizes: Mapping[str, int]) -> None:
        self._path = path
        self.notes: list[str] = []
        model = self._load()
        graph = model.graph
        self.opsets = {entry.domain: entry.version for entry in model.opset_import}
        self.initializers = {tensor.name: tensor for tensor in graph.initializer}
        # Before IR version 4, initializers are listed as inputs too.
        self.inputs = [value for value in graph.input if value.name not in self.initializers]
        self.constants = self._find_constants(graph)
        self.small = dict(self._small_constants(graph))
        self.nodes = list(graph.node)
        self._stated = self._stated_for_other_domains(graph)
        self._folded: set[str] = set()
        old, new = self._batch_sizes(batch_size, sizes)
        if old in (0, new):
            self._set_sizes(new, sizes)
            self._infer_all(model)
        else:
            self._change_a_fixed_batch(model, old, new, sizes)

    def _infer_all(self, model: Any) -> None:
        self.tensors = self._infer(model)
        while self._has_unknown_shapes() and self._fold_constants():
            self.tensors = self._infer(model)
        self._check_reshapes()

    def _stated_for_other_domains(self, graph: Any) -> list[Any]:
        """The file's own fixed shapes for the outputs of custom ops, which cannot be inferred."""
        made = {name for n in graph.node if n.domain not in ("", "ai.onnx") for name in n.output}
        shapes = ((value, _tensor(value.type).shape) for value in graph.value_info)
        return [v for v, shape in shapes if v.name in made and shape and None not in shape]

    def error(self, cause: str) -> BenchhouseError:
        return BenchhouseError(f"{self._path}: {' '.join(cause.split())[:_LONGEST_CAUSE]}")

    def _load(self) -> Any:
        onnx = onnx_module()
        try:
            model = onnx.load_model_from_string(self._path.read_bytes())
            if model.functions:
                model = onnx_module("onnx.inliner").inline_local_functions(model)
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror}") from error
        except Exception as error:
            raise self.error(f"not an ONNX model, or cut short: {error}") from error
        if not model.graph.node or not model.opset_import:
            raise self.error("not an ONNX model, or cut short: it has no nodes or no opset")
        return model

    def _find_constants(self, graph: Any) -> set[str]:
        """Find the tensors that depend on no input, and check that nodes are in running order."""
        constants = {"", *self.initializers, *(t.values.name for t in graph.sparse_initializer)}
        known, from_shapes = constants | {value.name for value in self.inputs}, set[str]()
        for node in graph.node:
            if absent := [name for name in node.input if name not in known]:
                raise self.error(
                    f"a {node.op_type} reads {absent[0]!r}, which no earlier node outputs"
                )
            known.update(node.output)
            # Arithmetic on an input's shape is constant, but not a tensor made to that size.
            from_a_shape = node.op_type == "Shape" or not from_shapes.isdisjoint(node.input)
            fixed = node.op_type == "Shape" or constants.issuperset(reads(node))
            if fixed and from_a_shape and node.op_type in _SHAPE_ARITHMETIC:
                from_shapes.update(node.output)
            elif not fixed or from_a_shape or node.op_type.startswith("Random"):
                continue
            constants.update(node.output)
        return constants

    def _small_constants(self, graph: Any) -> Iterator[tuple[str, Any]]:
        made = (n for n in graph.node if n.op_type == "Constant" and n.attribute and n.output)
        held = {
            node.output[0]: node.attribute[0].t for node in made if node.attribute[0].t.data_type
        }
        for name, tensor in (self.initializers | held).items():
            if math.prod(tensor.dims) <= _LARGEST_KEPT and not tensor.external_data:
                try:
                    yield name, onnx_module().numpy_helper.to_array(tensor)
                except (ValueError, TypeError, KeyError) as error:
                    raise self.error(f"the constant {name!r} is damaged: {error}") from error

    def _input_shapes(self) -> list[Any]:
        """The inputs' shapes, with vectors last because they may have no batch axis."""
        shapes = [value.type.tensor_type.shape.dim for value in self.inputs]
        return sorted(filter(None, shapes), key=lambda dims: len(dims) == 1)

    def _batch_sizes(self, batch_size: int | None, sizes: Mapping[str, int]) -> tuple[int, int]:
        """Return the model's own batch size, which is 0 if dynamic, and the one to use."""
        shapes = self._input_shapes()
        named = {dim.dim_param for dims in shapes for dim in dims} - {""}
        if unknown := sorted(sizes.keys() - named):
            raise self.error(f"it has no size {unknown[0]!r}, only: {', '.join(sorted(named))}")
        old, symbol = (
            (max(shapes[0][0].dim_value, 0), shapes[0][0].dim_param) if shapes else (1, "")
        )
        if not old and not batch_size and symbol not in sizes:
            self.notes.append("its batch size is open, and was taken as 1; see --batch-size")
        return old, batch_size or old or sizes.get(symbol, 1)

    def _set_sizes(self, batch_size: int, sizes: Mapping[str, int]) -> None:
        shapes = self._input_shapes()
        batch = next(((dims[0].dim_value, dims[0].dim_param) for dims in shapes), (0, ""))
        for dims in shapes:
            for axis, dim in enumerate(dims):
                is_batch = axis == 0 and (dim.dim_value, dim.dim_param) == batch
                if is_batch or (batch[1] and dim.dim_param == batch[1]):
                    dim.dim_value = batch_size
                elif dim.dim_param in sizes:
                    dim.dim_value = sizes[dim.dim_param]
                elif dim.dim_value <= 0 and not dim.dim_param:
                    dim.Clear()
        if left := sorted({d.dim_param for dims in shapes for d in dims if not d.dim_value}):
            names = ", ".join(name or "one with no name" for name in left)
            note = f"these sizes are open: {names}; --size sets a named one"
            if note not in self.notes:
                self.notes.append(note)

    def _change_a_fixed_batch(
        self, model: Any, old: int, new: int, sizes: Mapping[str, int]
    ) -> None:
        """Change a fixed batch size. Raises if it leaves the first axis, as in attention."""
        self._set_sizes(old, sizes)
        self._infer_all(model)
        before, self._stated = self.tensors, []
        while self._folded:
            del self.small[self._folded.pop()]
        self._set_sizes(new, sizes)
        self._rewrite_reshapes(model.graph, old, new)
        self._infer_all(model)
        for node in self.nodes:
            if node.op_type == "Reshape" and node.input[-1] in self.small.keys() - self._folded:
                was, now = before.get(node.input[0]), self.tensor(node.input[0])
                if was and was.shape and now.shape and was.shape[1:] != now.shape[1:]:
                    raise self.error(
                        f"its batch of {old} is written into a Reshape where it is not the first "
                        f"axis; export the model with an open batch, or with {new}"
                    )

    def _rewrite_reshapes(self, graph: Any, old: int, new: int) -> None:
        """Replace the old batch size in the target shapes of Reshape nodes."""
        for number, node in enumerate(graph.node):
            is_data = node.op_type == "Reshape" and node.input[0] not in self.constants
            target = self.small.get(node.input[1]) if is_data and len(node.input) > 1 else None
            if target is not None and target.size and target[0] > 0 and target[0] % old == 0:
                target = target.copy()
                target[0] = target[0] // old * new
                node.input[1] = name = f"{node.input[1]}/batch/{number}"
                graph.initializer.append(onnx_module().numpy_helper.from_array(target, name))
                self.small[name] = target
                self.constants.add(name)

    def _infer(self, model: Any) -> dict[str, Tensor]:
        onnx, graph = onnx_module(), model.graph
        folded = [onnx.numpy_helper.from_array(self.small[name], name) for name in self._folded]
        held = [*graph.initializer, *folded]
        stated = {t.name: Tensor(dtype_of(t.data_type), tuple(t.dims)) for t in held}
        bare = onnx.helper.make_graph(
            [node for node in graph.node if self._folded.isdisjoint(node.output)],
            "shapes",
            self.inputs
            + [
                onnx.helper.make_tensor_value_info(t.name, t.data_type, t.dims)
                for t in graph.initializer
                if t.name not in self.small
            ],
            [],
            [tensor for tensor in graph.initializer if tensor.name in self.small] + folded,
            value_info=self._stated,
        )
        try:
            inferred = onnx.shape_inference.infer_shapes(
                onnx.helper.make_model(bare, opset_imports=model.opset_import),
                strict_mode=True,
                data_prop=True,
            ).graph
        except Exception as error:
            raise self.error(f"its shapes do not fit together: {error}") from error
        return {v.name: _tensor(v.type) for v in [*inferred.input, *inferred.value_info]} | stated

    def _has_unknown_shapes(self) -> bool:
        shapes = (self.tensor(node.output[0]).shape for node in self.nodes if node.output)
        return any(shape is None or None in shape for shape in shapes)

    def _fold_constants(self) -> bool:
        """Evaluate the shape arithmetic that ONNX's inference cannot. True if any was new."""
        before = len(self._folded)
        for node in self.nodes:
            if node.op_type in _SHAPE_ARITHMETIC and node.output[0] not in self.small:
                with suppress(Exception):  # then the shapes after it stay unknown
                    self.small[node.output[0]] = self._evaluate(node)
                    self._folded.add(node.output[0])
        return len(self._folded) > before

    def _evaluate(self, node: Any) -> Any:
        if node.op_type == "Shape":
            given = {node.input[0]: np.broadcast_to(0, self.tensor(node.input[0]).dims)}
        else:
            given = {name: self.small[name] for name in node.input if name}
        if node.op_type == "ConstantOfShape" and math.prod(given[node.input[0]]) > _MOST_AXES:
            raise ValueError("a weight, not a shape")
        # Wrap the node in a graph, since a bare node is always run with the newest opset.
        helper = onnx_module().helper
        ends = ([*map(helper.make_empty_tensor_value_info, n)] for n in (given, node.output))
        alone = helper.make_graph([node], "step", *ends)
        evaluator = onnx_module("onnx.reference").ReferenceEvaluator(alone, opsets=self.opsets)
        return np.asarray(evaluator.run(None, given)[0])

    def _check_reshapes(self) -> None:
        """Check that each Reshape keeps its number of elements, which ONNX's inference does not."""
        for node in (node for node in self.nodes if node.op_type == "Reshape"):
            shapes = [self.tensor(name).shape for name in (node.input[0], node.output[0])]
            counts = {math.prod(s) for s in shapes if s is not None and None not in s}  # type: ignore[arg-type]
            if len(counts) > 1:
                raise self.error(f"a Reshape cannot turn {shapes[0]} into {shapes[1]}")

    def tensor(self, name: str) -> Tensor:
        return self.tensors.get(name, Tensor(None, None))


def reads(node: Any) -> list[str]:
    """The tensors that a node reads, including those read inside an If or a Loop."""
    inner = (n for attribute in node.attribute for n in attribute.g.node)
    return [*node.input, *(name for each in inner for name in reads(each))]


def _tensor(kind: Any) -> Tensor:
    tensor = kind.tensor_type
    dims = (dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim)
    return Tensor(dtype_of(tensor.elem_type), tuple(dims) if tensor.HasField("shape") else None)
