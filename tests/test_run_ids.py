"""A run's id depends on its content alone, and never changes between releases."""

import math
import struct

import strategies
from hypothesis import given
from hypothesis import strategies as st
from support import ENCODINGS, FIXTURES, add, delimited, encode, make_run, rows

from benchhouse import GPUInfo
from benchhouse.ingest.convert.identity import identify
from benchhouse.ingest.readers import registry

# Changing one of these makes every stored run look new to the next ingest.
GOLDEN = {
    "results_gpuinfo/made_up_gpu.pb": "bf0af9be700b6d95a0fe9cc41e89fc87",
    "results/binary/cbuild_01.pb": "7e336c2aebd0ce64cf2a1f2ec3d05949",
    "entries/run_Conv2DBenchmark.conv2d__eager__bounds": "b14b83ec002fb98a8b0e196e603c8583",
    "ops/convnet_measured.pb": "c59e13f8ecf7735863a527b458f4706b",
    "ops/nested_func.op_info.pb": "d7755f02912f49d74de9b347732b7a45",
    "trace_opts/trace_opts.pb": "92d4d7a84679d980a84336f2e224dc73",
}


def id_of(run):
    return identify([encode(run)])[0]


def test_golden_ids(warehouse):
    wanted = {str(FIXTURES / "tensorflow" / name): run_id for name, run_id in GOLDEN.items()}
    warehouse.ingest(list(wanted))
    assert dict(rows(warehouse, "SELECT source, run_id FROM runs")) == wanted


@given(strategies.runs())
def test_every_encoding_gives_one_id(run):
    wires = [registry.read(encode(run, encoding), "f").runs[0].wire for encoding in ENCODINGS]
    assert set(identify(wires)) == {id_of(run)}


@given(st.lists(strategies.runs(), min_size=2, max_size=4))
def test_an_id_does_not_depend_on_the_runs_beside_it(runs):
    assert identify(list(map(encode, runs))) == list(map(id_of, runs))


def test_each_difference_gives_another_id():
    entries = [
        {},
        *({name: 1} for name in ("iters", "wall_time", "cpu_time", "throughput", "status")),
        {"wall_time": math.nextafter(1, 2)},
        {"flops": 0},
        {"bytes_moved": 0},
        {"samples": [0]},
        {"samples": [0, 0]},
        {"timing_method": "t"},
        {"status_message": "t"},
        {"parameters": {"ab": "c"}},
        {"parameters": {"a": "bc"}},
        {"extras": {"k": {}}},
        {"extras": {"k": {"double_value": 0}}},
        {"extras": {"k": {"string_value": ""}}},
        {"extras": {"k": {"double_value": 1}, "l": {"double_value": 2}}},
        {"extras": {"k": {"double_value": 2}, "l": {"double_value": 1}}},
        {"metrics": [{}]},
        {"metrics": [{"min_value": {}}]},
        {"metrics": [{"max_value": {}}]},
        {"op_info": {"attr": {"k": {"i": 0}}}},
        {"op_info": {"attr": {"k": {"f": 0}}}},
        {"gpu_state": {"power_w": 1}},
    ]
    runs = [make_run({"a": fields}) for fields in entries]
    runs += [make_run({"ab": 1, "c": 1}), make_run({"a": 1, "bc": 1}), make_run(day=2)]
    runs += [make_run(tags={"k": value}) for value in "12"]
    runs += [make_run(traces=[{"events": [{"duration": value}]}]) for value in (1, 2)]
    for model in "AB":
        runs.append(make_run())
        runs[-1].machine_configuration.device_info.add().Pack(GPUInfo(model=model))
    assert len(set(map(id_of, runs))) == len(runs)


def test_details_that_json_cannot_hold_do_not_change_the_id():
    odd_nan = struct.unpack("<d", struct.pack("<Q", 0xFFF8_0000_0000_0123))[0]
    plain = make_run({"a": {"wall_time": math.nan}}, run_time=math.nan)
    odd = make_run({"a": {"wall_time": odd_nan, "cpu_time": -0.0}}, run_time=odd_nan)
    assert identify([encode(odd) + delimited(900, b"new")]) == [id_of(plain)]


def test_ingesting_again_in_any_encoding_adds_nothing(warehouse):
    run = make_run({f"b{i}": i + 1 for i in range(10)})
    assert add(warehouse, run).added == 1
    files = sorted(warehouse.path.rglob("*"))
    again = add(warehouse, *(encode(run, encoding) for encoding in ENCODINGS))
    assert (again.added, again.already_present) == (0, len(ENCODINGS))
    assert sorted(warehouse.path.rglob("*")) == files


def test_the_id_is_taken_after_flags_and_redaction(warehouse):
    def run(commit, token):
        return make_run(commit=commit, run_configuration={"env_vars": {"TOKEN": token}})

    add(warehouse, run("c9", "one"))
    assert add(warehouse, run(None, "two"), commit="c9").added == 0
    assert add(warehouse, run("c9", "one"), commit="c8").added == 1
