"""The main job from an installed package, outside the checkout."""

import json
import zipfile
from pathlib import Path

import pytest
from support import FIXTURES, ROOT, git, rows

pytestmark = pytest.mark.integration

WRITE_RUN = """
import benchhouse, pathlib, sys
run = benchhouse.TestResults(name="s", tags={name: name for name in "qwerty"})
entry = run.entries.entry.add(name="a", wall_time=2)
for name in "asdf":
    entry.extras[name].double_value = 1
pathlib.Path(sys.argv[1]).write_bytes(run.SerializeToString())
"""


def check_main_job(environment):
    for name in ("ingest.py", "warehouse.py"):
        Path(name).write_text("raise SystemExit('a module of the user was imported')")
    environment.run("python", "-c", "from benchhouse import *")
    summary = environment.run("bench-ingest", ROOT / "examples" / "results", "-w", "examples")
    assert summary.startswith("51 runs added")
    query = "query compare_machines base=A100 head=H100 metric=wall_time -w examples --format json"
    changes = [row["change"] for row in json.loads(environment.run("benchhouse", *query.split()))]
    assert changes == pytest.approx([-0.55] * 10, abs=0.03)
    environment.run("benchhouse", "report", "-w", "examples")
    assert "matmul/float16/4096" in Path("report.html").read_text()


def test_the_wheel_carries_the_schema_and_the_queries(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    tracked = git("ls-files", "ingest", "warehouse", "queries", folder=ROOT).split()
    assert {f"benchhouse/{name}" for name in tracked} <= names
    assert "benchhouse/ingest/schema/proto/test_log.proto" in names
    assert {name.partition("/")[0] for name in names if ".dist-info" not in name} == {"benchhouse"}


def test_from_an_editable_install(new_environment):
    check_main_job(new_environment("--editable", ROOT))


def test_from_a_git_url(new_environment):
    check_main_job(new_environment(f"git+{ROOT.as_uri()}"))


@pytest.mark.parametrize("protobuf", ["protobuf==5.29.*", "protobuf"])
def test_from_the_wheel_with_the_same_ids_on_old_and_new_protobuf(
    new_environment, wheel, warehouse, protobuf
):
    environment = new_environment(wheel, protobuf)
    check_main_job(environment)
    environment.run("python", "-c", WRITE_RUN, "theirs.pb")
    inputs = [FIXTURES / "tensorflow", "theirs.pb"]
    added = warehouse.ingest(inputs).added
    assert rows(warehouse, "SELECT value FROM results WHERE source = 'theirs.pb'") == [(2,)]
    again = json.loads(environment.run("bench-ingest", *inputs, "--format", "json"))
    assert (again["added"], again["rejected"]) == (0, [])
    assert again["already_present"] >= added
    assert environment.run("benchhouse", "verify").endswith(" 0 problems\n")
