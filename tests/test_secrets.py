"""Tokens and passwords are never stored, and text that only resembles them is left alone."""

import json
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from bisecting import make_history
from support import (
    add,
    encode,
    git,
    git_commit,
    history,
    make_run,
    proposal,
    rows,
    stored,
    verdicts,
    write,
)

from benchhouse import BenchmarkEntries, GPUInfo, Selection
from benchhouse.commit_messages import describe
from benchhouse.ingest.convert import runs
from benchhouse.ingest.pipeline import known_files, local, staging
from benchhouse.warehouse.core.secrets import without_secrets

SECRET = "canary0123456789"
ADDRESS = f"https://user:{SECRET}@example.invalid/x"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("pip install -i https://me:{}@example.invalid/simple", "pw"),
        ("redis://:{}@localhost:6379/0", "p@ss"),
        ("https://me@example.invalid:{}@example.invalid", "a/b+c"),
        ("https://example.invalid/m?a=1&access_token={}&b=2", SECRET),
        ("https://example.invalid/m?X-Amz-Signature={}", SECRET),
        ("HF_TOKEN={} python bench.py", SECRET),
        ("AWS_SECRET_ACCESS_KEY={} ./bench", "wJal/K7MDENG/bPx+fiCY"),
        ("bench --api-key {} --n 4", SECRET),
        ("bench --password={}", "12345678"),
        ("bench --password '{}' -v", "two words"),
        ("curl -H 'Authorization: Bearer {}' localhost", SECRET),
        ("curl -H 'PRIVATE-TOKEN: {}' localhost", SECRET),
        ('{{"apiKey": "{}", "n": 4}}', SECRET),
        ("serve/token={}/batch=4", SECRET),
        ("https://{}@example.invalid", "ghp_" + "a1" * 18),
        ("git clone https://{}@example.invalid/a", "q7" * 26),
        ("401 for {}.", "hf_" + "aB" * 17),
        ("a?b=x%20{}", "ghp_" + "a1" * 18),
        ("line\\nrun_{}", "ghp_" + "a1" * 18),
        ('"bench \\"--token {}\\" -v"', SECRET),
        ("key {}", "AKIA" + "A1" * 8),
        ("-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----", f"{SECRET}\nAAAA\n"),
    ],
)
def test_a_secret_is_replaced_and_the_rest_is_kept(warehouse, template, secret):
    wanted = template.format("<redacted>")
    assert without_secrets(wanted) == wanted
    add(warehouse, make_run({"a": {"status": "ERROR", "status_message": template.format(secret)}}))
    assert stored(warehouse)[0].entries.entry[0].status_message == wanted


@pytest.mark.parametrize(
    "text",
    [
        "BM_Hash/password:1048576/threads:4",
        "decode/token=1048576/fp16",
        "decode/token=128/dtype=bfloat16",
        "time_per_token=12.5ms eos_token=<|endoftext|> --quantize-per-token dynamic",
        "--tokenizer meta-llama/Llama-3 --max-tokens 1000000 --use-token --verbose",
        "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",
        "key=float32[4096] signature=matmul_f16_f16_f32",
        "docker://ubuntu:22.04@sha256:0123456789abcdef",
        "http://localhost:8000/models/m@main git@example.invalid:a/b ssh://git@example.invalid:22",
        "https://the-name-of-a-rather-large-organisation@example.invalid/a",
        "task-0123456789abcdef0123456789abcdef",
    ],
)
def test_what_only_resembles_a_secret_is_kept(text):
    assert without_secrets(text) == text


def run_with_secrets():
    entry = {
        "wall_time": 1,
        "parameters": {"api_key": SECRET, "token": "128"},
        "extras": {"db_password": {"string_value": SECRET}},
    }
    return make_run(
        {f"curl {ADDRESS}": entry},
        tags={"HF_TOKEN": SECRET, ADDRESS: "key"},
        run_configuration={
            "argument": ["bench", "--token", SECRET, "--n", "4"],
            "env_vars": {"XLA_FLAGS": f"--dump={ADDRESS}"},
        },
        build_configuration={"cc_flags": [f"-DSECRET={SECRET}"]},
        machine_configuration={"software": {"lib": f"git+{ADDRESS}"}},
        traces=[{"events": [{"name": f"GET {ADDRESS}"}]}],
    )


