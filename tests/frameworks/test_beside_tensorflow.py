import subprocess
import sys

import pytest
from support import FIXTURES, rows

OURS = "import benchhouse; benchhouse.TestResults"
THEIRS = "import tensorflow as tf"
EXCHANGE = """
import os, pathlib, sys
from google.protobuf import json_format
from tensorflow.core.grappler.costs import op_performance_data_pb2
from tensorflow.core.util import test_log_pb2

for name, theirs, ours in [
    ("results_gpuinfo/made_up_gpu.pb", test_log_pb2.TestResults, benchhouse.TestResults),
    ("ops/convnet_measured.pb", op_performance_data_pb2.OpPerformanceList,
     benchhouse.OpPerformanceList),
]:
    original = theirs.FromString(pathlib.Path(sys.argv[1], name).read_bytes())
    copy = ours.FromString(original.SerializeToString())
    assert theirs.FromString(copy.SerializeToString()) == original
    pool = ours.DESCRIPTOR.file.pool
    as_json = json_format.MessageToDict(copy, descriptor_pool=pool)
    assert as_json == json_format.MessageToDict(original)

extended = benchhouse.BenchmarkEntry(name="a", wall_time=2, samples=[1, 3])
passed_through = test_log_pb2.BenchmarkEntry.FromString(extended.SerializeToString())
assert passed_through.wall_time == 2
assert benchhouse.BenchmarkEntry.FromString(passed_through.SerializeToString()) == extended

class Real(tf.test.Benchmark):
    def benchmark_add(self):
        self.report_benchmark(iters=5, wall_time=0.25, extras={"size": 8})

os.mkdir("reports")
os.environ["TEST_REPORT_FILE_PREFIX"] = "reports/"
Real().benchmark_add()
benchhouse.Warehouse().ingest("reports")
"""


@pytest.mark.parametrize("imports", [(OURS, THEIRS), (THEIRS, OURS)], ids=["first", "second"])
def test_each_reads_the_others_bytes_in_one_process(warehouse, imports):
    program = "\n".join([*imports, EXCHANGE])
    subprocess.run([sys.executable, "-c", program, FIXTURES / "tensorflow"], check=True)
    assert rows(warehouse, "SELECT benchmark, value FROM results") == [("Real.benchmark_add", 0.25)]
