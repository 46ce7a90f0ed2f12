"""The steps of the GitHub action in action.yml, which passes its inputs as INPUT_* variables.

`report` needs only the standard library, so that it also works after a failed install.
"""

import base64
import hashlib
import html
import itertools
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn
from urllib.error import HTTPError
from urllib.request import Request, urlopen

_LONGEST_COMMENT = 65_000
_PAGE = 100
_FORBIDDEN = 403
_NO_REPORT = "**The benchmark check gave no report; see the job's log.**\n"


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name}", "").strip()


def _annotate(level: str, message: str) -> None:
    text = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level}::{text}", flush=True)


def _fail(message: str) -> NoReturn:
    _annotate("error", message)
    sys.exit(2)


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


def _pull_request() -> dict[str, Any]:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    return dict(event.get("pull_request") or {})


def _reports() -> Path:
    return Path(os.environ["BENCHHOUSE_ACTION"], "report")


def fetch() -> None:
    from benchhouse import BenchhouseError

    try:
        _append("GITHUB_OUTPUT", f"commit={_fetched_base()}\n")
    except BenchhouseError as error:
        _fail(str(error))


def _fetched_base() -> str:
    from benchhouse import git
    from benchhouse.ci import ci_labels

    head = git.resolve_ref("HEAD") or _fail("there is no checkout here; add actions/checkout")
    is_shallow = git.must("rev-parse", "--is-shallow-repository").strip() == "true"
    base, request = _input("BASE"), _pull_request()
    if not base and request and head == request["head"]["sha"]:
        # The branch lacks its target's newer commits, and only history shows where they part.
        target = request["base"]["sha"]
        _git_fetch(["--unshallow"] if is_shallow else [], target, head)
        return git.merge_base(head, target) or _fail("the branch and its target share no commit")
    base = base or ci_labels().base or next(iter(git.parents_of(head)), "")
    if not base:
        _fail("this commit has no parent; give the input `base`")
    if found := git.resolve_ref(base):
        return found
    _git_fetch(["--depth=1"] if is_shallow else [], base.removeprefix("origin/"))
    return git.resolve_ref("FETCH_HEAD") or _fail(f"{base} is not a commit")


def _git_fetch(options: list[str], *refs: str) -> None:
    """Fetch with the token, which stays out of the arguments and the checkout's settings."""
    variables = dict(os.environ)
    if token := _input("TOKEN"):
        secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        first = int(variables.get("GIT_CONFIG_COUNT") or 0)
        # The empty value drops the header that actions/checkout may have saved.
        for place, header in enumerate(("", f"Authorization: Basic {secret}"), first):
            variables |= {
                f"GIT_CONFIG_KEY_{place}": f"http.{os.environ['GITHUB_SERVER_URL']}/.extraheader",
                f"GIT_CONFIG_VALUE_{place}": header,
                "GIT_CONFIG_COUNT": str(place + 1),
            }
    arguments = ["git", "fetch", "--quiet", "--no-tags", *options, "--", "origin", *refs]
    if subprocess.run(arguments, env=variables).returncode:
        _fail(f"cannot fetch {refs[0]} from origin")


def _words(name: str) -> list[str]:
    try:
        return shlex.split(_input(name).replace("\\\n", ""))
    except ValueError as error:
        _fail(f"the input `{name.lower()}` cannot be split into words: {error}")


def measure() -> None:
    command = _words("COMMAND") or _fail("give the input `command`")
    if operator := next((word for word in command if word in ("&&", "||", "|", ">")), None):
        _fail(f"no shell reads `command`, so {operator} has no effect; use `build` or sh -c '...'")
    files = {"markdown": "check.md", "junit": "check.xml", "json": "check.json"}
    options = [f"--{option}={_reports() / file}" for option, file in files.items()]
    options += [f"--build={_input('BUILD')}"] if _input("BUILD") else []
    program = [sys.executable, "-I", "-m", "benchhouse", "ab", _input("BASE")]
    arguments = [*program, *options, *_words("OPTIONS"), "--", *command]
    # The step `report` writes the summary, also when `ab` has ended without one.
    ours = {"GITHUB_STEP_SUMMARY", "BENCHHOUSE_ACTION"}
    ours |= {f"INPUT_{name}" for name in ("BASE", "BUILD", "COMMAND", "OPTIONS")}
    variables = {name: value for name, value in os.environ.items() if name not in ours}
    os.execve(sys.executable, arguments, variables)


def report() -> None:
    file = _reports() / "check.md"
    text = file.read_text(encoding="utf-8") if file.is_file() else _NO_REPORT
    if name := _input("NAME"):
        text = f"<h3>{html.escape(' '.join(name.split()))}</h3>\n\n{text}"
    _append("GITHUB_STEP_SUMMARY", f"\n{text}")
    number = _pull_request().get("number")
    if not number or _input("COMMENT").lower() != "true":
        return
    identity = json.dumps([os.environ["GITHUB_WORKFLOW"], os.environ["GITHUB_JOB"], name])
    marker = f"<!-- benchhouse ab {hashlib.sha256(identity.encode()).hexdigest()[:16]} -->"
    try:
        _comment(number, marker, f"{marker}\n{text}"[:_LONGEST_COMMENT])
    except OSError as error:  # the exit status remains that of the measurement
        hint = "it needs `pull-requests: write`, which a fork never has"
        cause = f"{error}; {hint}" if getattr(error, "code", None) == _FORBIDDEN else error
        _annotate("warning", f"the report is in the job's summary, but not in a comment: {cause}")


def _comment(number: int, marker: str, body: str) -> None:
    try:
        author = _api("GET", "user")["login"]
    except HTTPError:  # a workflow's or an app's token has no user
        author = None
    issues = f"repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    for page in itertools.count(1):
        comments = _api("GET", f"{issues}/{number}/comments?per_page={_PAGE}&page={page}")
        for comment in comments:
            user = comment.get("user") or {}
            is_ours = user.get("login") == author if author else user.get("type") == "Bot"
            if is_ours and comment.get("body", "").startswith(marker):
                _api("PATCH", f"{issues}/comments/{comment['id']}", body)
                return
        if len(comments) < _PAGE:
            break
    _api("POST", f"{issues}/{number}/comments", body)


def _api(method: str, path: str, body: str | None = None) -> Any:
    request = Request(
        f"{os.environ['GITHUB_API_URL']}/{path}",
        data=None if body is None else json.dumps({"body": body}).encode(),
        headers={"Accept": "application/vnd.github+json", "Content-Type": "application/json"},
        method=method,
    )
    request.add_unredirected_header("Authorization", f"Bearer {_input('TOKEN')}")
    with urlopen(request, timeout=60) as response:
        return json.load(response)


if __name__ == "__main__":
    {"fetch": fetch, "measure": measure, "report": report}[sys.argv[1]]()
