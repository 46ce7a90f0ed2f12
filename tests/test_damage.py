"""A lost or altered file is named, and never changes a verdict."""

import os
import shutil

import pyarrow.parquet as pq
import pytest
from support import FIXTURES, add, full_run, history, make_run, rows, whole_days, write

from benchhouse import Warehouse, WarehouseError
from benchhouse.warehouse.sql import session
from benchhouse.warehouse.store import compaction
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.folder import Folder

VERDICTS = [
    "check --commit c12",
    "check --replay",
    "compare c11 c12",
    "changes",
    "incidents",
    "report",
]


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1 << position % 8
    path.write_bytes(data)


def newest(warehouse, table):
    return max((warehouse.path / table).iterdir())


@pytest.fixture
def regressed(warehouse):
    *earlier, last = history(*[{"a": 1.0}] * 11, {"a": 1.2345})
    add(warehouse, *earlier)
    add(warehouse, last)
    return warehouse


@pytest.mark.parametrize("command", [*VERDICTS, "verify", "compact", "sql from runs"])
def test_a_lost_runs_file_is_named(cli, regressed, command):
    (path := newest(regressed, "runs")).unlink()
    outcome = cli(*command.split(maxsplit=1 if command.startswith("sql") else -1))
    assert outcome.status == 3
    assert f"{path}: missing from its batch" in outcome.out + outcome.err


def test_the_rest_of_a_lost_batch_is_kept_until_it_is_repaired(warehouse):
    add(warehouse, full_run(1))
    newest(warehouse, "runs").unlink()
    rest = list(warehouse.path.glob("*/*.parquet"))
    for path in rest:
        os.utime(path, (0, 0))
    Store(warehouse.path).clear_leftovers()
    with pytest.raises(WarehouseError, match="restore it, or delete"):
        add(warehouse, full_run(1))
    for path in rest:
        path.unlink()
    add(warehouse, full_run(1))
    assert whole_days(warehouse) == [1]


@pytest.mark.parametrize("looks", range(4))
def test_a_batch_that_is_published_and_merged_while_it_is_looked_for_is_not_lost(
    warehouse, monkeypatch, looks
):
    store, stat = Store(warehouse.path), Folder.stat
    batch = store.stage({})
    steps = [lambda: None] * looks + [lambda: store.publish(batch), lambda: store.delete(batch)]
    reader = Store(warehouse.path)

    def stat_after_a_step(name):
        if steps:
            steps.pop(0)()
        return stat(reader.storage, name)

    monkeypatch.setattr(reader.storage, "stat", stat_after_a_step)
    assert reader.lost_runs_files([]) == []


def test_the_mark_of_a_deletion_that_has_just_begun_is_kept(warehouse):
    """On S3, a rename is a copy and then a deletion."""
    add(warehouse, full_run(1))
    runs = newest(warehouse, "runs")
    shutil.copyfile(runs, runs.with_name(f".{runs.stem}.dead"))
    Store(warehouse.path).clear_leftovers()
    runs.unlink()
    assert warehouse.verify().problems == ()


@pytest.mark.parametrize("table", ["runs", "results"])
@pytest.mark.parametrize("command", VERDICTS)
def test_no_verdict_is_given_from_a_file_with_a_flipped_bit(cli, regressed, command, table):
    path = newest(regressed, table)
    flip(path, path.read_bytes().index(b"parquet-cpp"))  # no reader of Parquet would notice this
    outcome = cli(*command.split())
    assert (outcome.status, outcome.out) == (3, "")
    assert outcome.err == f"error: {path}: damaged: it does not match its checksum\n"


def test_a_flipped_bit_in_any_byte_is_named_or_changes_nothing(warehouse):
    add(warehouse, make_run({"a": 1.2345}))
    path, store = newest(warehouse, "results"), Store(warehouse.path)
    sound, unnoticed = path.read_bytes(), []
    for position in range(len(sound)):
        flip(path, position)
        try:
            store.checked("results", [path.stem])
            unnoticed.append(sound[position])
        except WarehouseError as error:
            assert str(error).startswith(f"{path}: ")
        path.write_bytes(sound)
    assert bytes(unnoticed) == b"benchhouse-crc32"


def test_verify_has_duckdb_read_the_files_that_lack_a_checksum(regressed, monkeypatch):
    older = Warehouse(shutil.copytree(FIXTURES / "release-ca10b53" / "warehouse", "older"))
    assert not older.verify().problems
    # Which flips in a footer DuckDB alone refuses depends on its version, so this forces a refusal.
    monkeypatch.setattr(session, "internal", lambda name: "SELECT error('bad footer ' || $file)")
    problems = older.verify().problems
    assert problems and all(".parquet: damaged: " in line and "footer" in line for line in problems)
    assert not regressed.verify().problems


def test_a_file_of_an_earlier_release_is_checked_by_its_pages():
    older = Warehouse(shutil.copytree(FIXTURES / "release-ca10b53" / "warehouse", "older"))
    path = max(older.path.glob("results/*"), key=lambda path: path.stat().st_size)
    group = pq.read_metadata(path).row_group(0)
    values = next(c for c in map(group.column, range(5)) if c.path_in_schema == "value")
    flip(path, values.data_page_offset + values.total_compressed_size - 1)
    with pytest.raises(WarehouseError, match=f"{path.name}: damaged: .*CRC"):
        older.changes()


@pytest.mark.parametrize("failure", [MemoryError(), OverflowError("too long")])
def test_a_merge_that_fails_is_a_warning_whatever_the_cause(cli, warehouse, monkeypatch, failure):
    def fail(*arguments):
        raise failure

    monkeypatch.setattr(compaction, "merge_small_batches", fail)
    outcome = cli("ingest", write(make_run()))
    cause = str(failure) or "MemoryError"
    assert outcome.status == 0
    assert outcome.err == f"warning: small batches were not merged: {cause}\n"
    assert rows(warehouse, "SELECT commit_id FROM runs") == [("c1",)]
