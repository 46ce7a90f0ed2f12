"""Warehouses that earlier releases wrote keep working, also once the format has grown."""

import hashlib
import json
import shlex
import shutil

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import FIXTURES, add, make_run, rows

from benchhouse import Selection
from benchhouse.warehouse.sql.session import error_in_reading
from benchhouse.warehouse.store import tables
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.compaction import compact
from benchhouse.warehouse.store.index import current_index, runs_table, stage_removal
from benchhouse.warehouse.store.verification import verify

RELEASE = FIXTURES / "release-ca10b53"
# The arguments with which that release ingested the whole files.
INGESTS = [
    "inputs/main-01.pb inputs/kineto.json",
    "inputs/conv1.op_performance.pb --type opperformance --keep-env MY_SETTING",
    "inputs/wide.csv --suite layers --key Kernel --key Batch --unit 'Time (ms)=ms' "
    "--better 'Bandwidth (GB/s)=higher' --decimal point",
    "inputs/proposal.json --commit 81dba9ed92be4a0091ff02c0662366b3c67aef4a "
    "--base 31c33dabebf5ee8e72e39678f4e0c73a489cc3a0 --branch feature --run-mode presubmit "
    "--machine T4 --tag cuda=12.4 --start-time 2026-03-02T12:00",
]


@pytest.fixture
def older(warehouse):
    """A copy of the release's warehouse, with the files that it was made from in inputs/."""
    shutil.copytree(RELEASE / "warehouse", warehouse.path)
    shutil.copytree(RELEASE / "inputs", "inputs")
    return warehouse


@pytest.fixture
def grown(monkeypatch):
    """Adds the column `note` to `runs` and `results`, and the tables `remarks` and `notices`.

    The rows of `remarks` belong to runs, and those of `notices` do not.
    """
    note = pa.field("note", pa.string())
    for name in ("runs", "results"):
        monkeypatch.setitem(tables.SCHEMAS, name, tables.SCHEMAS[name].append(note))
    run_id = pa.field("run_id", pa.string(), nullable=False)
    monkeypatch.setitem(tables.SCHEMAS, "remarks", pa.schema([run_id, note]))
    monkeypatch.setitem(tables.SCHEMAS, "notices", pa.schema([note]))


def add_grown_batch(store):
    """Publish the run "new", with the note "n" in `runs` and a row in each later table."""
    row = {"run_id": "new", "note": "n"}
    parts = {
        "runs": [runs_table([row], {})],
        "remarks": [pa.Table.from_pylist([row], tables.SCHEMAS["remarks"])],
        "notices": [pa.table({"note": ["n"]})],
    }
    store.publish(batch := store.stage(parts))
    return batch


def notes(store, table):
    parts = (part for batch in store.batches() for part in store.read(table, batch, ["note"]))
    return [note for part in parts for note in part["note"].to_pylist()]


def assert_views_are_as_released(warehouse):
    for view, records in json.loads((RELEASE / "views.json").read_text()).items():
        columns = ", ".join(f'"{name}"::VARCHAR AS "{name}"' for name in records[0])
        assert warehouse.sql(f"SELECT {columns} FROM {view} ORDER BY ALL").to_dicts() == records


def test_the_fixture_has_not_been_regenerated():
    digest = hashlib.sha256()
    for path in sorted(path for path in RELEASE.rglob("*") if path.is_file()):
        digest.update(path.relative_to(RELEASE).as_posix().encode() + path.read_bytes())
    assert digest.hexdigest() == "a878a8c95c5997f27419e0e1898ace475cfd09b82f566c7a0335e2b00a4f085a"


def test_it_opens_whole_before_and_after_compaction(older):
    assert_views_are_as_released(older)
    assert (older.info().runs, older.info().removed_runs) == (6, 1)
    assert older.verify().problems == ()
    assert older.compact().batches_after == 1
    assert_views_are_as_released(older)


@pytest.mark.parametrize("arguments", INGESTS)
def test_its_files_are_recognised(cli, older, arguments):
    """They are parsed again, because that release redacted nothing, and give the same runs."""
    summary = cli("ingest", *shlex.split(arguments), "--format", "json").json
    assert (summary["added"], summary["already_present"]) == (0, arguments.count("inputs/"))


