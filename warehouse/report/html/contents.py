"""The page's data. Every verdict, incident and level in it comes from the commands' own code."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import attrgetter, itemgetter
from typing import Any

from benchhouse.warehouse.analysis.compare.differences import SIGNIFICANCE
from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.analysis.overview import Overview
from benchhouse.warehouse.analysis.overview.curves import Curve
from benchhouse.warehouse.analysis.overview.machines import Cell, MachinePair
from benchhouse.warehouse.analysis.overview.points import Points
from benchhouse.warehouse.analysis.overview.suite_index import IndexLine
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.core.units import PREFIXES
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.core.words import duration
from benchhouse.warehouse.models.bound import Bound
from benchhouse.warehouse.report.html.findings import Findings, revision_name
from benchhouse.warehouse.report.html.packing import PageLimits, packed, rounded
from benchhouse.warehouse.report.html.series import (
    LONGEST_REASON,
    Data,
    Positions,
    SeriesTable,
    short_names,
)
from benchhouse.warehouse.report.markup import clipped
from benchhouse.warehouse.stats.difference import FEWEST_FOR_A_RANK_TEST

_INDEX_FIELDS = ("suite", "machine", "metric", "unit", "better", "build_mode", "variant")
_OF_AN_OP = ("suite", "benchmark", "variant", "build_mode", "timing_method")
_CURVE_WIDTH = 70
# A smaller p would not fit in a packed number.
_SMALLEST_P = 1e-30


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What the page shows besides series and verdicts.

    `range_link` is an address with `{base}` and `{head}` in it. `has_commit` says that a commit
    was asked for, and `scope` has the options that chose the runs.
    `ops` has the rows of the query `roofline`.
    """

    title: str
    range_link: str | None = None
    has_commit: bool = False
    scope: Mapping[str, str] = field(default_factory=dict)
    retired: Sequence[str] = ()
    ops: Sequence[Data] = ()
    index: Sequence[IndexLine] = ()
    models: Sequence[Bound] = ()
    notes: Sequence[str] = ()


def frame(extras: Extras) -> Data:
    """Return the data that every page has, even when there are no runs."""
    return {
        "title": extras.title,
        "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "range_link": extras.range_link,
        "scope": extras.scope,
        "has_commit": extras.has_commit,
        "prefixes": PREFIXES,
        "verdicts": list(Verdict),
        "significance": SIGNIFICANCE,
        "fewest_to_rank": FEWEST_FOR_A_RANK_TEST,
    }


def contents(found: Overview, table: SeriesTable, extras: Extras, limits: PageLimits) -> Data:
    series, positions, left_out = table.contents(limits)
    checks, listed = (Findings(positions, table.names["label"], limits.rows) for _ in range(2))
    incidents = found.incidents
    data = {
        **frame(extras),
        "points": list(_points(found.points)),
        "series": series,
        "proposal": found.proposal and checks.check(found.proposal),
        "main": list(map(checks.check, found.main)),
        "incidents": list(listed.incidents(incidents.incidents if incidents else ())),
        "too_short": incidents.too_short if incidents else None,
        "incident_notes": incidents.notes if incidents else (),
        "silent": [
            [own.suite, own.machine, own.usual_s and duration(own.usual_s)]
            for own in found.silences
        ],
        "is_all_silent": found.is_all_silent,
        "retired": extras.retired,
        "index": list(_index(extras.index, found.points, limits)),
        "machine_pairs": [
            _machine_pair(pair, positions)
            for pair in _while_they_fit(found.machine_pairs, 2 * limits.short_rows)
        ],
        "curves": _curves(curves := _while_they_fit(found.curves, limits.short_rows), positions),
        "ops": list(_ops(extras.ops[: limits.rows], table.keys, positions)),
        "models": list(map(_model, extras.models)),
    }
    if checks.is_cut or listed.is_cut:
        left_out.append("long lists of findings and incidents have only their first rows")
    if len(curves) < len(found.curves):
        left_out.append(f"only {len(curves):,} of {len(found.curves):,} scaling curves are drawn")
    if len(extras.ops) > limits.rows:
        left_out.append(f"only the {limits.rows:,} slowest operations are drawn")
    return data | {"left_out": [*found.points.left_out, *left_out], "notes": list(extras.notes)}


def _while_they_fit(items: Sequence[Any], most: int) -> list[Any]:
    """The first of some tuples, each of which has its rows last."""
    kept = []
    for item in items:
        if (most := most - len(item[-1])) >= 0:
            kept.append(item)
    return kept


