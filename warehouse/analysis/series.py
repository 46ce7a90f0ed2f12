"""Loading chosen runs as arrays with a row for each series."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyRelation

from benchhouse.warehouse.core.commits import Ancestry
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import Group, SeriesKey
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.sql.session import Session
from benchhouse.warehouse.stats.arrays import Flags, Floats, Integers, grouped_median, padded_rows

_MOST_SAMPLES = 201
_VALUES_AT_ONCE = 6_000_000


class RunRow(NamedTuple):
    run_id: str
    suite: str | None
    machine: str | None
    run_mode: str
    commit_id: str | None
    base_commit_id: str | None
    point: str
    point_time: datetime
    time: datetime
    suite_on_any_machine: str | None
    start_time: datetime | None

    @property
    def dated(self) -> datetime:
        """For a run with no time, its commit's says more than when it was ingested."""
        return self.start_time or self.point_time

    @property
    def group(self) -> Group:
        return self.suite, self.machine


def runs_in_order(session: Session, ancestry: Ancestry) -> list[RunRow]:
    """Oldest first. The local repository may date commits that the warehouse cannot."""
    rows = (RunRow(*row) for row in session.rows("runs_in_order"))
    dated = (r._replace(point_time=ancestry.time_of(r.commit_id) or r.point_time) for r in rows)
    return sorted(dated, key=lambda run: (run.point_time, run.point))


def by_group(runs: Iterable[RunRow]) -> dict[Group, list[RunRow]]:
    groups: dict[Group, list[RunRow]] = defaultdict(list)
    for run in runs:
        groups[run.group].append(run)
    return dict(groups)


def by_point(runs: Iterable[RunRow]) -> dict[str, list[RunRow]]:
    points: dict[str, list[RunRow]] = defaultdict(list)
    for run in runs:
        points[run.point].append(run)
    return dict(points)


def to_judge(runs: Sequence[RunRow]) -> list[RunRow]:
    """Of one commit's runs. A bisection may have built or run the commit in another way."""
    return [run for run in runs if run.run_mode != RunMode.CULPRIT] or list(runs)


def newest_points(runs: Sequence[RunRow], count: int) -> list[RunRow]:
    kept = set(list(dict.fromkeys(run.point for run in runs))[-count:])
    return [run for run in runs if run.point in kept]


def numbered(runs: Iterable[RunRow]) -> dict[str, int]:
    return {run.run_id: place for place, run in enumerate(runs)}


def over_runs(
    session: Session, query: str, places: Mapping[str, int], **parameters: Any
) -> DuckDBPyRelation:
    """Run an internal query with these runs, each with a number, as the table `_chosen`."""
    columns = [pa.array(places, pa.string()), pa.array(places.values(), pa.int64())]
    session.connection.register("_chosen", pa.table(columns, ["run_id", "place"]))
    return session.over_runs(query, places, **parameters)


@dataclass(frozen=True)
class SeriesData:
    """One value for each series and place, in that order: the median of what was there."""

    keys: list[SeriesKey]
    better: list[str | None]
    row: Integers
    place: Integers
    value: Floats

    def matrix(self, chosen: Flags | None = None, last: int | None = None) -> Floats:
        return self._padded(self.value, chosen, last)

    def places(self, chosen: Flags | None = None, last: int | None = None) -> Floats:
        """Where each cell of the same `matrix` came from."""
        return self._padded(self.place.astype(np.float64), chosen, last)

    def _padded(self, values: Floats, chosen: Flags | None, last: int | None) -> Floats:
        rows, values = (self.row, values) if chosen is None else (self.row[chosen], values[chosen])
        lengths = np.bincount(rows, minlength=len(self.keys))
        if last is not None:
            values = values[np.cumsum(lengths)[rows] - np.arange(len(rows)) <= last]
            lengths = np.minimum(lengths, last)
        return padded_rows(values, lengths)


def series_in_parts(
    session: Session, places: Mapping[str, int], policy: Policy, wanted: Callable[[SeriesKey], bool]
) -> Iterator[tuple[SeriesData, Integers]]:
    """Parts that fit in memory, each with its wanted rows. Every such series is whole in one."""
    parts: Iterable[tuple[list[str] | None, Callable[[SeriesKey], bool]]] = [(None, wanted)]
    if over_runs(session, "result_count", places).fetchall()[0][0] > _VALUES_AT_ONCE:
        parts = _parts(over_runs(session, "series_sizes", places).fetchall(), policy, wanted)
    for names, is_own in parts:
        data = load_series(session, places, policy, names)
        yield data, np.flatnonzero(list(map(is_own, data.keys)))


def _parts(
    sizes: Iterable[tuple[Any, ...]], policy: Policy, wanted: Callable[[SeriesKey], bool]
) -> Iterator[tuple[list[str], Callable[[SeriesKey], bool]]]:
    """The benchmarks' stored names, and a test for the part's own series after renaming."""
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
    session: Session, places: Mapping[str, int], policy: Policy, names: list[str] | None = None
) -> SeriesData:
    """`names`, if given, are the only benchmarks to read, in order."""
    chosen = {"names": names, "first": names and names[0], "last": names and names[-1]}
    table = over_runs(session, "series_values", places, **chosen).to_arrow_table().combine_chunks()
    found = _keys(table, policy)
    keys = sorted(set(found), key=SeriesKey.order)
    positions = {key: row for row, key in enumerate(keys)}
    stated = {k: b for k, b in zip(found, table["better"].to_pylist(), strict=True) if b}
    lists = table["places"].combine_chunks()
    rows = np.repeat(
        np.array([positions[key] for key in found], np.int64), lists.value_lengths().to_numpy()
    )
    span = max(places.values(), default=0) + 1
    cells, values = grouped_median(
        rows * span + lists.flatten().to_numpy(),
        table["numbers"].combine_chunks().flatten().to_numpy(),
    )
    return SeriesData(keys, list(map(stated.get, keys)), cells // span, cells % span, values)


def load_samples(
    session: Session, runs: Iterable[RunRow], policy: Policy, keys: Sequence[SeriesKey]
) -> Floats:
    """The samples of these series in these runs, thinned evenly if there are many."""
    table = over_runs(session, "series_samples", numbered(runs)).to_arrow_table()
    lists = dict(zip(_keys(table, policy), table["numbers"], strict=True))
    rows = []
    for key in keys:
        values = np.sort(lists[key].values.drop_null().to_numpy()) if key in lists else np.empty(0)
        picks = (
            np.linspace(0, len(values) - 1, min(len(values), _MOST_SAMPLES))
            .round()
            .astype(np.int64)
        )
        rows.append(values[picks])
    return padded_rows(
        np.concatenate([np.empty(0), *rows]), np.array(list(map(len, rows)), np.int64)
    )


def _keys(table: pa.Table, policy: Policy) -> list[SeriesKey]:
    columns = (table[name].to_pylist() for name in SeriesKey._fields)
    return [policy.renamed(SeriesKey(*parts)) for parts in zip(*columns, strict=True)]
