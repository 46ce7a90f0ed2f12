"""Copying the rows that still count into fewer batches."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from benchhouse.warehouse.store.batches import SMALL_BATCH_BYTES, Store
from benchhouse.warehouse.store.commits import commits_table, read_commits
from benchhouse.warehouse.store.index import read_index
from benchhouse.warehouse.store.parquet import SORTED_BY, THOROUGH
from benchhouse.warehouse.store.tables import SCHEMAS

_BATCH_BYTES = 512 * 2**20
# A check reads only the batches of its runs, so a batch must not span much more than a baseline.
_BATCH_RESULTS = 2**21
_ROW_GROUP_BYTES = 32 * 2**20
_SORTED_BYTES = 512 * 2**20
_SORTED_GROUP_ROWS = 32 * 1024
# An ingest merges a tier's batches once it has this many. Larger ones wait for `compact`.
_FULL_TIER = 8
_TIER_BYTES = (2**16, 2**19, SMALL_BATCH_BYTES)


@dataclass(frozen=True)
class Compaction:
    """The warehouse's size before and after."""

    batches_before: int
    batches_after: int
    bytes_before: int
    bytes_after: int


def compact(store: Store) -> Compaction:
    def measure(batches: list[str]) -> tuple[int, int]:
        return len(batches), sum(store.sizes(batches).values())

    batches_before, bytes_before = store.reading(measure)
    store.reading(lambda batches: _compact(store, batches))
    store.clear_leftovers()
    batches_after, bytes_after = store.reading(measure)
    return Compaction(batches_before, batches_after, bytes_before, bytes_after)


def merge_small_batches(store: Store) -> None:
    """At most one merge, so that no ingest waits for long."""
    if len(batches := store.batches()) < _FULL_TIER:
        return
    tiers: dict[int, list[str]] = defaultdict(list)
    for batch, size in store.sizes(batches).items():
        tiers[bisect_right(_TIER_BYTES, size)].append(batch)
    if full := [tiers[n] for n in range(len(_TIER_BYTES)) if len(tiers[n]) >= _FULL_TIER]:
        with suppress(FileNotFoundError):  # another writer is merging the same ones
            _merge(store, full[0][-2 * _FULL_TIER :], _winners(store, batches)[0], batches[-1])


def _winners(store: Store, batches: Sequence[str]) -> tuple[dict[str, list[str]], Counter[str]]:
    """The runs that each batch decides, and how many results they have."""
    # A removal's row is kept for good: a copy of the run may yet be merged in from elsewhere.
    winners: dict[str, list[str]] = defaultdict(list)
    results = Counter[str]()
    for run_id, filed in read_index(store, batches).items():
        winners[filed.batch].append(run_id)
        results[filed.batch] += filed.result_count or 0
    return winners, results


def _compact(store: Store, batches: list[str]) -> None:
    winners, results = _winners(store, batches)
    newest = max(batches, default="")
    for group in _groups(store.sizes(batches), results):
        if len(group) > 1 or _run_count(store, group[0]) != len(winners[group[0]]):
            newest = _merge(store, group, winners, newest)


def _merge(store: Store, group: list[str], winners: Mapping[str, list[str]], newest: str) -> str:
    tables = {}
    for name in SCHEMAS:
        if batches := store.holding(name, group):
            arrange = _sorted if name in ("entries", "results") else _regrouped
            tables[name] = arrange(_rows(store, name, batches, winners))
    tables["commits"] = iter([commits_table(read_commits(store, group).values())])
    # The copy outranks its inputs by name, so racing compactions agree on what to keep.
    store.publish(copy := store.stage(tables, after=newest, level=THOROUGH))
    for batch in group:
        store.delete(batch)
    return copy


def _run_count(store: Store, batch: str) -> int:
    return sum(len(part) for part in store.read("runs", batch, ["run_id"]))


def _groups(sizes: Mapping[str, int], results: Mapping[str, int]) -> list[list[str]]:
    groups: list[list[str]] = []
    bytes_left = results_left = -1
    for batch, size in sizes.items():
        if size > bytes_left or results[batch] > results_left:
            groups.append([])
            bytes_left, results_left = _BATCH_BYTES, _BATCH_RESULTS
        groups[-1].append(batch)
        bytes_left -= size
        results_left -= results[batch]
    return groups


def _rows(
    store: Store, table: str, batches: Sequence[str], winners: Mapping[str, list[str]]
) -> Iterator[pa.Table]:
    """The rows of the runs that each batch wins, or every row if the table is not about runs."""
    for batch in batches:
        if "run_id" not in SCHEMAS[table].names:
            yield from store.read(table, batch)
        elif winners[batch]:
            kept = pa.array(winners[batch])
            for part in store.read(table, batch):
                yield part.filter(pc.is_in(part["run_id"], kept))


def _sorted(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for stretch in _regrouped(parts, _SORTED_BYTES):
        table = stretch.combine_chunks()
        # Ranks sort far faster than the names, which repeat in every run.
        names = pc.dictionary_encode(table[SORTED_BY].combine_chunks())
        order = pc.sort_indices(pc.rank(names.dictionary).take(names.indices))
        for start in range(0, len(order), _SORTED_GROUP_ROWS):
            yield table.take(order.slice(start, _SORTED_GROUP_ROWS))


def _regrouped(parts: Iterable[pa.Table], enough: int = _ROW_GROUP_BYTES) -> Iterator[pa.Table]:
    """Join small parts, since each part written becomes a row group."""
    pending: list[pa.Table] = []
    size = 0
    for part in filter(len, parts):
        pending.append(part)
        size += part.nbytes
        if size >= enough:
            yield pa.concat_tables(pending)
            pending, size = [], 0
    if pending:
        yield pa.concat_tables(pending)
