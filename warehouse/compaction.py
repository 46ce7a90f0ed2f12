"""Copying the rows that still count into fewer batches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from warehouse.ancestry import commits_table, read_commits
from warehouse.index import read_index
from warehouse.parquet import THOROUGH
from warehouse.store import Store
from warehouse.tables import SCHEMAS

_BATCH_BYTES = 512 * 2**20
_ROW_GROUP_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Compaction:
    """The warehouse's size before and after."""

    batches_before: int
    batches_after: int
    bytes_before: int
    bytes_after: int


def compact(store: Store) -> Compaction:
    def measure(batches: list[str]) -> tuple[int, int]:
        return len(batches), sum(map(store.size, batches))

    batches_before, bytes_before = store.reading(measure)
    store.reading(lambda batches: _compact(store, batches))
    batches_after, bytes_after = store.reading(measure)
    return Compaction(batches_before, batches_after, bytes_before, bytes_after)


def _compact(store: Store, batches: list[str]) -> None:
    # A removal's row is kept for good: a copy of the run may yet be merged in from elsewhere.
    winners: dict[str, list[str]] = defaultdict(list)
    for run_id, filed in read_index(store, batches).items():
        winners[filed.batch].append(run_id)
    for group in _groups(store, batches):
        if len(group) == 1 and _run_count(store, group[0]) == len(winners[group[0]]):
            continue
        tables = {name: _regrouped(_rows(store, name, group, winners)) for name in SCHEMAS}
        tables["commits"] = iter([commits_table(read_commits(store, group).values())])
        # The copy outranks its inputs by name, so racing compactions agree on what to keep.
        store.publish(store.stage(tables, after=batches[-1], level=THOROUGH))
        for batch in group:
            store.delete(batch)


def _run_count(store: Store, batch: str) -> int:
    return sum(len(part) for part in store.read("runs", batch, ["run_id"]))


def _groups(store: Store, batches: Sequence[str]) -> list[list[str]]:
    groups: list[list[str]] = []
    room = 0
    for batch in batches:
        size = store.size(batch)
        if size > room:
            groups.append([])
            room = _BATCH_BYTES
        groups[-1].append(batch)
        room -= size
    return groups


def _rows(
    store: Store, table: str, batches: Sequence[str], winners: Mapping[str, list[str]]
) -> Iterator[pa.Table]:
    for batch in batches:
        if winners[batch]:
            kept = pa.array(winners[batch])
            for part in store.read(table, batch):
                yield part.filter(pc.is_in(part["run_id"], kept))


def _regrouped(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join small parts, since each part written becomes a row group."""
    pending: list[pa.Table] = []
    size = 0
    for part in filter(len, parts):
        pending.append(part)
        size += part.nbytes
        if size >= _ROW_GROUP_BYTES:
            yield pa.concat_tables(pending)
            pending, size = [], 0
    if pending:
        yield pa.concat_tables(pending)
