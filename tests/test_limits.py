"""Files that are too large or are damaged give a refusal by name, and the others are kept."""

import gzip

import pytest
from fuzzing import fuzz
from support import delimited, encode, make_run, write

from benchhouse.ingest.pipeline import staging
from benchhouse.ingest.readers import limits, registry

ENTRY = delimited(1, delimited(1, b"a"))
THREE = make_run({"a": 1, "b": 2, "c": {"wall_time": 3, "samples": [3, 3, 3]}})


def refusal(warehouse, data, name):
    write(make_run(), "in/good.pb")
    write(data, f"in/{name}")
    summary = warehouse.ingest("in")
    assert (summary.added, [note.path for note in summary.rejected]) == (1, [f"in/{name}"])
    return summary.rejected[0].cause


@pytest.mark.parametrize(
    ("start", "item", "cause"),
    [
        (b"", ENTRY, "3,000,000 entries or other items in one list"),
        (b'{"entry": [', b"{},", "3,000,000 objects and lists"),
        (b"name,time_ms\n", b"a\n", "5,000,000 lines"),
    ],
    ids=["binary", "json", "csv"],
)
def test_a_small_file_that_expands_to_millions_of_items(warehouse, start, item, cause):
    data = gzip.compress(start + item * 5_000_001, 1)
    assert f"it has more than {cause}, which is the limit" in refusal(warehouse, data, "big.gz")


def test_too_many_samples_in_text_are_refused_before_they_are_parsed(warehouse, monkeypatch):
    monkeypatch.setattr(limits, "MOST_SAMPLES", 20)
    text = b'entry { name: "a" ' + b"samples: x " * 21 + b"}"
    assert "more than 20 samples" in refusal(warehouse, text, "r.pbtxt")


@pytest.mark.parametrize("encoding", ["binary", "json", "text"])
@pytest.mark.parametrize(("limit", "cause"), [("ENTRIES", "entries"), ("SAMPLES", "samples")])
def test_the_limits_on_one_run(warehouse, monkeypatch, encoding, limit, cause):
    monkeypatch.setattr(limits, f"MOST_{limit}", 2)
    assert f"more than 2 {cause} in one run" in refusal(warehouse, encode(THREE, encoding), "r")
    monkeypatch.setattr(limits, f"MOST_{limit}", 3)
    assert warehouse.ingest("in").ok


def test_the_limit_on_runs(warehouse, monkeypatch):
    monkeypatch.setattr(limits, "MOST_RUNS", 1)
    assert "more than 1 runs" in refusal(warehouse, b"name,time_s,commit\na,1,b\na,1,c\n", "t.csv")


def test_a_header_that_is_too_long_is_refused_as_such(warehouse):
    header = ",".join(["name", *(f"column_{number}_ms" for number in range(20_000))])
    table = f"{header}\na{',1' * 20_000}\n".encode()
    assert refusal(warehouse, table, "t.csv") == "its header does not end within the first 256 KiB"


def test_a_large_run_of_the_usual_kind_is_within_the_limits():
    entry = make_run({"gemm/n=8": {"wall_time": 1, "samples": [0.5, 0, 1e-3] * 300}}).entries
    limits.check_wire(delimited(2, entry.SerializeToString() * 2000))


@pytest.mark.parametrize(("module", "name"), [(registry, "read"), (staging, "convert")])
def test_running_out_of_memory_costs_only_that_file(warehouse, monkeypatch, module, name):
    real = getattr(module, name)

    def limited(*arguments, **more):
        if "in/big" in repr(arguments):
            raise MemoryError
        return real(*arguments, **more)

    monkeypatch.setattr(staging, "SHARE_BYTES", 1)
    monkeypatch.setattr(module, name, limited)
    assert refusal(warehouse, encode(THREE), "big") == "there is not enough memory to read it"


@pytest.mark.parametrize("seed", range(3))
def test_damaged_files_of_every_format_give_runs_or_a_refusal(seed):
    counts, faults = fuzz(seed)
    assert not faults
    assert 0 < counts["rejected"] + counts["other"] < counts["files"]
