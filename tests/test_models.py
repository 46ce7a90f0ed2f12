"""`model layers`, `model bound`, and a model's line in a check."""

import ast
import json
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from onnx_models import LIGHT, block, conv_name, layer_name, model, node, one_op, timings
from support import add, configured, make_run, write

from benchhouse import NotFoundError, model_layers

MADE = (1, 8, 6, 6)
BIAS = layer_name("ADD_TENSOR", MADE, **{f"bias[{n}]": s for n, s in enumerate((1, 8, 1, 1))})
RELU = layer_name("ACTIVATION_FWD", MADE, "CUDNN_ACTIVATION_RELU")
ADVISED = {"real_time": 15, "convolution_algorithm": 2, "advised_convolution_algorithm": 2}
TIMES = {
    conv_name(3, "WINOGRAD"): 10,
    conv_name(3, "GEMM"): ADVISED,
    conv_name(3, "FFT"): None,
    conv_name(3, "GEMM, CUDNN_ACTIVATION_RELU", "CONV_BIAS_ACTIVATION_FWD_0"): 10.5,
    conv_name(3, "GEMM", dtype="TENSORCOREHALF"): 3,
    conv_name(1, "GEMM"): 5,
    BIAS: 2,
    RELU: 1,
    layer_name("OP_TENSOR_ADD_FWD", MADE): 2,
}


def test_layers(cli):
    found = cli("model", "layers", block(), "--format", "json").json
    assert found["parameters"] == 288 + 8 + 32
    assert [(x["name"], x["op"], x["parameters"], x["multiply_adds"]) for x in found["layers"]] == [
        ("wide", "Conv", 296, 10368),
        ("relu", "Relu", 0, 0),
        ("narrow", "Conv", 32, 1152),
        ("sum", "Add", 0, 0),
        ("flat", "Flatten", 0, 0),
        ("softmax", "Softmax", 0, 0),
    ]
    assert found["layers"][4]["output_shapes"] == [[1, 288]]
    # Along edges: the Relu is not followed by the second convolution.
    assert ["Relu", "Conv"] not in [sequence["ops"] for sequence in found["sequences"]]
    assert {"ops": ["Conv", "Add"], "count": 1} in found["sequences"]


@pytest.mark.parametrize("name", ["shufflenet", "inception_v1"])
def test_another_batch_size_scales_the_work_and_not_the_weights(name):
    one, four = (model_layers(LIGHT / f"light_{name}.onnx", batch_size=n) for n in (1, 4))
    assert four.parameters == one.parameters
    assert (four.models[0].flops, four.models[0].uncosted) == (4 * one.models[0].flops, ())


def test_open_sizes_and_unknown_ops_are_listed(cli):
    nodes = [node("Relu", ["x"], ["a"]), node("Spell", ["a"], ["b"], domain="mine")]
    path = model([*nodes, node("Relu", ["b"], ["c"])], {"x": ("batch", "words")})
    assert "these sizes are open: words" in cli("model", "layers", path).out
    shown = cli("model", "layers", path, "--size", "words=5", "--batch-size", "2").out
    assert "10 FLOPs" in shown
    assert "not in those sums: b (mine.Spell: no formula), c (Relu: unknown shape)" in shown


def test_sizes_that_the_model_computes_are_followed():
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "one"], ["columns"]),
        node("Unsqueeze", ["columns"], ["length"], axes=[0]),
        node("Div", ["length", "two"], ["half"]),
        node("Slice", ["table", "zero", "half"], ["rows"]),
        node("MatMul", ["rows", "x"], ["y"]),
    ]
    path = model(nodes, {"x": (3, 8)}, {"one": 1, "two": [2], "zero": [0], "table": (50, 3)}, 11)
    assert model_layers(path).layers[-1].multiply_adds == 4 * 3 * 8


def test_external_weights_are_not_needed():
    whole = model_layers(block())
    onnx.save(
        onnx.load(block()), "split.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    Path("w").unlink()
    assert model_layers("split.onnx").layers[0].op_key == whole.layers[0].op_key


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: "m.onnx", "cannot be read"),
        (lambda: write(b"", "m.onnx"), "not an ONNX model"),
        (lambda: write(block().read_bytes()[:200], "m.onnx"), "cut short"),
        (lambda: model([node("Relu", ["ghost"], ["y"])], {"x": (1,)}), "'ghost'"),
        (lambda: model([node("MatMul", ["x", "x"], ["y"])], {"x": (2, 3)}), "do not fit"),
        (lambda: one_op("Conv", (1, 8, 8, 8), (8, 4, 3, 3)), "do not fit"),
        (lambda: model([node("Reshape", ["x", "s"], ["y"])], {"x": (6,)}, {"s": [4]}), "eshape"),
    ],
)
def test_a_broken_model(cli, make, cause):
    outcome = cli("model", "layers", make())
    assert (outcome.status, outcome.err[:14], cause in outcome.err) == (3, "error: m.onnx:", True)


