"""Checks that the views agree with what TensorFlow itself reads from the same files."""

import base64
import json
from collections import Counter, defaultdict
from datetime import UTC, datetime

import pytest
from google.protobuf import json_format, text_format
from support import FIXTURES, rows

import benchhouse
from benchhouse.ingest.schema import POOL

FOLDER = FIXTURES / "tensorflow"
FILES = {
    name: facts
    for name, facts in json.loads((FOLDER / "expected.json").read_text()).items()
    if facts["type"]
}


@pytest.fixture(scope="module")
def views_by_file(tmp_path_factory):
    """Each file's rows in each view. Files that hold the same run go into separate warehouses."""
    groups, copies = defaultdict(list), Counter()
    for name, facts in FILES.items():
        original = facts.get("same_as", name)
        groups[copies[original]].append(FOLDER / name)
        copies[original] += 1
    found = {str(FOLDER / name): defaultdict(list) for name in FILES}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("views"))
        for number, paths in groups.items():
            warehouse = benchhouse.Warehouse(str(number))
            assert warehouse.ingest(paths).added == len(paths)
            sources = dict(rows(warehouse, "SELECT run_id, source FROM runs"))
            for view in ("runs", "entries", "results", "ops"):
                order = "run_id" if view == "runs" else "entry"
                for row in warehouse.sql(f"FROM {view} ORDER BY {order}").to_dicts():
                    found[sources[row["run_id"]]][view].append(row)
    return found


def select(table, columns):
    return [tuple(row[column] for column in columns.split()) for row in table]


def check_entries(views, entries):
    assert select(views["entries"], "benchmark iters status extras") == [
        (
            entry["name"],
            entry["iters"],
            "ok",
            {
                key: {"number": value.get("double_value"), "text": value.get("string_value")}
                for key, value in entry["extras"].items()
            },
        )
        for entry in entries
    ]
    wanted = []
    for entry in entries:
        for metric, unit in (("wall_time", "s"), ("cpu_time", "s"), ("throughput", "MB/s")):
            if entry[metric]:
                wanted.append((entry["name"], metric, entry[metric], unit, None, None))
        wanted += [
            (entry["name"], m["name"], m["value"], None, m["min_value"], m["max_value"])
            for m in entry["metrics"]
        ]
    found = select(views["results"], "benchmark metric value unit min_value max_value")
    assert Counter(found) == Counter(wanted)


def check_run(views, values):
    gpus = [device["gpu"]["model"] for device in values["device_info"]]
    (run,) = views["runs"]
    wanted = {
        "suite": values["name"],
        "target": values["target"],
        "commit_id": values["commit_id"]["hash"],
        "run_mode": values["run_mode"] or "cbuild",
        "machine": gpus[0] if gpus else values["cpu_info"],
        "hostname": values["hostname"],
        "gpu_model": gpus[0] if gpus else None,
        "gpu_count": len(gpus),
        "start_time": datetime.fromtimestamp(values["start_time"], UTC),
        "run_time": values["run_time"],
        "build_mode": values["build_mode"],
        "arguments": values["arguments"],
    }
    assert {name: run[name] for name in wanted} == wanted
    assert run["env_vars"].keys() == values["env_vars"].keys()


def check_ops(views, ops):
    for row, op in zip(views["ops"], ops, strict=True):
        assert (row["op"], row["device_type"]) == (op["op"], op["device"]["type"])
        assert row["device_model"] == op["device"].get("model")
        for side in ("input", "output"):
            tensors = op[f"{side}s"]
            assert row[f"{side}_dtypes"] == [tensor["dtype"] for tensor in tensors]
            assert row[f"{side}_shapes"] == [tensor["shape"] for tensor in tensors]
        assert row["attributes"].keys() == op["attr"].keys()
        for name, value in op["attr"].items():
            if "s" in value and base64.b64decode(value["s"]).isalpha():
                assert row["attributes"][name] == base64.b64decode(value["s"]).decode()
            if numbers := value.get("list", {}).get("i"):
                assert json.loads(row["attributes"][name]) == list(map(int, numbers))


