"""Parsing the names of dlperf's cuDNN and cuBLAS benchmarks into operations.

The arguments are taken from the name, because a benchmark that failed has no counters.
"""

import re
from contextlib import suppress
from typing import Any

from benchhouse.ingest.ops.operation import set_attributes, tensor_info
from benchhouse.ingest.schema.messages import OpInfo

_NAME = re.compile(
    r"LAYER_CU(?:DNN|BLAS)_(?P<family>[A-Z_]+?)(?:_\d+)?"
    r"_(?P<type>FLOAT(?:16|32|64)?|DOUBLE|(?:TENSORCORE)?HALF|HALF_TENSOROP|INT\d+)"
    r"(?:__[^</]*)?(?:<(?P<algorithm>[^>]*)>)?(?P<arguments>/.*)"
)
_ARGUMENT = re.compile(r"/([^/:]+):(-?\d{1,12})(?=/|$)")
_PREFIX = re.compile(r"CUDNN_(CONVOLUTION_\w+_ALGO|ACTIVATION|BATCHNORM|POOLING|SOFTMAX)_")
_PASSES = {
    "FWD_TRAINING": "forward_training",
    "BWD_DATA": "backward_data",
    "BWD_FILTER": "backward_filter",
    "BWD_BIAS": "backward_bias",
    "BWD": "backward",
    "DROPOUT_FWD": "forward_training",
}
# The harness's names before 2019.
_OLD_NAMES = {
    **{letter: f"input[{axis}]" for axis, letter in enumerate("NCHW")},
    **{"K": "filter_count", "filter_w(s)": "filter_width", "filter_h(r)": "filter_height"},
    **{"pad_w": "pad_width", "pad_h": "pad_height"},
    **{"wstride": "stride_width", "hstride": "stride_height"},
}
_ACTIVATIONS = {"RELU": "Relu", "CLIPPED_RELU": "Relu", "SIGMOID": "Sigmoid", "TANH": "Tanh"}
_ACTIVATIONS |= {"ELU": "Elu", "IDENTITY": "Identity"}
Shapes = list[list[int]]


def op_named(name: str) -> OpInfo | None:
    """Parse a benchmark's name. Returns None if it has another form or lacks an argument."""
    found = _NAME.fullmatch(name)
    if not found:
        return None
    given = {_OLD_NAMES.get(k, k): int(v) for k, v in _ARGUMENT.findall(found["arguments"])}
    modes = [_PREFIX.sub("", mode.strip()) for mode in (found["algorithm"] or "").split(",")]
    family = found["family"]
    with suppress(LookupError, ValueError, ZeroDivisionError):
        if "/W:" in name and not family.startswith("CONV"):
            given = _after_the_convolution(family, given)
        kind, shapes, attributes = _operation(family, given, modes)
        op = OpInfo(op=kind, algorithm=modes[0], device={"type": "GPU"})
        op.op_pass = next((p for end, p in _PASSES.items() if family.endswith(end)), "")
        op.inputs.extend(tensor_info(_dtype(found["type"]), shape) for shape in shapes)
        set_attributes(op, attributes)
        if family.startswith("CONV_BIAS_ACTIVATION"):
            op.fused = "+".join(["bias", *(m.lower() for m in modes[1:] if m != "IDENTITY")])
        return op
    return None


def _after_the_convolution(family: str, given: dict[str, int]) -> dict[str, int]:
    """Work out the input of an old batch norm, whose name describes the convolution before it."""
    if not family.startswith("BATCHNORM"):
        raise ValueError("its input is not known")
    sizes = [given["input[0]"], given["filter_count"]]
    for axis, side in ((2, "height"), (3, "width")):
        room = given[f"input[{axis}]"] + 2 * given[f"pad_{side}"] - given[f"filter_{side}"]
        sizes.append(room // given[f"stride_{side}"] + 1)
    return {f"input[{axis}]": size for axis, size in enumerate(sizes)}


def _dtype(word: str) -> str:
    if "HALF" in word:
        return "float16"
    return {"FLOAT": "float32", "DOUBLE": "float64"}.get(word, word.lower())


def _operation(
    family: str, given: dict[str, int], modes: list[str]
) -> tuple[str, Shapes, dict[str, Any]]:
    listed = [given[f"input[{axis}]"] for axis in range(8) if f"input[{axis}]" in given]
    if family.startswith("GEM"):
        m, n, k = listed[:3] if family.startswith("GEMM") else (1, *listed[:2])
        flips = listed[3:5] if family.startswith("GEMM") else (0, 0)  # GEMV is never transposed
        shapes = [[k, m] if flips[0] else [m, k], [n, k] if flips[1] else [k, n]]
        return "Gemm", shapes, {"transA": flips[0], "transB": flips[1]}
    image = [size for size in listed if size > 0]  # unused axes are -1
    if family.startswith("CONV"):
        group = max(given.get("group", 1), 1)
        filters = [given["filter_count"], image[1] // group, *_pair(given, "filter")]
        bias = [filters[:1]] if "BIAS_ACTIVATION" in family else []
        return "Conv", [image, filters, *bias], _window(given) | {"group": group}
    if family.startswith("POOLING"):
        kind = "MaxPool" if modes[0].startswith("MAX") else "AveragePool"
        return kind, [image], _window(given) | {"kernel_shape": _pair(given, "filter")}
    if family.startswith("ADD_TENSOR"):
        return "Add", [image, [given[f"bias[{axis}]"] for axis in range(len(image))]], {}
    if family.startswith("OP_TENSOR_"):
        kind = family.split("_")[2].title()
        return kind, [image] * (1 if kind in ("Sqrt", "Not") else 2), {}
    if family.startswith("SOFTMAX"):
        along = {"axis": 1, "coerced": int("MODE_CHANNEL" not in modes)}
        return "LogSoftmax" if modes[0] == "LOG" else "Softmax", [image], along
    kinds = {"BATCHNORM": "BatchNormalization", "DROPOUT": "Dropout"}
    word = family.partition("_")[0]
    return _ACTIVATIONS[modes[0]] if word == "ACTIVATION" else kinds[word], [image], {}


def _pair(given: dict[str, int], name: str, default: int | None = None) -> list[int]:
    sizes = (given.get(f"{name}_{side}", default) for side in ("height", "width"))
    return [max(size, default or 0) for size in sizes if size is not None]


def _window(given: dict[str, int]) -> dict[str, Any]:
    return {
        "pads": _pair(given, "pad", 0) * 2,
        "strides": _pair(given, "stride", 1),
        "dilations": _pair(given, "dilation", 1),
    }
