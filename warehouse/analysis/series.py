"""Loading the values of chosen runs as arrays with a row for each series."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from benchhouse.warehouse.analysis.history import numbered
from benchhouse.warehouse.analysis.measurements import Measurements, read_measurements, sorted_keys
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.sql.files import internal
from benchhouse.warehouse.sql.runs import RunRow
from benchhouse.warehouse.sql.session import Session
from benchhouse.warehouse.stats.arrays import Flags, Floats, Integers, grouped_median, padded_rows

_MOST_SAMPLES = 201
_VALUES_AT_ONCE = 6_000_000


@dataclass(frozen=True)
class SeriesData:
    """The median value of each series at each place.

    `row`, `place` and `value` are parallel arrays, sorted by row and then by place. A row is a
    position in `keys` and in `better`.
    """

    keys: list[SeriesKey]
    better: list[str | None]
    row: Integers
    place: Integers
    value: Floats
    flipped: list[SeriesKey]

    @cached_property
    def bounds(self) -> Integers:
        """Where each series' values start, and where those of the last end."""
        return np.searchsorted(self.row, np.arange(len(self.keys) + 1))

    def matrix(self, chosen: Flags | None = None, last: int | None = None) -> Floats:
        """The `last` of each series' `chosen` values, padded on the left with NaN."""
        return self._padded(self.value, chosen, last)

    def places(self, chosen: Flags | None = None, last: int | None = None) -> Floats:
        """The place of each cell of `matrix`, given the same arguments."""
        return self._padded(self.place.astype(np.float64), chosen, last)

    def _padded(self, values: Floats, chosen: Flags | None, last: int | None) -> Floats:
        bounds = self.bounds
        if chosen is not None:
            positions = np.flatnonzero(chosen)
            values, bounds = values.take(positions), np.searchsorted(positions, bounds)
        lengths = np.diff(bounds)
        if last is not None and lengths.max(initial=0) > last:
            values = values[np.repeat(bounds[1:], lengths) - np.arange(len(values)) <= last]
            lengths = np.minimum(lengths, last)
        return padded_rows(values, lengths)


def series_in_parts(
    session: Session, places: Mapping[str, int], policy: Policy, wanted: Callable[[SeriesKey], bool]
) -> Iterator[tuple[SeriesData, Integers]]:
    """Load parts that fit in memory, each with its wanted rows. No wanted series is split."""
    parts: Iterable[tuple[list[str] | None, Callable[[SeriesKey], bool]]] = [(None, wanted)]
    if session.run(internal("result_count"), runs=places).fetchall()[0][0] > _VALUES_AT_ONCE:
        parts = _parts(
            session.run(internal("series_sizes"), runs=places).fetchall(), policy, wanted
        )
    for names, is_own in parts:
        data = load_series(session, places, policy, names)
        yield data, np.flatnonzero(list(map(is_own, data.keys)))


