"""The example workflows: GitHub's are linted, and GitLab's scripts run against a stand-in API."""

import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import pytest
import yaml
from support import BIN, ROOT, make_run, write

pytestmark = pytest.mark.integration
EXAMPLES = ROOT / "examples" / "ci"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_the_github_workflows():
    config = write(b"self-hosted-runner: {labels: [a100, h100]}", "actionlint.yml")
    workflows = sorted((EXAMPLES / "github").glob("*.yml"))
    done = subprocess.run(["actionlint", "-config-file", config, *workflows], capture_output=True)
    assert (len(workflows), done.returncode, done.stdout) == (2, 0, b"")


class GitLab(BaseHTTPRequestHandler):
    def answer(self, code, body):
        self.send_response(code)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def do_GET(self):
        url = urlparse(self.path)
        if url.path.endswith("/user"):
            self.answer(200, {"id": 1})
        elif url.path.endswith("/notes"):
            start = 100 * (int(parse_qs(url.query)["page"][0]) - 1)
            self.answer(200, self.server.notes[start : start + 100])
        else:
            self.answer(200 if self.server.package else 404, self.server.package)

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith(".tar"):
            self.server.package = body
        elif self.path.endswith("/notes"):
            note = {"id": len(self.server.notes), "author": {"id": 1}}
            self.server.notes.append(note | {"body": parse_qs(body.decode())["body"][0]})
        else:
            note = self.server.notes[int(self.path.rpartition("/")[2])]
            note["body"] = parse_qs(body.decode())["body"][0]
        self.answer(200, {})

    do_POST = do_PUT


@pytest.fixture
def gitlab():
    with HTTPServer(("127.0.0.1", 0), GitLab) as server:
        server.package = b""
        server.notes = [{"id": n, "author": {"id": 2}, "body": "a review"} for n in range(120)]
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.skipif(not (shutil.which("jq") and shutil.which("curl")), reason="needs jq and curl")
def test_the_gitlab_job_keeps_the_warehouse_and_one_note(gitlab):
    job = yaml.safe_load((EXAMPLES / "gitlab" / "gitlab-ci.yml").read_text())["check"]

    def pipeline(commit, day, seconds, **variables):
        write(make_run({"a": seconds}, commit=None, day=day), f"{commit}/results/h100/run.pb")
        environment = {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "GITLAB_CI": "true",
            "CI_API_V4_URL": f"http://127.0.0.1:{gitlab.server_port}",
            "CI_PROJECT_ID": "1",
            "SELECT": "*",
            "CI_DEFAULT_BRANCH": "main",
            "CI_COMMIT_SHA": commit,
        }
        statuses = [
            subprocess.run(
                ["bash", "-eo", "pipefail", "-c", "\n".join(job[part])],
                cwd=Path(commit),
                env=environment | variables,
            ).returncode
            for part in ("script", "after_script")
        ]
        assert statuses[1] == 0
        return statuses[0]

    request = {"CI_MERGE_REQUEST_IID": "7", "CI_MERGE_REQUEST_PROJECT_ID": "1"}
    assert pipeline("c1", 1, 1, CI_COMMIT_BRANCH="main") == 3
    assert pipeline("c2", 2, 1, CI_COMMIT_BRANCH="main") == 0
    kept = gitlab.package
    assert pipeline("fork", 3, 2, **request) == 1
    assert len(gitlab.notes) == 120
    for push, seconds, status, word in (
        ("p1", 2, 1, "failed"),
        ("p2", 2, 1, "failed"),
        ("p3", 1, 0, "passed"),
    ):
        assert pipeline(push, 4, seconds, BENCH_TOKEN="token", **request) == status
        assert len(gitlab.notes) == 121
        assert f"check {word}\n\nCommit {push}" in gitlab.notes[-1]["body"]
    assert gitlab.package == kept