def check_costs(views, costs):
    names = select(views["entries"], "benchmark")
    assert names == [(cost["node"],) for cost in costs]
    fields = {
        "wall_time": "compute_cost",
        "compute_time": "compute_time",
        "memory_time": "memory_time",
    }
    times = [row for row in views["results"] if row["unit"] == "s"]
    assert Counter(select(times, "benchmark metric value")) == Counter(
        (cost["node"], metric, cost[field] / 1e9)
        for cost in costs
        for metric, field in fields.items()
        if cost[field]
    )
    check_ops(views, [cost["op"] for cost in costs])


@pytest.mark.parametrize("name", FILES)
def test_views_agree_with_tensorflow(views_by_file, name):
    facts, views = FILES[name], views_by_file[str(FOLDER / name)]
    kind, values = facts["type"].removeprefix("tensorflow."), facts["values"]
    assert select(views["runs"], "message_type format") == [(kind, f"tensorflow-{facts['format']}")]
    if kind == "TestResults":
        check_run(views, values)
    if kind in ("TestResults", "BenchmarkEntries"):
        check_entries(views, values["entries"])
    elif kind in ("OpPerformanceList", "OpPerformance"):
        check_costs(views, values.get("ops", [values]))
    elif kind == "OpInfo":
        check_ops(views, [values])
    else:
        assert select(views["runs"], "trace_options") == [(values,)]


def test_a_run_saved_in_several_encodings_is_stored_once(warehouse):
    summary = warehouse.ingest(FOLDER)
    copies = sum("same_as" in facts for facts in FILES.values())
    traces = len(list(FOLDER.glob("traces/*.json")))
    assert (summary.added, summary.already_present) == (len(FILES) - copies + traces, copies)
    assert summary.ok
    assert warehouse.verify().problems == ()


def test_export_gives_back_each_message_but_for_redaction(warehouse):
    warehouse.ingest(FOLDER / name for name in FILES)
    warehouse.export("out", original_type=True)
    for run_id, source, name in rows(warehouse, "SELECT run_id, source, message_type FROM runs"):
        kind, path = getattr(benchhouse, name), FOLDER / source
        parse = {".json": json_format.Parse, ".pbtxt": text_format.Parse}.get(path.suffix)
        data = path.read_bytes()
        original = parse(data, kind(), descriptor_pool=POOL) if parse else kind.FromString(data)
        if name == "TestResults":
            environment = original.run_configuration.env_vars
            environment.update(dict.fromkeys(environment, "<redacted>"))
        exported = (warehouse.path.parent / "out" / f"{run_id}.pb").read_bytes()
        assert kind.FromString(exported) == original


def test_modelled_costs_never_share_a_series_with_timings(warehouse):
    warehouse.ingest([FOLDER / "ops/convnet_measured.pb", FOLDER / "ops/convnet_virtual_gpu.pb"])
    found = warehouse.query("history", benchmark="conv1", metric="wall_time")
    assert sorted(found.select("timing_method, value").fetchall()) == [
        ("grappler-measured", 0.00094),
        ("grappler-modelled", 0.000931),
    ]


def test_commits_machines_and_run_modes_can_be_compared(warehouse):
    warehouse.ingest(FOLDER / "results", machine="quiet")
    warehouse.ingest(FOLDER / "results_noisy", machine="noisy")

    def facts(name):
        values = FILES[name]["values"]
        return values["commit_id"]["hash"], values["entries"][1]["wall_time"]

    def matmul(name, **parameters):
        relation = warehouse.query(name, metric="wall_time", **parameters)
        return relation.filter("benchmark LIKE '%matmul'").select("base, head").fetchall()

    first, first_time = facts("results/binary/cbuild_01.pb")
    last, last_time = facts("results/binary/cbuild_12.pb")
    proposal, proposal_time = facts("results/binary/presubmit_matmul_1p5x.pb")
    noisy_time = facts("results_noisy/cbuild_12.pb")[1]
    assert matmul("compare_commits", base=first, head=last, machine="quiet") == [
        (first_time, last_time)
    ]
    assert matmul("compare_machines", base="quiet", head="noisy") == [(last_time, noisy_time)]
    assert matmul("compare_run_modes", commit=proposal, machine="quiet") == [
        (last_time, proposal_time)
    ]


def test_a_public_report_in_text_format(warehouse, shared):
    warehouse.ingest(shared / "public" / "tensorflow")
    assert rows(warehouse, "SELECT benchmark, value FROM results") == [
        ("TensorFlowBenchmark.run_op_benchmark", 0.0020650625228881836)
    ]