def test_the_whole_file_replaces_its_run_that_was_cut_short(older):
    query = """SELECT count(*) FROM runs JOIN entries USING (run_id)
        WHERE source = 'inputs/records.jsonl' GROUP BY run_id"""
    assert rows(older, query) == [(2,)]
    assert older.ingest("inputs/records.jsonl").added == 1
    assert rows(older, query) == [(3,)]


def test_later_tables_and_columns_read_as_empty(older, grown):
    store = Store(older.path)
    batches = store.batches()
    assert notes(store, "results") == [None] * sum(
        pq.read_metadata(path).num_rows for path in (older.path / "results").iterdir()
    )
    assert notes(store, "remarks") == store.holding("remarks", batches) == []
    assert store.holding("results", batches) == batches
    assert tables.later_columns("results") and not tables.later_columns("entries")
    assert sum(store.sizes(batches).values()) == sum(
        path.stat().st_size for path in older.path.rglob("*.parquet")
    )


def test_a_later_format_verifies_ingests_removes_compacts_and_exports(older, grown):
    store = Store(older.path)
    exported = [path.read_bytes() for path in older.export("before")]
    assert older.verify().problems == ()
    assert add(older, make_run()).added == 1
    assert len(older.remove(Selection(commit="c1"))) == 1
    assert older.compact().batches_after == 1
    assert (older.verify().problems, older.verify().leftovers) == ((), ())
    assert len(exported) == 6
    assert [path.read_bytes() for path in older.export("after")] == exported
    assert notes(store, "results") == [None] * 33


def test_compaction_keeps_the_later_rows_of_a_mixed_warehouse(older, grown):
    store = Store(older.path)
    batch = add_grown_batch(store)
    assert store.holding("remarks", store.batches()) == [batch]
    assert compact(store).batches_after == 1
    assert notes(store, "remarks") == notes(store, "notices") == ["n"]
    assert [note for note in notes(store, "runs") if note] == ["n"]
    store.publish(stage_removal(store, ["new"], current_index(store)))
    compact(store)
    assert (notes(store, "remarks"), notes(store, "notices")) == ([], ["n"])


def test_files_that_an_older_release_leaves_when_it_compacts_are_only_leftovers(older, grown):
    store = Store(older.path)
    batch = add_grown_batch(store)
    for table in tables.SCHEMAS.keys() - {"remarks", "notices", "triage"}:
        (older.path / table / f"{batch}.parquet").unlink()
    found = verify(store, error_in_reading)
    assert (found.problems, len(found.leftovers)) == ((), 2)
    assert notes(store, "remarks") == []


def test_a_batch_that_was_compacted_away_is_not_read_as_lacking_a_later_table(older, grown):
    store = Store(older.path)
    batch = add_grown_batch(store)
    compact(store)
    with pytest.raises(FileNotFoundError):
        list(store.read("remarks", batch))


@pytest.mark.parametrize("table", sorted({*tables.dependent_tables()} - {"triage"}))
def test_a_lost_file_of_format_1_is_still_damage(older, grown, table):
    (path := min((older.path / table).iterdir())).unlink()
    assert older.verify().problems == (f"{path}: missing from its batch",)


def test_a_lost_column_of_format_1_is_still_damage(older, grown):
    path = min((older.path / "results").iterdir())
    pq.write_table(pq.read_table(path).drop_columns("unit"), path)
    assert older.verify().problems == (f"{path}: damaged: no column unit",)


def test_sql_reads_later_tables_and_columns_as_empty(cli, older, grown):
    counts = """SELECT count(*), count(note) FROM _stored_runs WHERE NOT removed
        UNION ALL SELECT count(*), count(note) FROM _stored_remarks"""
    (stored, _), _ = rows(older, counts)
    assert stored >= 6 and rows(older, counts) == [(stored, 0), (0, 0)]
    assert_views_are_as_released(older)
    plain = duckdb.connect()
    plain.execute(cli("sql", "--print-views").out)
    add_grown_batch(Store(older.path))
    assert rows(older, counts) == plain.sql(counts).fetchall() == [(stored + 1, 1), (1, 1)]