def holds_the_secret(warehouse):
    tables = map(pq.read_table, warehouse.path.glob("*/*.parquet"))
    return any(SECRET in str(table.to_pylist()) for table in tables)


def test_no_table_holds_a_secret_and_the_warning_says_where_they_were(warehouse):
    path = write(run_with_secrets(), f"in/token={SECRET}")
    fields, name = warehouse.ingest(path, tags={"mirror": ADDRESS}).warnings
    assert "what looks like a secret was replaced with <redacted> in name, " in fields
    assert name.endswith("in the file's name") and SECRET not in fields + name
    assert not holds_the_secret(warehouse)
    (run,) = stored(warehouse)
    assert run.run_configuration.argument == ["bench", "--token", "<redacted>", "--n", "4"]
    assert run.entries.entry[0].parameters == {"api_key": "<redacted>", "token": "128"}
    again = warehouse.ingest(warehouse.export("exported"))
    assert (again.already_present, again.warnings, warehouse.verify().problems) == (1, (), ())


TOOLS_FILE = {
    "context": {"executable": "./bench", "HF_TOKEN": SECRET, "mirror": ADDRESS},
    "benchmarks": [
        {"name": "BM_a", "iterations": 1, "real_time": 5, "cpu_time": 5, "time_unit": "us"}
    ],
}


@pytest.mark.parametrize("content", [encode(run_with_secrets()), json.dumps(TOOLS_FILE).encode()])
def test_a_run_that_was_stored_with_a_secret_is_replaced_even_after_an_interruption(
    warehouse, monkeypatch, content
):
    path = write(content)
    with monkeypatch.context() as patch:
        patch.setattr(known_files, "READERS_VERSION", 1)
        patch.setattr(staging, "runs_without_secrets", lambda *arguments: [])
        warehouse.ingest(path)
    assert holds_the_secret(warehouse)
    with monkeypatch.context() as patch:
        patch.setattr(local, "remove_replaced", lambda *arguments: None)
        assert warehouse.ingest(path).added == 1
    assert warehouse.ingest(path).replaced == 1
    warehouse.compact()
    assert (warehouse.info().runs, holds_the_secret(warehouse)) == (1, False)


def test_a_redacted_run_that_is_filed_again_under_another_run_mode_is_not_doubled(warehouse):
    run = run_with_secrets()
    run.commit_id.dirty = True
    warehouse.ingest(path := write(run))
    assert warehouse.ingest(path, run_mode="cbuild").replaced == 1
    assert rows(warehouse, "SELECT run_mode FROM runs") == [("cbuild",)]


def test_the_file_that_run_writes_holds_no_secret(cli):
    outcome = cli("run", "-o", "out", "--", sys.executable, "-c", "pass", "--token", SECRET)
    assert "replaced with <redacted> in argument" in outcome.err
    assert SECRET.encode() not in Path(outcome.out.strip()).read_bytes()


@pytest.mark.parametrize(
    "entries",
    [
        {"entry": [{"name": f"a --token {SECRET}"}]},
        {"entry": [{"name": "a", "extras": {"api_key": {"string_value": "abcdefgh"}}}]},
        {"entry": [{"name": "a", "metrics": [{"name": ADDRESS}]}]},
        {"entry": [{"name": "a", "op_info": {"op": ADDRESS}}]},
        {"entry": [{"name": "a", "op_info": {"attr": {"password": {"s": SECRET.encode()}}}}]},
        {"entry": [{"name": "a", "op_info": {"attr": {"a": {"list": {"s": [ADDRESS.encode()]}}}}}]},
        {"entry": [{"name": "a"}], "machine_configuration": {"hostname": ADDRESS}},
        {"entry": [{"name": "a"}], "traces": [{"events": [{"name": ADDRESS}]}]},
    ],
)
def test_a_secret_in_the_entries_alone_is_found(warehouse, entries):
    run = make_run({"b": 1})
    run.entries.MergeFrom(BenchmarkEntries(**entries))
    (warning,) = warehouse.ingest(write(run)).warnings
    assert "replaced with <redacted>" in warning and not holds_the_secret(warehouse)


