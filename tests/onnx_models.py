"""Small ONNX models and rows named as cuDNN's benchmarks are."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from support import write

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
node = helper.make_node


def model(nodes, inputs, constants=None, opset=23, name="m.onnx"):
    """A tuple among the constants is a weight's shape, and a list is whole numbers."""
    values = [helper.make_tensor_value_info(k, TensorProto.FLOAT, v) for k, v in inputs.items()]
    initializers = [
        numpy_helper.from_array(np.ones(v, "f") if isinstance(v, tuple) else np.array(v), k)
        for k, v in (constants or {}).items()
    ]
    outputs = [helper.make_empty_tensor_value_info(nodes[-1].output[0])]
    graph = helper.make_graph(nodes, "g", values, outputs, initializers)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("mine", 1)]
    return write(helper.make_model(graph, opset_imports=opsets).SerializeToString(), name)


def one_op(op, *shapes, constants=(), outputs=1, **attributes):
    inputs = {f"x{n}": shape for n, shape in enumerate(shapes)}
    given = {f"c{n}": value for n, value in enumerate(constants)}
    made = [f"y{n}" for n in range(outputs)]
    return model([node(op, [*inputs, *given], made, **attributes)], inputs, given)


def block():
    """A biased 3x3 convolution and a Relu, beside a 1x1 convolution; then their sum."""
    nodes = [
        node("Conv", ["x", "w3", "b"], ["wide"], pads=[1] * 4),
        node("Relu", ["wide"], ["relu"]),
        node("Conv", ["x", "w1"], ["narrow"]),
        node("Add", ["relu", "narrow"], ["sum"]),
        node("Flatten", ["sum"], ["flat"]),
        node("Softmax", ["flat"], ["softmax"]),
    ]
    weights = {"w3": (8, 4, 3, 3), "b": (8,), "w1": (8, 4, 1, 1)}
    return model(nodes, {"x": (1, 4, 6, 6)}, weights, name="block.onnx")


def layer_name(family, shape, algorithm="", dtype="FLOAT32", **arguments):
    listed = {f"input[{axis}]": size for axis, size in enumerate(shape)} | arguments
    ending = "".join(f"/{key}:{value}" for key, value in listed.items())
    chosen = algorithm and f"<{algorithm}>"
    return f"LAYER_CUDNN_{family}_{dtype}__BatchSize_1__77{chosen}{ending}/manual_time"


def conv_name(size, algorithm, family="CONV_FWD_0", **options):
    sides = ("height", "width")
    window = {f"{k}_{s}": v for k, v in (("filter", size), ("pad", size // 2)) for s in sides}
    chosen = f"CUDNN_CONVOLUTION_FWD_ALGO_{algorithm}"
    return layer_name(family, (1, 4, 6, 6), chosen, filter_count=8, **window, **options)


def timings(seconds, gpu="Tesla T4"):
    """A Google Benchmark file. A value is a time, None for an error, or a time with counters."""
    rows = [
        {"name": name, "time_unit": "s", f"gpu_name:{gpu}": 1}
        | (v if isinstance(v, dict) else {"real_time": v or 0, "error_occurred": v is None})
        for name, v in seconds.items()
    ]
    return write(json.dumps({"benchmarks": rows}).encode())
