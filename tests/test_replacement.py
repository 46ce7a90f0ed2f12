"""A file that is now read or filed differently replaces the run that an earlier release stored."""

import json
import shutil
from pathlib import Path

import pytest
from support import FIXTURES, add, make_run, rows, write

from benchhouse import Selection, Warehouse
from benchhouse.ingest.pipeline import local
from benchhouse.ingest.readers import registry
from benchhouse.ingest.readers.files import Reader
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.index import current_index

RELEASE = FIXTURES / "replaced-ca10b53"
# Of the fixture's seven runs, only that of clean.json is still read and filed as it was.
CHANGED = 6


def ids(warehouse):
    index = current_index(Store(warehouse.path))
    return {run_id for run_id, filed in index.items() if not filed.removed}


def fresh_ids(folder="inputs"):
    fresh = Warehouse("fresh")
    fresh.ingest(folder)
    return ids(fresh)


@pytest.fixture
def older(warehouse):
    shutil.copytree(RELEASE / "warehouse", warehouse.path)
    shutil.copytree(RELEASE / "inputs", "inputs")
    return warehouse


@pytest.mark.parametrize("folder", ["inputs", "moved"])
def test_the_warehouse_ends_as_if_it_had_been_empty(cli, older, folder):
    Path("inputs").rename(folder)
    outcome = cli("ingest", folder)
    assert f"{CHANGED} stored runs replaced, {7 - CHANGED} already present" in outcome.out
    assert "this replaces the run" in outcome.err
    assert ids(older) == fresh_ids(folder)
    again = older.ingest(folder)
    assert (again.added, again.replaced, again.already_present) == (0, 0, 7)
    assert older.verify().problems == ()


def test_a_history_that_has_grown_since(older):
    start, text = Path("inputs/data.js").read_text().split("=", 1)
    records = (history := json.loads(text))["entries"]["go"]
    records.append(records[-1] | {"commit": {"id": "d" * 40}, "date": 1_768_000_000_000})
    write(f"{start}= {json.dumps(history)}".encode(), "inputs/data.js")
    assert older.ingest("inputs").added == CHANGED + 1
    assert ids(older) == fresh_ids()


def test_copies_in_several_workers_replace_a_run_once(older, monkeypatch):
    monkeypatch.setattr(local, "SHARE_BYTES", 50_000)
    shutil.copytree(RELEASE / "inputs", "inputs/copies")
    summary = older.ingest("inputs", jobs=2)
    assert (summary.added, summary.replaced) == (CHANGED, CHANGED)
    assert ids(older) == fresh_ids()


def test_an_interrupted_replacement_is_completed(older, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(local, "stage_removal", lambda *_: 1 / 0)
        older.ingest("inputs")
    assert len(ids(older)) == 7 + CHANGED
    summary = older.ingest("inputs")
    assert (summary.added, summary.replaced) == (0, CHANGED)
    assert ids(older) == fresh_ids()


def test_an_old_copy_that_is_merged_in_is_replaced(warehouse):
    shutil.copytree(RELEASE / "inputs", "inputs")
    warehouse.ingest("inputs")
    shutil.copytree(RELEASE / "warehouse", warehouse.path, dirs_exist_ok=True)
    assert warehouse.ingest("inputs").replaced == CHANGED
    assert ids(warehouse) == fresh_ids()


def test_a_removed_run_comes_back_only_in_its_new_form(older):
    for _ in range(2):
        assert len(older.remove(Selection(commit="b" * 40))) == 1
        summary = older.ingest("inputs/branch.json")
        assert (summary.added, summary.replaced) == (1, 0)
    assert rows(older, "SELECT run_mode FROM runs WHERE branch = 'feature'") == [("presubmit",)]


def test_a_former_run_is_filed_with_the_same_labels_and_kept_if_a_file_gives_it(
    warehouse, monkeypatch
):
    def read(file):
        file.corrects(run := make_run({"a": 2.0}), make_run({"a": 1.0}))
        yield run

    reader = Reader("made-up", lambda file: "made_up" in file.top, read)
    monkeypatch.setattr(registry, "READERS", (reader,))
    for machine in ("one", "two"):
        add(warehouse, make_run({"a": 1.0}), machine=machine)
    corrected = b'{"made_up": 1}'
    assert add(warehouse, corrected, machine="one").replaced == 1
    assert add(warehouse, make_run({"a": 1.0}), corrected, machine="two").replaced == 0
    found = rows(warehouse, "SELECT machine, value FROM results ORDER BY ALL")
    assert found == [("one", 2.0), ("two", 1.0), ("two", 2.0)]