def _points(points: Points) -> Iterator[Data]:
    """`x` places a run beside the main branch: at its commit, or after its base, or by time."""
    main = points.firsts[: points.main_count]
    places = {run.commit_id: place for place, run in enumerate(main) if run.commit_id}
    times = [run.point_time for run in main]
    for place, run in enumerate(points.firsts):
        is_main = points.is_main(place)
        point: Data = {
            "commit": run.commit_id,
            "short": revision_name(run),
            "time": f"{run.night_time if is_main else run.time:%Y-%m-%d %H:%M}",
        }
        if (side := points.side(place)) != run.commit_id:
            point["side"] = side
        if not is_main:
            baseline = [points.place_of_run[own.run_id] for own in points.baselines.get(place, ())]
            base = max(baseline, default=None)
            after = bisect_right(times, run.point_time) - 1 if base is None else base
            x = places.get(run.revision, after + 0.5)
            point |= {"mode": run.run_mode, "revision": run.revision, "base": base, "x": x}
        yield point


def _index(lines: Sequence[IndexLine], points: Points, limits: PageLimits) -> Iterator[Data]:
    for line in lines:
        places = [points.place_of_run[run.run_id] for run in line.runs]
        kept = sorted(range(len(places)), key=places.__getitem__)[-limits.commits :]
        if len(kept) > 1 and line.index.matched[kept].any():
            fields = line.key._asdict() | {"better": line.better}
            yield {name: fields[name] for name in _INDEX_FIELDS} | {
                "benchmarks": int(line.index.members[kept[-1]]),
                "points": [places[n] for n in kept],
                "values": packed(line.index.level[kept]),
            }


def _machine_pair(pair: MachinePair, positions: Positions) -> Data:
    def side(cells: Sequence[Cell]) -> Data:
        series = [cell.key and positions.of(cell.key) for cell in cells]
        return {
            "series": packed(series),
            "values": packed([cell.value for cell in cells]),
            "points": packed([cell.place for cell in cells]),
            "troubles": {
                n: _trouble(c) for n, c in enumerate(cells) if c.failure or c.skip is not None
            },
        }

    return {
        "machines": pair.machines,
        "notes": pair.notes,
        "sides": [side([row[0] for row in pair.rows]), side([row[1] for row in pair.rows])],
        "p": packed([None if p is None else max(p, _SMALLEST_P) for _, _, p in pair.rows]),
    }


def _trouble(cell: Cell) -> Data:
    status = "failed" if cell.failure else "skipped"
    return {"status": status, "reason": clipped(cell.failure or cell.skip or "", LONGEST_REASON)}


def _curves(curves: Sequence[Curve], positions: Positions) -> list[Data]:
    names = short_names(frozenset(curve.name for curve in curves), _CURVE_WIDTH)
    found = []
    for over, name, members in curves:
        placed = [[positions.of(key), x, rounded(value)] for x, key, value in members]
        if known := [member for member in placed if member[0] is not None]:
            found.append({"over": over, "name": names.get(name, name), "members": known})
    return found


def _ops(ops: Sequence[Data], keys: Sequence[SeriesKey], positions: Positions) -> Iterator[Data]:
    times = (key for key in keys if key.metric == "wall_time")
    known = grouped(times, attrgetter(*_OF_AN_OP))
    # A row under a former name is an old time, unless the new name has none yet.
    newest = {itemgetter("machine", *_OF_AN_OP)(op) for op in ops if "was_renamed" not in op}
    for op in ops:
        if "was_renamed" in op and itemgetter("machine", *_OF_AN_OP)(op) in newest:
            continue
        own = known.get(itemgetter(*_OF_AN_OP)(op), [])
        # An operation that ran on the CPU of a GPU host is listed under the CPU's name.
        own = [key for key in own if key.machine == op["machine"]] or own
        row = {name: rounded(v) if isinstance(v, float) else v for name, v in op.items()}
        yield row | {"series": positions.of(own[0]) if len(own) == 1 else None}


def _model(bound: Bound) -> Data:
    return {
        "name": bound.model,
        "machines": [
            {
                "machine": own.machine,
                "sequential": own.sequential_s,
                "critical": own.critical_path_s,
                "layers": [[t.name, t.op, t.algorithm, rounded(t.seconds)] for t in own.costliest],
                "unmatched": [f"{time.name} ({time.op})" for time in own.unmatched_layers],
            }
            for own in bound.machines
        ],
    }
