"""One set of awkward strings, in every field that holds text, through every command and format."""

import ast
import csv
import io
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from onnx import TensorProto, helper
from support import ROOT, add, git, git_commit, make_run, write

from benchhouse import Warehouse
from benchhouse.cli import app
from benchhouse.warehouse.sql.files import named_queries

AWKWARD = (
    "::error::x ##[error]y <img src=x> @someone [a](//b.c) **z** `|\\| \x1b[31m\u202e\x85\r'\""
)
AWKWARD += "\n::error::second"
A, B = f"{AWKWARD}a", f"{AWKWARD}b"
UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
FILE_NAME = AWKWARD.replace("/", "")
MEASURE = ["cp", f"files/{FILE_NAME}.pb", "{output}"]
FORMATS = ["table", "markdown", "csv", "json"]


def commit(day):
    return f"::e::<b>@{day:02}"


def run(day, machine, *, slow=False, **fields):
    label = f"{AWKWARD}{slow}"
    metric = {"name": AWKWARD, "unit": AWKWARD, "value": 1 + slow, "better": "LOWER"}
    entry = {"wall_time": 1 + slow, "metrics": [metric], "timing_method": AWKWARD}
    entry |= {"parameters": {AWKWARD: AWKWARD}, "op_info": {"op": AWKWARD}, "flops": 1}
    broken = {"status": "ERROR", "status_message": AWKWARD} if slow else {"wall_time": 1}
    tensor = {"dtype": "DT_FLOAT", "shape": {"dim": [{"size": 1}, {"size": 4}]}}
    relu = {"op": "Relu", "inputs": [tensor], "outputs": [tensor]}
    sweep = {
        f"{AWKWARD}/n={n}": {"wall_time": n, "op_info": relu | {"algorithm": f"{AWKWARD}{n}"}}
        for n in (1, 2)
    }
    return make_run(
        {A: entry, B: broken, label: 1, **sweep},
        commit=commit(day),
        day=day,
        suite=AWKWARD,
        machine=machine,
        tags={AWKWARD: label},
        build_configuration={"mode": AWKWARD},
        machine_configuration={"hostname": AWKWARD, "software": {"driver": label}},
        traces=[{"events": [{"name": AWKWARD, "category": "kernel", "duration": 1}]}],
        **fields,
    )


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("awkward"))
        Path(".git").mkdir()
        warehouse = Warehouse("bench-warehouse")
        add(warehouse, *(run(day, m, slow=day > 12) for day in range(1, 21) for m in (A, B)))
        add(warehouse, run(22, A, mode="presubmit"))
        write(run(21, A, slow=True), f"files/{FILE_NAME}.pb")
        write(b"{", f"files/{FILE_NAME}.json")
        tensor = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 4])
        node = helper.make_node("Relu", ["x"], ["y"], name=AWKWARD)
        model = helper.make_model(helper.make_graph([node], AWKWARD, [tensor], []))
        write(model.SerializeToString(), "model.onnx")
        return folder, warehouse.incidents().incidents[0].id


@pytest.fixture
def incident(prepared):
    shutil.copytree(prepared[0], ".", dirs_exist_ok=True)
    return prepared[1]


PARAMETERS = {
    "history": [f"benchmark={A}"],
    "compare_commits": [f"base={commit(12)}", f"head={commit(13)}"],
    "compare_kernels": [f"base={commit(22)}", f"head={commit(22)}"],
    "compare_machines": [f"base={A}", f"head={B}"],
    "best_configuration": ["over=n"],
    "scaling": ["over=n"],
    "drift": [f"since={commit(1)}"],
}
COMMANDS = {
    "ingest": ["ingest", "files"],
    "compare": ["compare", commit(12), commit(13)],
    "summary": ["compare", commit(12), commit(13), commit(14), "--summary"],
    "check": ["check", "--commit", commit(13), "--all"],
    "replay": ["check", "--replay", "--last", "1"],
    "changes": ["changes"],
    "incidents": ["incidents", "--all"],
    "digest": ["incidents", "--digest"],
    "ack": ["ack", "ID", "--note", AWKWARD],
    "sql": ["sql", "SELECT benchmark, * FROM results LIMIT 3"],
    **{q.name: ["query", q.name, *PARAMETERS.get(q.name, ())] for q in named_queries()},
    "info": ["info"],
    "remove": ["remove", "--dry-run", "--commit", commit(1)],
    "model": ["model", "layers", "model.onnx"],
    "bound": ["model", "bound", "model.onnx"],
    "export": ["export", "-o", FILE_NAME, "--commit", commit(1)],
    "ab": ["ab", "./", "./", "--max-rounds=1", "--", *MEASURE],
    "bisect": ["bisect", "HEAD~", "HEAD", "--max-runs=2", f"--benchmark={A}", "--", *MEASURE],
}
# These print a path, numbers or facts about the host, and no stored text.
WITHOUT_TEXT = {"compact", "doctor", "duckdb", "report", "run", "verify"}


