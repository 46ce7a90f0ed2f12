"""The scaling curves of the report: benchmarks that differ only in one numeric parameter."""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.analysis.overview.points import Points
from benchhouse.warehouse.analysis.overview.values import Values
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.sql.files import internal
from benchhouse.warehouse.sql.session import Session

_MOST_PARAMETERS = 6


class Curve(NamedTuple):
    """`over` is None for the last number in the names. A member is its x, its key and its value."""

    over: str | None
    name: str
    members: list[tuple[float, SeriesKey, float]]


def find_curves(session: Session, points: Points, values: Values) -> list[Curve]:
    """The curves of the query `scaling`, over the parameters that most benchmarks have."""
    has_main = any(points.runs[: points.main_count])
    newest = {}
    for key, track in values.tracks.items():
        if count := len(values.on_main(key) if has_main else track.places):
            newest[key] = int(track.places[count - 1]), float(track.values[count - 1])
    lasts = {(key.setup, place) for key, (place, _) in newest.items()}
    runs = {r.run_id: n for setup, n in lasts for r in points.runs[n] if r.setup == setup}
    of_benchmark = grouped(newest, SeriesKey.of_whole_benchmark)
    named = session.run(internal("numeric_parameters"), runs=runs).fetchall()

    @cache
    def measured_with(fields: tuple[Any, ...]) -> list[tuple[SeriesKey, float]]:
        """The query gives one series of a benchmark. This adds the others that are as new."""
        lead = session.policy.renamed(SeriesKey(*fields))
        keys = of_benchmark[lead.of_whole_benchmark()] if lead in newest else ()
        return [(key, newest[key][1]) for key in keys if newest[key][0] == newest[lead][0]]

    found: dict[frozenset[SeriesKey], Curve] = {}
    for over in [*(name for (name,) in named[:_MOST_PARAMETERS]), None]:
        curves = defaultdict(list)
        table = session.run(internal("sweep_points"), {"over": over}, runs=runs).to_arrow_table()
        *fields, names, xs = table.to_pydict().values()
        for series, name, x in zip(zip(*fields, strict=True), names, xs, strict=True):
            for key, value in measured_with(series):
                curves[name, key.suite, key[2:]].append((x, key, value))
        for (name, *_), members in curves.items():
            if len({x for x, _, _ in members}) > 1:
                found.setdefault(
                    frozenset(key for _, key, _ in members), Curve(over, name, members)
                )
    # A full page keeps the first.
    return sorted(found.values(), key=lambda curve: curve.members[0][1].metric != "wall_time")
