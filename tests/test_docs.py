"""The docs' examples run, and give what they show. `make docs` rewrites what they show."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
import typer.main
from support import BIN, ROOT, write

from benchhouse import Warehouse
from benchhouse.cli import app
from benchhouse.ingest.convert.redaction import PERFORMANCE_SETTINGS
from benchhouse.warehouse.sql.files import named_queries

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ALL_TEXT = "\n".join(page.read_text() for page in PAGES)
BLOCK = re.compile(r"^```(console|python|toml)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)


def keep_current(page, text):
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text)
    assert page.read_text() == text, "run `make docs`"


def transcript(command):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", command],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    status = f"[exit status {done.returncode}]\n" if done.returncode else ""
    return f"$ {command}\n{done.stdout}{status}"


def run_block(block):
    language, body = block.groups()
    if language == "console":
        return "```console\n" + "".join(map(transcript, COMMAND.findall(body))) + "```"
    if language == "python":
        subprocess.run([sys.executable, "-c", body], check=True)
    else:
        assert tomllib.loads(body)
        settings = write(body.encode(), "benchhouse.toml")
        Warehouse()
        settings.unlink()
    return block[0]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples(page):
    shutil.copytree(ROOT / "examples", "examples")
    if "$ bench-ingest examples/results\n" not in page.read_text():
        Warehouse().ingest("examples/results")
    keep_current(page, BLOCK.sub(run_block, page.read_text()))


def test_the_readme_has_examples_and_links_every_page():
    readme = PAGES[0].read_text()
    assert COMMAND.search(readme)
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_query_reference_matches_the_sql_files():
    lines = [
        "# Named queries",
        "",
        "`benchhouse query NAME K=V ...` runs these; [SQL](sql.md#named-queries) has examples.",
        "`make docs` writes this page from the headers in `queries/named/`.",
    ]
    for query in named_queries():
        lines += ["", f"## {query.name}", "", f"{query.summary} {query.details}".strip()]
        lines += ["", "| parameter | default | meaning |", "|---|---|---|"]
        for p in query.parameters:
            lines.append(
                f"| `{p.name}` | {'required' if p.required else p.default or ''} | {p.meaning} |"
            )
        lines += ["", "| column | type | meaning |", "|---|---|---|"]
        lines += [f"| `{c.name}` | {c.type} | {c.meaning} |" for c in query.columns]
    keep_current(ROOT / "docs" / "queries.md", "\n".join(lines) + "\n")


def test_every_command_and_option_is_documented():
    commands = dict(typer.main.get_command(app).commands)
    commands |= {f"model {name}": own for name, own in commands.pop("model").commands.items()}
    for name, command in commands.items():
        assert "Example: " in command.help
        options = [o for parameter in command.params for o in parameter.opts if o.startswith("--")]
        assert [word for word in [f"benchhouse {name}", *options] if word not in ALL_TEXT] == []


def test_every_column_and_kept_variable_is_documented(warehouse):
    warehouse.ingest(ROOT / "examples" / "results")
    views = [name for (name,) in warehouse.sql("SHOW TABLES").fetchall() if name[0] != "_"]
    columns = {column for view in views for column in warehouse.sql(f"FROM {view}").columns}
    names = {*views, *columns, *PERFORMANCE_SETTINGS}
    assert {name for name in names if f"`{name}`" not in ALL_TEXT} == set()
