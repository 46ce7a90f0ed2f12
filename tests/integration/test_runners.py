import random
import shutil
import subprocess
from pathlib import Path

import pytest
from bisecting import make_history, noise
from support import ROOT, git, rows

from benchhouse import Warehouse

pytestmark = pytest.mark.integration


def test_bisect_finds_a_10_percent_step_in_3_percent_noise_with_outliers(tmp_path, monkeypatch):
    right = 0
    for seed in range(20):
        Path(tmp_path, str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        git("init", "--initial-branch=main")
        culprit = random.Random(seed).randrange(1, 40)
        commits, command = make_history([1] * culprit + [1.1] * (40 - culprit), noise(seed))
        found = Warehouse().bisect(commits[0], commits[-1], command, benchmark="k")
        right += found.commit_id == commits[culprit]
    print(f"{right} of 20")
    assert right >= 19


@pytest.mark.skipif(not shutil.which("protoc"), reason="no protoc")
def test_the_cpp_example(cli, warehouse, tmp_path):
    subprocess.run(["make", "-C", ROOT / "examples" / "cpp", f"BUILD={tmp_path}/b"], check=True)
    assert cli("run", "--", "b/saxpy").status == 0
    warehouse.ingest("results")
    assert rows(warehouse, "SELECT benchmark, value = list_median(samples) FROM results") == [
        ("saxpy", True)
    ]
