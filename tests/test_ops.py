"""An operation's key and costs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx_models import conv_name, layer_name, one_op, timings
from support import add, make_run, rows

from benchhouse import OpInfo, model_layers
from benchhouse.ingest.convert.ops import describe_op
from benchhouse.ingest.ops import canonical, tensorflow_ops
from benchhouse.ingest.ops.layer_names import op_named
from benchhouse.ingest.ops.operation import set_attributes, tensor_info


def op_info(name, *shapes, dtype="float32", **attributes):
    op = OpInfo(op=name, inputs=[tensor_info(dtype, shape) for shape in shapes])
    set_attributes(op, attributes)
    return op


def key(op):
    return describe_op(op)["op_key"]


def onnx_layer(*arguments, **options):
    return model_layers(one_op(*arguments, **options)).layers[0]


def test_one_convolution_has_one_key_from_every_source(warehouse):
    in_onnx = onnx_layer("Conv", (1, 4, 6, 6), constants=[(8, 4, 3, 3), (8,)], pads=[1] * 4)
    tensorflow = op_info(
        "Conv2D", (1, 6, 6, 4), (3, 3, 4, 8), padding="SAME", strides=[1] * 4, use_cudnn_on_gpu=1
    )
    ours = op_info("Conv", (1, 4, 6, 6), (8, 4, 3, 3), auto_pad="SAME_LOWER")
    add(warehouse, make_run({"tf": {"op_info": tensorflow}, "ours": {"op_info": ours}}))
    warehouse.ingest(timings({conv_name(3, "GEMM", "CONV_BWD_DATA"): None}))
    found = "SELECT op_key, pass, algorithm, layout, multiply_adds FROM ops ORDER BY benchmark"
    assert rows(warehouse, found) == [
        (in_onnx.op_key, "backward_data", "GEMM", "NCHW", 10368),
        (in_onnx.op_key, "forward", None, "NCHW", 10368),
        (in_onnx.op_key, "forward", None, "NHWC", 10368),
    ]
    assert in_onnx.op_key == "bc2ffe817e53748b", "stored keys must stay comparable"


X = (2, 8, 6, 6)


def with_indices(name, numbers):
    op = op_info(name, X)
    op.inputs.append(tensor_info("int32", [len(numbers)]))
    op.inputs[1].value.MergeFrom(type(op.inputs[1].value)(dtype="DT_INT32", int_val=numbers))
    return op


SAME = [
    (
        op_info(
            "DepthwiseConv2dNative",
            (2, 6, 6, 8),
            (3, 3, 8, 1),
            padding="SAME",
            strides=[1, 2, 2, 1],
        ),
        op_info("Conv", X, (8, 1, 3, 3), group=8, strides=[2, 2], pads=[0, 0, 1, 1]),
    ),
    (
        op_info("MaxPool", X, ksize=[1, 1, 2, 2], strides=[1, 1, 2, 2], data_format="NCHW"),
        op_info("MaxPool", X, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
        op_named(
            layer_name("POOLING_FWD", X, "CUDNN_POOLING_MAX", filter_height=2, filter_width=2)
            + "/stride_height:2/stride_width:2"
        ),
    ),
    (op_info("GlobalAveragePool", X), op_info("AveragePool", X, kernel_shape=[6, 6])),
    (
        op_info("MatMul", (5, 3), (7, 3), transpose_b=1),
        op_info("Gemm", (3, 5), (3, 7), (7,), transA=1, alpha=2.0),
        op_info("MatMul", (1, 5, 3), (3, 7)),
        op_named(layer_name("GEMM_FWD", (5, 7, 3, 1, 1, 1, 0, -1))),
    ),
    (op_info("Gemm", (1, 3), (7, 3), transB=1), op_named(layer_name("GEMV_FWD", (7, 3, 1, 1, 1)))),
    (
        op_info("BiasAdd", (2, 6, 6, 8), (8,)),
        op_info("Add", (8, 1, 1), X),
        op_named(
            layer_name("ADD_TENSOR", X, **{f"bias[{n}]": s for n, s in enumerate((1, 8, 1, 1))})
        ),
    ),
    (op_info("AddV2", X, X), op_info("Sum", X, X), op_named(layer_name("OP_TENSOR_ADD_FWD", X))),
    (
        op_info("FusedBatchNormV3", (2, 6, 6, 8), *[(8,)] * 4, epsilon=0.1),
        op_info("BatchNormalization", X, *[(8,)] * 4),
        op_named(
            "LAYER_CUDNN_BATCHNORM_BWD_FLOAT<CUDNN_BATCHNORM_SPATIAL>/W:12/H:12/C:3/N:2/K:8"
            "/filter_w(s):3/filter_h(r):3/pad_w:1/pad_h:1/wstride:2/hstride:2/manual_time"
        ),
    ),
    (
        op_info("Softmax", (2, 288)),
        op_info("Softmax", X, axis=1, coerced=1),
        op_named(layer_name("SOFTMAX_FWD", X, "CUDNN_SOFTMAX_FAST, CUDNN_SOFTMAX_MODE_INSTANCE")),
    ),
    (op_info("Softmax", X, axis=1),),
    (op_info("BiasAdd", (2, 16, 32), (32,)), op_info("Add", (2, 16, 32), (32,))),
    (with_indices("Sum", [0]), op_info("ReduceSum", X, axes=[0])),
    (with_indices("Sum", [1]),),
    (with_indices("Transpose", [0, 2, 1, 3]), op_info("Transpose", X, perm=[0, 2, 1, 3])),
    (op_info("Relu", X), op_named(layer_name("ACTIVATION_FWD", (*X, -1), "CUDNN_ACTIVATION_RELU"))),
    (op_info("Relu", X, dtype="float16"),),
    (op_info("Sigmoid", X),),
    (op_info("Sub", X, (1,)),),
    (op_info("Sub", (1,), X),),
    (op_info("Conv", X, (8, 1, 3, 3), group=8, strides=[2, 2], pads=[1, 1, 0, 0]),),
    (op_info("Conv", X, (8, 1, 3, 3), group=8, strides=[2, 2], dilations=[2, 1]),),
    (op_info("Conv", X, (8, 1, 3, 3), group=8, strides=[2, 2], dilations=[1, 2]),),
    (op_info("Mystery", X, depth=1),),
    (op_info("Mystery", X, depth=2),),
]


def test_keys_are_equal_exactly_where_the_operations_are():
    keys = [set(map(key, group)) for group in SAME]
    assert list(map(len, keys)) == [1] * len(SAME)
    assert len(set().union(*keys)) == len(SAME)


SIZE = 2 * 8 * 6 * 6


@pytest.mark.parametrize(
    ("op", "shapes", "options", "multiply_adds", "flops", "elements_moved"),
    [
        (
            "Conv",
            [X],
            {"constants": [(4, 4, 3, 3), (4,)], "group": 2, "dilations": [2, 2]},
            1152,
            2336,
            SIZE + 148 + 32,
        ),
        ("Gemm", [(5, 3), (3, 7)], {}, 105, 210, 71),
        ("Gemm", [(5, 3), (7, 3), (7,)], {"transB": 1}, 105, 245, 78),
        ("MatMul", [(2, 1, 5, 3), (4, 3, 7)], {}, 840, 1680, 30 + 84 + 280),
        ("BatchNormalization", [X, *[(8,)] * 4], {}, SIZE, 2 * SIZE, 2 * SIZE + 32),
        ("Relu", [X], {}, 0, SIZE, 2 * SIZE),
        ("LeakyRelu", [X], {}, 0, 2 * SIZE, 2 * SIZE),
        ("PRelu", [X, (8, 1, 1)], {}, 0, 2 * SIZE, 2 * SIZE + 8),
        (
            "MaxPool",
            [X],
            {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1},
            0,
            1296,
            SIZE + 144,
        ),
        ("AveragePool", [X], {"kernel_shape": [3, 3], "strides": [3, 3]}, 0, 640, SIZE + 64),
        ("GlobalMaxPool", [X], {}, 0, SIZE, SIZE + 16),
        ("GlobalAveragePool", [X], {}, 0, SIZE + 16, SIZE + 16),
        ("Softmax", [X], {}, 0, 3 * SIZE, 2 * SIZE),
        ("LRN", [X], {"size": 5}, 5 * SIZE, 14 * SIZE, 2 * SIZE),
        ("Sum", [X, X, (6,)], {}, 0, 2 * SIZE, 3 * SIZE + 6),
        ("Mul", [(3, 1), (4,)], {}, 0, 12, 19),
        ("Max", [X, X], {}, 0, SIZE, 3 * SIZE),
        ("Exp", [X], {}, 0, SIZE, 2 * SIZE),
        ("ReduceMin", [X], {"constants": [[2, 3]]}, 0, SIZE - 16, SIZE + 16),
        ("ReduceMean", [X], {}, 0, SIZE, SIZE + 1),
        ("Clip", [X], {}, 0, 2 * SIZE, 2 * SIZE),
        ("TopK", [(3, 9)], {"constants": [[2]], "outputs": 2}, 0, 27, 27 + 6 + 12),
        ("NonMaxSuppression", [(1, 5, 4), (1, 2, 5)], {}, 0, 20, 30),
        ("Cast", [X], {"to": 11}, 0, 0, 3 * SIZE),
        ("Concat", [X, X], {"axis": 1}, 0, 0, 4 * SIZE),
        ("Transpose", [X], {}, 0, 0, 2 * SIZE),
        ("Gather", [(100, 8)], {"constants": [[1, 2, 3]]}, 0, 0, 48 + 6),
        ("LayerNormalization", [X, (6,), (6,)], {}, 2 * SIZE, 7 * SIZE, 2 * SIZE + 12),
        ("Gelu", [X], {}, 0, 5 * SIZE, 2 * SIZE),
        ("Attention", [(1, 2, 5, 4), (1, 2, 7, 4), (1, 2, 7, 3)], {}, 490, 1260, 168),
        (
            "Attention",
            [(1, 5, 8), (1, 7, 8), (1, 7, 6)],
            {"q_num_heads": 2, "kv_num_heads": 2},
            490,
            1260,
            168,
        ),
        *(
            (name, [X], {}, 0, 0, 0)
            for name in ("Dropout", "Flatten", "Identity", "Shape", "Squeeze")
        ),
        ("Reshape", [X], {"constants": [[-1]]}, 0, 0, 0),
        ("Unsqueeze", [X], {"constants": [[0]]}, 0, 0, 0),
    ],
)
def test_costs(op, shapes, options, multiply_adds, flops, elements_moved):
    layer = onnx_layer(op, *shapes, **options)
    assert (layer.multiply_adds, layer.flops, layer.bytes) == (
        multiply_adds,
        flops,
        4 * elements_moved,
    )


@pytest.mark.parametrize(
    ("op", "flops"),
    [
        (op_info("Scale", X), 2 * SIZE),
        (op_info("Const"), 0),
        (op_info("Mystery", X), None),
        (op_info("Relu", (2, None)), None),
        (op_info("Conv2D", None, (3, 3, 1, 8)), None),
        (op_info("MatMul", (2, 3), (4, 5)), None),
    ],
)
def test_an_unknown_cost_is_null_and_not_zero(op, flops):
    assert describe_op(op)["flops"] == flops


def test_declared_work_wins_over_the_formula(warehouse):
    add(warehouse, make_run({"a": {"op_info": op_info("Relu", (10,)), "flops": 7}}))
    assert rows(warehouse, "SELECT flops, bytes FROM ops") == [(7, 80)]


NAMES = sorted({*canonical._RULES, *tensorflow_ops._RENAMED, *tensorflow_ops._CONVOLUTIONS})
VALUES = (
    st.integers(-2, 3) | st.lists(st.integers(-1, 3), max_size=4) | st.just("SAME") | st.just(0.5)
)
KEYS = "axis axes perm strides pads kernel_shape ksize padding size to k data_format auto_pad Tidx"


@given(
    st.lists(st.none() | st.lists(st.integers(0, 4), max_size=5), max_size=4),
    st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=5),
)
def test_malformed_shapes_and_attributes_do_not_raise(shapes, attributes):
    for name in [*NAMES, "BiasAdd", "FusedBatchNorm", "Conv2DBackpropInput", "ConcatV2"]:
        described = describe_op(op_info(name, *shapes, **attributes))
        assert described["flops"] is None or described["flops"] >= 0