def test_without_onnx_the_install_command_is_shown(cli, monkeypatch):
    path = block()
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install onnx" in cli("model", "layers", path).err


def test_the_drawing_keeps_names_as_text(cli):
    nodes = [node("Relu", ["x"], ["a"], name='"];\\'), node("Exp", ["a"], ["b"])]
    cli("model", "layers", model(nodes, {"x": (3,)}), "--dot", "m.dot")
    drawn = Path("m.dot").read_text()
    assert 'n0 [label="Relu\\n\\"];\\\\\\n3\\n' in drawn
    assert "n0 -> n1;" in drawn
    if shutil.which("dot"):
        subprocess.run(["dot", "-Tsvg", "-O", "m.dot"], check=True)


@pytest.mark.parametrize(
    ("options", "sequential", "critical", "unmatched"),
    [
        ([], 20, 15, ["softmax"]),
        (["--heuristic"], 25, 20, ["softmax"]),
        (["--fused"], 18.5, 13.5, ["softmax"]),
        (["--dtype", "float16"], 3, 3, ["wide", "relu", "narrow", "sum", "softmax"]),
    ],
)
def test_bounds(cli, warehouse, options, sequential, critical, unmatched):
    warehouse.ingest(timings(TIMES))
    (found,) = cli("model", "bound", block(), *options, "--format", "json").json["machines"]
    assert (found["sequential_s"], found["critical_path_s"]) == (sequential, critical)
    assert (found["matched"], found["unmatched"]) == (5 - len(unmatched), len(unmatched))
    assert [layer["name"] for layer in found["unmatched_layers"]] == unmatched
    assert "softmax" in cli("model", "bound", block(), *options).out.partition("not measured")[2]


def test_training_adds_the_backward_rows(warehouse):
    backward = {conv_name(3, "1", f"CONV_BWD_{part}"): 100 for part in ("DATA", "FILTER", "BIAS")}
    backward |= {conv_name(1, "1", "CONV_BWD_FILTER"): 500, RELU.replace("FWD", "BWD"): 4}
    warehouse.ingest(timings(TIMES | backward))
    (found,) = warehouse.model_bound(block(), training=True).machines
    assert (found.sequential_s, found.critical_path_s) == (20 + 704, 15 + 500)
    assert [layer.missing for layer in found.unmatched_layers] == [("forward", "backward")]


def test_the_bound_is_of_the_newest_times_and_not_the_best_ever(warehouse):
    warehouse.ingest(timings(TIMES), commit="old", start_time="2026-01-01")
    slower = {conv_name(3, "WINOGRAD"): 12}
    warehouse.ingest(timings(slower), commit="new", start_time="2026-01-02")
    warehouse.ingest(timings({RELU: 9}), commit="pr", run_mode="presubmit", start_time="2026-01-03")
    warehouse.ingest(timings({RELU: {"real_time": 0.1, "cupti_enabled": 1}}))
    add(warehouse, make_run({"whole": 44}, machine="Tesla T4"))

    def bound(**options):
        return warehouse.model_bound(block(), **options).machines[0]

    assert [bound(commit=commit).sequential_s for commit in (None, "old", "pr")] == [22, 20, 30]
    assert bound(measured="whole").sequential_ratio == 0.5
    impact = bound(base="old", commit="new").impact
    assert (impact.base_s, impact.head_s, impact.change) == (20, 22, pytest.approx(0.1))
    assert [(layer.names, layer.share) for layer in impact.layers] == [(("wide",), 0.1)]


@pytest.mark.parametrize("how", ["failed", "gone"])
def test_an_algorithm_that_is_lost_leaves_no_old_time_behind(how):
    block()
    warehouse = configured('[[model]]\npath = "block.onnx"')
    later = TIMES | {conv_name(3, "WINOGRAD"): None}
    later = {name: value for name, value in later.items() if value or how == "failed"}
    for day, (times, whole) in enumerate([(TIMES, 40), (later, None), (TIMES, 400)], 1):
        warehouse.ingest(timings(times), commit=f"c{day}", start_time=f"2026-01-0{day}")
        if whole:
            add(
                warehouse,
                make_run({"whole": whole}, commit=f"c{day}", machine="Tesla T4", day=20453 + day),
            )
    (found,) = warehouse.model_bound(block(), base="c1", commit="c2", measured="whole").machines
    assert (found.impact.base_s, found.impact.head_s, found.measured_s) == (20, 25, 40)
    assert warehouse.check("c2").models[0].change == 0.25


def test_a_fixed_batch_that_leaves_the_first_axis_is_not_changed(cli):
    nodes = [node("Transpose", ["x"], ["t"], perm=[1, 0, 2]), node("Reshape", ["t", "s"], ["y"])]
    path = model(nodes, {"x": (1, 16, 32)}, {"s": [16, 4, 8]})
    assert "export the model" in cli("model", "layers", path, "--batch-size", "4").err


