"""Checking every file of a warehouse."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchhouse.warehouse.core.errors import WarehouseError
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.checksum import matches_checksum
from benchhouse.warehouse.store.index import filed_rows
from benchhouse.warehouse.store.tables import ROW_COUNTS, TRIAGE, dependent_tables

# Computes the run id of each message. The caller supplies it, since only `ingest` knows the schema.
Identify = Callable[[Sequence[bytes]], list[str]]
# Reads a file as queries do, and returns the error if that fails.
Query = Callable[[Path], str | None]


@dataclass(frozen=True)
class Verification:
    """The outcome of `verify`: a line for each damaged file, and the files in no batch."""

    batches: int
    problems: tuple[str, ...]
    leftovers: tuple[str, ...]


def verify(store: Store, query: Query, identify: Identify | None = None) -> Verification:
    def check(batches: list[str]) -> Verification:
        # Newest first, since those are the small ones that any ingest may merge meanwhile.
        problems = [
            line for batch in batches[::-1] for line in _problems(store, batch, query, identify)
        ]
        if problems and not store.still_published(batches):
            raise FileNotFoundError  # it was compacted meanwhile, so make `reading` retry
        problems += store.lost_runs_files(batches)
        problems += _damaged_triage_without_batch(store)
        return Verification(len(batches), tuple(problems), tuple(store.leftovers()))

    return store.reading(check)


def _problems(store: Store, batch: str, query: Query, identify: Identify | None) -> Iterator[str]:
    expected: dict[str, Counter[str]] = {}
    for table in ("runs", *dependent_tables()):
        path = store.path(table, batch)
        try:
            copies = store.local(table, store.holding(table, [batch]), fresh=True)
            if table == "runs":
                expected = _expected_rows(store, batch)
                continue
            found = _found_rows(store, table, batch, identify)
            if table in expected and found != expected[table]:
                run_id = min((found - expected[table]) + (expected[table] - found))
                yield (
                    f"{path}: damaged: run {run_id} has {found[run_id]} rows, "
                    f"not {expected[table][run_id]}"
                )
            # An earlier release's file has no checksum of its footer, and only DuckDB may mind.
            elif copies and matches_checksum(copies[0]) is None and (cause := query(copies[0])):
                yield f"{path}: damaged: {cause}"
        except FileNotFoundError:
            yield f"{path}: missing from its batch"
        except WarehouseError as error:
            yield str(error)


def _damaged_triage_without_batch(store: Store) -> Iterator[str]:
    for batch in store.triage_without_batch():
        try:
            store.local(TRIAGE, [batch], fresh=True)
            _found_rows(store, TRIAGE, batch, None)
        except FileNotFoundError:
            continue  # a compaction has moved its rows into a batch
        except WarehouseError as error:
            yield str(error)


def _expected_rows(store: Store, batch: str) -> dict[str, Counter[str]]:
    present = [run_id for run_id, filed in filed_rows(store, batch) if not filed.removed]
    expected = {table: Counter[str]() for table in ROW_COUNTS} | {"messages": Counter(present)}
    for part in store.read("runs", batch):
        for row in part.select(["run_id", *ROW_COUNTS.values()]).to_pylist():
            for table, column in ROW_COUNTS.items():
                expected[table][row["run_id"]] = row[column] or 0
    return expected


def _found_rows(store: Store, table: str, batch: str, identify: Identify | None) -> Counter[str]:
    found: Counter[str] = Counter()
    for part in store.read(table, batch):
        if "run_id" not in part.column_names:
            continue
        for count in part["run_id"].value_counts().to_pylist():
            found[count["values"]] += count["counts"]
        if table == "messages" and identify:
            actual = identify(part["message"].to_pylist())
            for run_id, hashed in zip(part["run_id"].to_pylist(), actual, strict=True):
                if run_id != hashed:
                    raise WarehouseError(
                        f"{store.path(table, batch)}: damaged: "
                        f"the message of run {run_id} does not match its id"
                    )
    return found
