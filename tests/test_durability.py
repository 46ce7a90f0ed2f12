"""After an interruption or a race, each visible run is whole and appears once."""

import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import BIN, ROOT, add, full_run, rows, stored, whole_days, write

from benchhouse import Selection, Warehouse
from benchhouse.warehouse.sql.session import Session
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.index import current_index

BATCH_NAME = re.compile(r"\d{8}T\d{12}-[0-9a-f]{16}")


def files_of(warehouse_folder):
    """Each file's name and whether it is empty, with batches numbered in order of their names."""
    paths = sorted(path for path in warehouse_folder.rglob("*") if path.is_file())
    numbers = {}
    for batch in sorted(BATCH_NAME.findall(" ".join(path.name for path in paths))):
        numbers.setdefault(batch, str(len(numbers)))
    names = (str(path.relative_to(warehouse_folder)) for path in paths)
    renamed = (BATCH_NAME.sub(lambda found: numbers[found[0]], name) for name in names)
    return frozenset(zip(renamed, (path.stat().st_size == 0 for path in paths), strict=True))


def interrupted(operation, how):
    """A warehouse for each distinct state that interrupting the operation can leave on disk."""
    subprocess.run([sys.executable, ROOT / "tests" / "interrupt.py", operation, how], check=True)
    folders = sorted(Path("after").iterdir())
    assert len(folders) > 20
    return map(Warehouse, {files_of(folder): folder for folder in folders}.values())


def verified_commits(warehouse):
    """The commits of the visible runs, once `verify` has found all their rows. Needs no DuckDB."""
    assert warehouse.verify().problems == ()
    index = current_index(Store(warehouse.path))
    return sorted(run.commit_id for run in index.values() if not run.removed)


@pytest.mark.parametrize("how", ["kill", "full"])
def test_an_ingest_interrupted_at_each_step(how):
    Path("start").mkdir()
    for day in range(1, 5):
        write(full_run(day))
    seen = set()
    for warehouse in interrupted("ingest", how):
        days = whole_days(warehouse)
        seen.add(len(days))
        assert warehouse.ingest("in").added == 4 - len(days)
        assert verified_commits(warehouse) == ["c1", "c2", "c3", "c4"]
        assert how == "kill" or Store(warehouse.path).leftovers() == []
    assert seen == {0, 2, 4}


@pytest.mark.parametrize("how", ["kill", "full"])
def test_a_compaction_interrupted_at_each_step(how):
    start = Warehouse("start")
    add(start, full_run(1), full_run(2))
    add(start, full_run(3))
    start.remove(Selection(commit="c2"))
    for warehouse in interrupted("compact", how):
        assert whole_days(warehouse) == [1, 3]
        assert warehouse.compact().batches_after == 1
        assert verified_commits(warehouse) == ["c1", "c3"]


def test_a_write_that_hits_the_file_size_limit_leaves_nothing(warehouse):
    add(warehouse, full_run(1))
    large = full_run(2)
    large.tf_version = os.urandom(100_000).hex()
    path = write(large)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    failed = subprocess.run(
        [BIN / "bench-ingest", path], preexec_fn=limit_file_size, capture_output=True, text=True
    )
    assert failed.returncode == 3
    assert failed.stderr == f"error: {warehouse.path}: cannot write the warehouse: File too large\n"
    assert (whole_days(warehouse), warehouse.verify().leftovers) == ([1], ())
    warehouse.ingest(path)
    assert whole_days(warehouse) == [1, 2]


def test_processes_racing_on_the_same_files(warehouse):
    for day in range(1, 21):
        write(full_run(day))
    racers = [subprocess.Popen([BIN / "bench-ingest", "in"]) for _ in range(5)]
    assert [racer.wait() for racer in racers] == [0] * 5
    assert whole_days(warehouse) == list(range(1, 21))
    warehouse.compact()
    assert rows(warehouse, "SELECT count(*) FROM _stored_results") == [(60,)]