def test_nor_is_one_whose_shapes_are_computed(cli):
    nodes = [
        node("Transpose", ["x"], ["t"], perm=[1, 0, 2]),
        node("Shape", ["t"], ["whole"]),
        node("Mod", ["whole", "large"], ["same"]),
        node("Reshape", ["t", "same"], ["u"]),
        node("Reshape", ["u", "s"], ["y"]),
    ]
    path = model(nodes, {"x": (1, 16, 32)}, {"large": [99], "s": [16, 4, 8]})
    assert "export the model" in cli("model", "layers", path, "--batch-size", "4").err


def test_work_on_a_weight_that_is_sized_by_the_input_is_not_free():
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Expand", ["queries", "shape"], ["wide"]),
        node("MatMul", ["wide", "w"], ["y"]),
    ]
    path = model(nodes, {"x": ("batch", 5, 3)}, {"queries": (5, 3), "w": (3, 2)})
    assert model_layers(path, batch_size=8).layers[-1].multiply_adds == 8 * 5 * 3 * 2


def test_no_measurement_is_no_bound(warehouse):
    add(warehouse, make_run())
    with pytest.raises(NotFoundError, match="model bench"):
        warehouse.model_bound(block())


def test_a_check_says_what_a_regression_costs_a_model(cli):
    block()
    warehouse = configured('[[model]]\npath = "block.onnx"\n[[model]]\npath = "gone.onnx"')
    warehouse.ingest(timings(TIMES), commit="c1", start_time="2026-01-01")
    slower = TIMES | {conv_name(1, "GEMM"): 6, RELU: 1.001}
    warehouse.ingest(timings(slower), commit="c2", start_time="2026-01-02")
    outcome = cli("check", "--commit", "c2", "--markdown", "c.md", "--json", "c.json")
    line = "model block on Tesla T4: 20.00 s -> 21.00 s (+5.0%), from Conv narrow (+20.0%)"
    assert (outcome.status, f"{line}; 1 layer not measured" in outcome.out) == (1, True)
    assert "gone.onnx: cannot be read" in outcome.out
    assert "+5.0%" in Path("c.md").read_text()
    assert json.loads(Path("c.json").read_text())["models"][0]["head_s"] == 21


def test_bench_writes_only_what_is_lacking(cli, warehouse):
    def written(*options):
        arguments = ["--machine", "Tesla T4", "--write", "b.py", *options]
        assert cli("model", "bench", block(), *arguments).status == 0
        tree = ast.parse(Path("b.py").read_text())
        names = (each.name for each in ast.walk(tree) if isinstance(each, ast.FunctionDef))
        return [name.split("_")[1] for name in names if name.startswith("benchmark_")]

    assert written() == ["conv", "relu", "conv", "add", "softmax"]
    warehouse.ingest(timings(TIMES))
    assert written() == ["softmax"]
    assert len(written("--training", "--dtype", "float32", "--dtype", "bfloat16")) == 5 + 9


@pytest.fixture
def reference(shared):
    return json.loads((shared / "layers" / "reference.json").read_text())


def test_the_light_models_agree_with_the_reference(reference):
    found = model_layers(LIGHT / f"light_{name}.onnx" for name in reference["models"])
    for totals, wanted in zip(found.models, reference["models"].values(), strict=True):
        own = [layer for layer in found.layers if layer.model == totals.name]
        convolutions = [layer for layer in own if layer.op == "Conv"]
        assert (totals.parameters, totals.uncosted) == (wanted["parameters"], ())
        assert sum(layer.multiply_adds for layer in convolutions) == wanted["conv_macs"]
        assert sum(x.multiply_adds for x in own if x.op == "Gemm") == wanted["gemm_macs"]
        assert len({layer.op_key for layer in convolutions}) == wanted["unique_conv"]
    assert list(vars(found.ops[0]).values()) == ["Conv", *reference["across_models"].values()]


def test_resnet50s_bounds_agree_with_dlperfs(shared, reference, warehouse):
    folder = shared / "layers"
    warehouse.ingest([folder / "resnet50", folder / "low_prec"])

    def bounds(**variant):
        found = warehouse.model_bound(folder / "resnet50_v1_light.onnx", **variant)
        return {bound.machine.replace(" ", "_"): bound for bound in found.machines}

    plain, heuristic, fused = bounds(), bounds(heuristic=True), bounds(fused=True)
    for gpu, wanted in reference["resnet50_v1_light"]["lower_bound"].items():
        published = wanted["dlperf_published_us"]
        for seconds, microseconds, within in [
            (plain[gpu].sequential_s, published["sequential"], 1e-4),
            (plain[gpu].critical_path_s, wanted["critical_path_us"], 1e-6),
            (heuristic[gpu].sequential_s, wanted["sequential_cudnn_heuristic_us"], 1e-6),
            (fused[gpu].sequential_s, published["sequential_fused"], 1e-3),
        ]:
            assert seconds * 1e6 == pytest.approx(microseconds, rel=within)
    (half,) = bounds(dtype="float16").values()
    assert half.sequential_s == pytest.approx(4447.348e-6, rel=1e-6)
