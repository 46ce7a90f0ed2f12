"""The tutorial works when it is followed. Its slowdown is far larger than any machine's noise."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from support import BIN, ROOT

pytestmark = pytest.mark.integration

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()
INSTALL, *STEPS = re.findall(r"^```sh\n(.*?)^```$", TUTORIAL, re.MULTILINE | re.DOTALL)
WORKFLOW = Path(".github/workflows/benchmarks.yml")


def shell(script, **variables):
    """Run a script to its end. Return its output, and each failed command with its status."""
    environment = os.environ | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
        **{f"GIT_{who}_NAME": "Reader" for who in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{who}_EMAIL": "reader@example.com" for who in ("AUTHOR", "COMMITTER")},
        **variables,
    }
    trap = """trap 'echo "[status $?] $BASH_COMMAND"' ERR\n"""
    done = subprocess.run(
        ["bash", "-c", trap + script],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout, re.findall(r"^\[status (\d+)\] (\S+ \S+)", done.stdout, re.MULTILINE)


@pytest.fixture
def followed(monkeypatch):
    """Follow the steps after the install, and enter the repository that they make."""
    assert "pip install ." in INSTALL  # test_installed.py covers installing.
    outcome = shell("".join(STEPS))
    monkeypatch.chdir("shop")
    return outcome


def test_the_steps_end_in_a_failed_check_and_a_comment(followed):
    output, failures = followed
    assert failures == [("1", "benchhouse check")], output
    for shown in ("3 runs added", "regressed: Shop.in_stock wall_time +", "failed: 1 regressed"):
        assert shown in output
        assert shown in TUTORIAL
    comment = Path("report/check.md").read_text()
    assert comment.startswith("<!-- benchhouse check -->")
    assert "1 regressed" in comment


@pytest.mark.usefixtures("followed")
def test_the_workflow_passes_on_main_and_fails_the_pull_request(tmp_path):
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", WORKFLOW], check=True)
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["check"]["steps"]
    scripts = {step["name"]: step["run"] + "\n" for step in steps if "name" in step}

    def commit(name):
        return subprocess.check_output(["git", "rev-parse", name], text=True).strip()

    def job(script, event, ref, **payload):
        path = tmp_path / "event.json"
        path.write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
        return shell(
            "rm -r results\n" + script,
            GITHUB_ACTIONS="true",
            GITHUB_EVENT_NAME=event,
            GITHUB_EVENT_PATH=str(path),
            GITHUB_REF=ref,
            GITHUB_SHA=commit("HEAD"),
        )

    shell("rm -r bench-warehouse report; git add .; git commit --message 'Add a workflow'")
    output, failures = job(scripts["Measure"], "push", "refs/heads/main")
    assert failures == [], output
    # GitHub checks out a trial merge of the pull request.
    shell("git switch --detach; git merge --no-ff --no-edit simplify")
    sides = {
        side: {"ref": branch, "sha": commit(branch)}
        for side, branch in (("base", "main"), ("head", "simplify"))
    }
    script = scripts["Measure"] + scripts["Check"]
    output, failures = job(script, "pull_request", "refs/pull/1/merge", pull_request=sides)
    assert failures == [("1", "benchhouse check")], output
    assert "1 regressed" in Path("report/check.md").read_text()