def test_a_trace_and_a_packed_message_are_redacted_and_stay_readable(warehouse):
    trace = {"traceEvents": [], "HF_TOKEN": SECRET, "command": f'sh -c "a --token {SECRET}"'}
    run = make_run({"a": 1}, traces=[{"chrome_json": json.dumps(trace).encode()}])
    run.machine_configuration.device_info.add().Pack(GPUInfo(model="H100", uuid=ADDRESS))
    warehouse.ingest(write(run))
    assert not holds_the_secret(warehouse)
    assert json.loads(stored(warehouse)[0].traces[0].chrome_json)["HF_TOKEN"] == "<redacted>"
    assert rows(warehouse, "SELECT gpu_model FROM runs") == [("H100",)]


@pytest.mark.parametrize("start", ["gen/token=", f"gen/token={SECRET}"])
def test_redaction_never_joins_benchmarks(warehouse, start):
    times = {f"{start}prefill": 1, f"{start}decode": 1, f"{start}sampling": 1}
    add(warehouse, *history(*[times] * 10), proposal(times | {f"{start}decode": 3}))
    found = verdicts(warehouse.check("pr"))
    assert sorted(found.values()) == ["regressed", "unchanged", "unchanged"]
    assert not holds_the_secret(warehouse)
    assert SECRET in start or found.keys() == times.keys()


def test_removing_a_run_erases_a_secret_that_an_earlier_release_kept_in_its_files_name(
    warehouse, monkeypatch
):
    path = write(make_run({"a": 1}), f"in/token={SECRET}")
    with monkeypatch.context() as patch:
        patch.setattr(runs, "without_secrets", str)
        warehouse.ingest(path)
    assert holds_the_secret(warehouse)
    warehouse.remove(Selection(commit="c1"))
    warehouse.ingest(path)
    warehouse.compact()
    assert (warehouse.info().runs, holds_the_secret(warehouse)) == (1, False)


@pytest.mark.parametrize("command", ["ab", "bisect", "check"])
def test_a_command_that_stores_what_it_measured_says_that_it_redacted(cli, warehouse, command):
    git("init", "--initial-branch=main")
    commits, measure = make_history([1, 1, 1, 1.12])
    add(warehouse, *(make_run({"k": 1}, commit=c, day=n + 1) for n, c in enumerate(commits[:3])))
    add(warehouse, make_run({"k": 1.12}, commit=commits[3], day=4))
    given = {
        "ab": ["./", "./", "--max-rounds=1"],
        "bisect": ["HEAD~", "HEAD", "--benchmark=k", "--max-runs=2"],
        "check": ["--reruns=1"],
    }
    outcome = cli(command, *given[command], "--", *measure, "--token", SECRET)
    assert outcome.out.count("was replaced with <redacted> in argument") == 1
    assert not holds_the_secret(warehouse)


def test_a_redacted_commit_subject_is_named_once(warehouse):
    git("init", "--initial-branch=main")
    commit = git_commit(f"Use --token {SECRET}")
    first, again = (warehouse.ingest(write(make_run({"a": n}, commit=commit))) for n in (1, 2))
    assert first.warnings[0].endswith(f"<redacted> in the subject of {commit[:10]}")
    assert not again.warnings and not holds_the_secret(warehouse)


def test_notes_and_commit_subjects_hold_no_secret(cli, warehouse):
    add(warehouse, *history(*[{"a": 1}] * 12, *[{"a": 2}] * 8))
    outcome = cli("ack", warehouse.incidents().incidents[0].id, "--note", f"see {ADDRESS}")
    assert "stored as: see https://user:<redacted>@" in outcome.err
    assert not holds_the_secret(warehouse)
    assert describe("a", [], f"Use --token {SECRET}", "").subject == "Use --token <redacted>"


def test_the_refusal_of_a_file_does_not_quote_its_secret(warehouse):
    text = json.dumps({"startTime": ADDRESS, "entries": {"entry": [{"name": "a"}]}})
    (note,) = warehouse.ingest(write(text.encode(), "r.json")).rejected
    assert "https://user:<redacted>@" in note.cause