def test_workers_end_with_a_killed_ingest(warehouse):
    for day in range(1, 1201):
        write(full_run(day))
    with psutil.Popen([BIN / "bench-ingest", "in", "--jobs", "2"]) as parent:
        while len(workers := parent.children()) < 2:
            assert parent.poll() is None
            time.sleep(0.005)
        parent.send_signal(signal.SIGKILL)
    alive = psutil.wait_procs(workers, timeout=5)[1]
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []
    warehouse.ingest("in")
    assert len(whole_days(warehouse)) == 1200


def once_before(monkeypatch, owner, method, action):
    """Run `action` just before the next call of a method."""
    original = getattr(owner, method)

    def patched(*arguments, **options):
        monkeypatch.setattr(owner, method, original)
        action()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, method, patched)


@pytest.fixture
def two_batches(warehouse):
    add(warehouse, full_run(1))
    add(warehouse, full_run(2))
    return warehouse


READERS = {
    "opening": (Session, "__init__", lambda w: whole_days(w) == [1, 2]),
    "querying": (Session, "run_users_sql", lambda w: whole_days(w) == [1, 2]),
    "exporting": (Store, "read", lambda w: stored(w) == [full_run(1), full_run(2)]),
    "verifying": (Store, "read", lambda w: w.verify().problems == ()),
    "ingesting": (Store, "read", lambda w: add(w, full_run(1)).already_present == 1),
    "compacting": (Store, "stage", lambda w: w.compact().batches_after == 1),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_reader_retries_when_compaction_deletes_its_files(two_batches, monkeypatch, reader):
    owner, method, succeeds = READERS[reader]
    once_before(monkeypatch, owner, method, two_batches.compact)
    assert succeeds(two_batches)
    assert two_batches.info().batches == 1


def test_a_relation_outlives_a_compaction(two_batches):
    relation = two_batches.sql("SELECT value FROM results")
    two_batches.compact()
    assert relation.sum("value").fetchall() == [(12,)]


def test_a_listing_that_missed_both_sides_of_a_compaction_is_not_trusted(two_batches, monkeypatch):
    store = Store(two_batches.path)
    listings = iter([[], ["copy"], ["copy"]])
    monkeypatch.setattr(store, "_names", lambda table: next(listings))
    assert store.batches() == ["copy"]


def test_compacting_while_an_ingest_writes(two_batches, monkeypatch):
    once_before(monkeypatch, Store, "publish", two_batches.compact)
    add(two_batches, full_run(3))
    assert whole_days(two_batches) == [1, 2, 3]


def test_writing_and_removing_during_a_compaction(two_batches, monkeypatch):
    def meanwhile():
        add(two_batches, full_run(3))
        two_batches.remove(Selection(commit="c1"))

    once_before(monkeypatch, Store, "publish", meanwhile)
    two_batches.compact()
    assert whole_days(two_batches) == [2, 3]


def test_a_writer_two_compactors_and_a_reader_at_once(two_batches):
    paths = [str(write(full_run(day))) for day in range(3, 31)]
    opened = "import benchhouse, os, time; w = benchhouse.Warehouse()\n"
    writing = f"for path in {paths}: assert w.ingest(path).added == 1"
    compacting = "while not os.path.exists('stop'): w.compact(); time.sleep(0.1)"
    writer, *compactors = (
        subprocess.Popen([sys.executable, "-c", opened + code])
        for code in (writing, compacting, compacting)
    )
    try:
        count = 2
        while writer.poll() is None:
            days = whole_days(two_batches)
            assert days == list(range(1, len(days) + 1)) and len(days) >= count
            count = len(days)
    finally:
        Path("stop").touch()
    assert [process.wait() for process in (writer, *compactors)] == [0, 0, 0]
    assert whole_days(two_batches) == list(range(1, 31))
    assert two_batches.verify().problems == ()