def assert_inert(log):
    assert not UNPRINTABLE.search(log)
    assert not re.search(r"^\s*::|##\[", log, re.MULTILINE)


def assert_no_markup(markdown):
    """Outside code, the strings' tag, link, emphasis and mention may not appear at all."""
    for block in MarkdownIt("commonmark").enable("table").parse(markdown):
        assert block.type != "html_block" or block.content.startswith("<!-- benchhouse")
        for part in block.children or ():
            assert part.type not in ("html_inline", "link_open", "image")
            assert part.type == "code_inline" or not re.search("@|^z$", part.content)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_format_of_a_command(cli, incident, command):
    words = [incident if word == "ID" else word for word in COMMANDS[command]]
    if command == "bisect":
        git("init", "--initial-branch=main")
        git("add", "files")
        git_commit("first")
        git_commit(AWKWARD)
    shown = ""
    for form in FORMATS:
        end = words.index("--") if "--" in words else len(words)
        outcome = cli(*words[:end], "--format", form, *words[end:])
        assert outcome.out or (command, form) == ("digest", "csv"), outcome.err
        assert_inert(outcome.err)
        shown += outcome.out + outcome.err
        if form == "csv":
            rows = csv.reader(io.StringIO(outcome.out, newline=""))
            assert len(set(map(len, rows))) <= 1
            assert not outcome.out.replace("\n::error::second", "").count("\n::")
        else:
            assert_inert(outcome.out)
        if form == "markdown":
            assert_no_markup(outcome.out)
        if form == "json":
            json.loads(outcome.out)
    assert "<img src=x>" in shown


@pytest.mark.parametrize("command", ["compare", "check", "sql"])
def test_a_narrow_terminal_wraps_no_command_to_the_start_of_a_line(
    cli, incident, monkeypatch, command
):
    monkeypatch.setenv("COLUMNS", "30")
    assert_inert(cli(*COMMANDS[command]).out)


def test_csv_and_json_give_back_the_exact_text_but_not_to_githubs_log(cli, incident, monkeypatch):
    words = "sql", "SELECT DISTINCT suite FROM runs", "--format"
    assert cli(*words, "json").json == [{"suite": AWKWARD}]
    assert list(csv.reader(io.StringIO(cli(*words, "csv").out, newline="")))[1] == [AWKWARD]
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert not re.search(r"^\s*::|##\[", cli(*words, "csv").out, re.MULTILINE)


def test_the_files_and_annotations_of_a_check(cli, incident, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    outcome = cli(*COMMANDS["check"], "--markdown", "c.md", "--junit", "c.xml", "--format", "junit")
    assert_inert(outcome.out)
    assert_no_markup(Path("c.md").read_text())
    for xml in outcome.out, Path("c.xml").read_text():
        assert ElementTree.fromstring(xml).find(".//img") is None
    assert all(re.match("::(error|warning) title=", line) for line in outcome.err.splitlines())
    assert outcome.err and not UNPRINTABLE.search(outcome.err)


def test_an_error_that_quotes_stored_text(cli, incident):
    outcome = cli("sql", "SELECT error(suite) FROM runs")
    assert "<img" in outcome.err
    assert_inert(outcome.err)


def test_no_command_is_left_out():
    names = {command.callback.__name__ for command in app.registered_commands}
    assert names - {words[0] for words in COMMANDS.values()} == WITHOUT_TEXT


def test_only_the_output_module_prints():
    for path in (ROOT / "benchhouse").glob("**/*.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        calls = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
        printing = {c for c in calls if re.fullmatch(r"print|\w+\.s?echo|sys\.std\w+\.write.*", c)}
        assert path.name == "output.py" or not printing, path