def _parts(
    sizes: Iterable[tuple[Any, ...]], policy: Policy, wanted: Callable[[SeriesKey], bool]
) -> Iterator[tuple[list[str], Callable[[SeriesKey], bool]]]:
    """For each part, the stored names to read, and a test of whether a series belongs to it."""
    stored: dict[SeriesKey, list[tuple[str, int]]] = defaultdict(list)
    for *fields, size in sizes:
        key = SeriesKey(*fields)
        stored[policy.renamed(key)].append((key.benchmark, size))
    parts: dict[int, set[SeriesKey]] = defaultdict(set)
    total = 0
    for key in sorted(filter(wanted, stored), key=lambda key: (key.benchmark, key.order())):
        parts[total // _VALUES_AT_ONCE].add(key)
        total += sum(size for _, size in stored[key])
    for keys in parts.values():
        yield sorted({name for key in keys for name, _ in stored[key]}), keys.__contains__


def load_series(
    session: Session,
    places: Mapping[str, int],
    policy: Policy,
    names: list[str] | None = None,
    *,
    head_from: int = 0,
) -> SeriesData:
    """Load the runs in `places`. `names` is a sorted list of the only benchmarks to read."""
    run_ids = sorted(places, key=places.__getitem__)
    return series_at(read_measurements(session, run_ids, policy, names), places, head_from)


def series_at(found: Measurements, places: Mapping[str, int], head_from: int = 0) -> SeriesData:
    """The series of those runs that `places` gives a place.

    `better` is the newest direction that a run states. For a check, give the first place of the
    head as `head_from`: the direction before that is then kept, and `flipped` lists the conflicts.
    """
    place_of_run = np.array([places.get(run_id, -1) for run_id in found.run_ids], np.int64)
    keys, row, place = found.keys, found.row, place_of_run.take(found.run)
    direction, value = found.direction, found.value
    if (place_of_run < 0).any():
        kept = np.flatnonzero(place >= 0)
        row, place, direction, value = row[kept], place[kept], direction[kept], value[kept]
    firsts = np.searchsorted(row, np.arange(len(keys) + 1))
    if not (present := np.diff(firsts) > 0).all():
        keys, row = list(compress(keys, present)), (np.cumsum(present) - 1)[row]
    firsts = firsts[:-1][present]
    newest = before = np.maximum.reduceat(direction, firsts)
    if (newest != np.minimum.reduceat(direction, firsts)).any():
        kinds = len(found.directions)
        ranks = np.where(direction > 0, place * kinds + direction, 0)
        newest = np.maximum.reduceat(ranks, firsts) % kinds
        before = np.maximum.reduceat(np.where(place < head_from, ranks, 0), firsts) % kinds
    better = [found.directions[n] for n in np.where(before > 0, before, newest).tolist()]
    flipped = [keys[n] for n in np.flatnonzero((before > 0) & (before != newest))]
    return SeriesData(keys, better, *_medians(row, place, value), flipped)


def series_data(table: pa.Table, policy: Policy) -> SeriesData:
    """Convert a table that has each series' direction, and its values and their places as lists."""
    table = table.combine_chunks()
    found = keys_of(table, policy)
    keys, positions = sorted_keys(found)
    stated = {key: own for key, own in zip(found, table["better"].to_pylist(), strict=True) if own}
    lists = table["places"].combine_chunks()
    rows = np.repeat(positions, lists.value_lengths().to_numpy())
    numbers = table["numbers"].combine_chunks().flatten().to_numpy()
    medians = _medians(rows, lists.flatten().to_numpy(), numbers)
    return SeriesData(keys, list(map(stated.get, keys)), *medians, [])


def _medians(row: Integers, place: Integers, value: Floats) -> tuple[Integers, Integers, Floats]:
    span = int(place.max(initial=0)) + 1
    cells = row * span + place
    if (cells[1:] > cells[:-1]).all():
        return row, place, value
    cells, value = grouped_median(cells, value)
    return cells // span, cells % span, value


def load_samples(
    session: Session, runs: Iterable[RunRow], policy: Policy, keys: Sequence[SeriesKey]
) -> Floats:
    """The samples of these series in these runs, thinned evenly if there are many."""
    table = session.run(internal("series_samples"), runs=numbered(runs)).to_arrow_table()
    return sample_rows(table, policy, keys)


def sample_rows(table: pa.Table, policy: Policy, keys: Sequence[SeriesKey]) -> Floats:
    """A row for each key, from a table with a list of `samples` for each series."""
    lists = dict(zip(keys_of(table, policy), table["samples"], strict=True))
    rows = [sorted_samples(lists[key]) if key in lists else np.empty(0) for key in keys]
    return padded_rows(
        np.concatenate([np.empty(0), *rows]), np.array(list(map(len, rows)), np.int64)
    )


def sorted_samples(samples: pa.ListScalar) -> Floats:
    """A list's numbers in order, thinned evenly if there are many."""
    return thinned(np.sort(samples.values.drop_null().to_numpy()), _MOST_SAMPLES)


def thinned(ordered: Floats, most: int) -> Floats:
    """At most `most` of the sorted values, evenly spaced."""
    if len(ordered) <= most:
        return ordered
    picks = np.linspace(0, len(ordered) - 1, most)
    return ordered[picks.round().astype(np.int64)]


def finite_or_none(values: Floats) -> list[float | None]:
    found = values.astype(object)
    found[~np.isfinite(values)] = None
    return list(found.tolist())


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def keys_of(table: pa.Table, policy: Policy) -> list[SeriesKey]:
    columns = (table[name].to_pylist() for name in SeriesKey._fields)
    return [policy.renamed(SeriesKey(*parts)) for parts in zip(*columns, strict=True)]
