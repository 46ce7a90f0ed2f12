"""One program, run once with TensorFlow's class and once with ours."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import BIN, rows

from benchhouse import BenchmarkEntries

IMPORTS = {
    "theirs": "import tensorflow as tf; Benchmark, main = tf.test.Benchmark, tf.test.main",
    "ours": "import tensorflow as tf; from benchhouse import Benchmark, main",
}
PROGRAM = """
import json, os, sys
import numpy as np
from absl import flags

SIZE = flags.DEFINE_integer("size", 1, "")

class Conv(Benchmark):
    def benchmark_report(self):
        extras = {"n": np.float32(2), "on": np.bool_(True), "no": None, "size": SIZE.value}
        metrics = [{"name": "m", "value": 1.5, "min_value": 0, "max_value": 2}]
        self.report_benchmark(3, 0.1, 0.2, 4.0, extras, None, metrics)
        self.report_benchmark(wall_time=1, name="named/8")

    def benchmark_op(self):
        with tf.Graph().as_default(), tf.compat.v1.Session() as sess:
            x = tf.compat.v1.placeholder(tf.float32, (64, 64))
            found = self.run_op_benchmark(
                sess, x @ x, {x: np.ones((64, 64))}, min_iters=5, store_trace=True,
                extras={"k": "v"}, mbs=2,
            )
            value = self.evaluate(tf.constant(2) + 3)
        trace = json.loads(found["extras"]["full_trace_chrome_format"])["traceEvents"]
        facts = {
            "keys": sorted(found), "extras": sorted(found["extras"]), "name": found["name"],
            "iters": found["iters"], "mbs": round(found["throughput"] * found["wall_time"], 9),
            "traced": sorted({event["name"] for event in trace if event["ph"] == "X"}),
            "evaluated": int(value), "abstract": [Benchmark.is_abstract(), self.is_abstract()],
            "pool": os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"],
        }
        print(json.dumps(facts))

    def benchmark_left_out(self):
        raise AssertionError

main()
"""
ARGUMENTS = ["--benchmark_filter=Conv.benchmark_(op|report)$", "--size=4"]


def program(side):
    Path(f"{side}.py").write_text(IMPORTS[side] + PROGRAM)
    return [sys.executable, f"{side}.py", *ARGUMENTS]


def outputs(side):
    Path(side).mkdir()
    variables = os.environ | {"TEST_REPORT_FILE_PREFIX": f"{side}/r_"}
    facts = json.loads(subprocess.check_output(program(side), env=variables))
    return facts, {
        p.name: BenchmarkEntries.FromString(p.read_bytes()) for p in Path(side).iterdir()
    }


def test_only_the_import_differs():
    (their_facts, theirs), (our_facts, ours) = outputs("theirs"), outputs("ours")
    assert our_facts == their_facts
    assert "MatMul" in "".join(our_facts["traced"])
    timed = [files.pop("r_Conv.benchmark_op").entry[0] for files in (theirs, ours)]
    assert (ours, len(ours)) == (theirs, 2)
    assert len(timed[1].samples) == 5
    for entry in timed:
        for field in ("wall_time", "throughput", "samples"):
            entry.ClearField(field)
    assert timed[0] == timed[1]


@pytest.mark.parametrize(("side", "traced"), [("theirs", False), ("ours", True)])
def test_the_reporter_gathers_either(warehouse, side, traced):
    command = [BIN / "benchhouse", "run", "--trace", "step,kernel", "--", *program(side)]
    subprocess.run(command, check=True)
    warehouse.ingest("results")
    assert rows(warehouse, "SELECT benchmark FROM entries ORDER BY 1") == [
        ("Conv.benchmark_op",),
        ("Conv.benchmark_report",),
        ("Conv.named/8",),
    ]
    inside_its_step = """
        SELECT op.start BETWEEN step.start AND step.start + step.duration
        FROM trace_events AS op, trace_events AS step
        WHERE op.name LIKE '%MatMul' AND step.category = 'step'
    """
    assert rows(warehouse, inside_its_step) == [(True,)] * traced
