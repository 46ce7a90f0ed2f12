"""The page's data. Every verdict, change and level in it comes from `check` and `changes`."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from benchhouse.warehouse.analysis.check.results import Judgement
from benchhouse.warehouse.analysis.findings import Finding
from benchhouse.warehouse.analysis.overview import Overview, Verdicts
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.series import SeriesKey, SeriesRow
from benchhouse.warehouse.core.units import PREFIXES
from benchhouse.warehouse.core.verdicts import Verdict, outcome_of
from benchhouse.warehouse.models.bound import Bound
from benchhouse.warehouse.report.findings import clipped, headline
from benchhouse.warehouse.report.html.series import PageLimits, SeriesTable, rounded
from benchhouse.warehouse.report.models import impact_line
from benchhouse.warehouse.sql.runs import RunRow

Data = dict[str, Any]
Positions = Mapping[SeriesKey, int]
_LONGEST_REASON = 500


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What the page shows besides series and verdicts.

    `range_link` is an address with `{base}` and `{head}` in it. `scope` has the command's options
    that chose the runs, and `ops` has the rows of the roofline query.
    """

    title: str
    range_link: str | None = None
    scope: Sequence[str] = ()
    ops: Sequence[Data] = ()
    models: Sequence[Bound] = ()
    notes: Sequence[str] = ()


def frame(extras: Extras) -> Data:
    """Return the data that every page has, even when there are no runs."""
    return {
        "title": extras.title,
        "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "range_link": extras.range_link,
        "scope": list(extras.scope),
        "prefixes": PREFIXES,
        "verdicts": list(Verdict),
    }


def contents(found: Overview, table: SeriesTable, extras: Extras, limits: PageLimits) -> Data:
    series, positions, left_out = table.contents(limits)
    rows = _Rows(positions, limits.rows)
    data = {
        **frame(extras),
        "points": [_point(runs[0]) for runs in found.points],
        "others": list(_others(found)),
        "series": series,
        "proposal": found.proposal and _check(found.proposal, rows),
        "main": [_check(verdicts, rows) for verdicts in found.main],
        "ranges": list(_ranges(found, _Rows(positions, limits.rows), left_out)),
        "silent": _stopped(found, table, positions, limits, left_out),
        "ops": [
            {key: rounded(v) if isinstance(v, float) else v for key, v in row.items()}
            for row in extras.ops[: limits.rows]
        ],
        "models": [_model(bound) for bound in extras.models],
    }
    if rows.is_cut:
        left_out.append("long findings list only their first rows")
    if len(extras.ops) > limits.rows:
        left_out.append(f"only {limits.rows:,} operations are drawn")
    return data | {"left_out": [*found.left_out, *left_out], "notes": list(extras.notes)}


def _point(run: RunRow) -> list[Any]:
    return [run.commit_id, short_commit(run.commit_id), f"{run.night_time:%Y-%m-%d %H:%M}"]


def _others(found: Overview) -> Iterator[Data]:
    """Place each presubmit or culprit run at its commit, or else after its base, or by time."""
    places = {runs[0].commit_id: place for place, runs in enumerate(found.points)}
    times = [runs[0].point_time for runs in found.points]
    for run in found.others:
        own = places.get(run.commit_id) if run.commit_id and run.point == run.commit_id else None
        base = places.get(run.base_commit_id or run.commit_id or "")
        after = bisect_right(times, run.point_time) - 1 if base is None else base
        yield {
            "mode": run.run_mode,
            "commit": run.commit_id,
            "short": short_commit(run.commit_id),
            "time": f"{run.time:%Y-%m-%d %H:%M}",
            "place": after + 0.5 if own is None else own,
        }


class _Rows:
    """Lists the series of findings. Each finding may use a quarter of the rows that are left."""

    def __init__(self, positions: Positions, most: int) -> None:
        self._positions, self._left = positions, most
        self.is_cut = False

    @property
    def is_full(self) -> bool:
        return self._left <= 0

    def finding(self, finding: Finding, members: Sequence[tuple[SeriesRow, list[Any]]]) -> Data:
        known = (m for m in members if m[0].key in self._positions)
        listed = list(islice(known, max(self._left // 4, 1)))
        self._left -= len(listed) + 1
        self.is_cut |= len(listed) < len(members)
        return {
            "verdict": finding.verdict,
            "text": clipped(headline(finding, str), _LONGEST_REASON),
            "change": rounded(finding.change),
            "context": finding.context,
            "count": len(members),
            "rows": [[self._positions[row.key], *cells] for row, cells in listed],
        }


def _cells(result: Judgement) -> list[Any]:
    reason = result.reason and clipped(result.reason, _LONGEST_REASON)
    return [rounded(result.base), rounded(result.head), rounded(result.change), reason]


def _check(verdicts: Verdicts, rows: _Rows) -> Data:
    check, findings = verdicts.check, []
    for finding in check.findings:
        results = (check.results[member] for member in finding.members)
        members = [(r, _cells(r)) for r in results if r.key.group in verdicts.groups]
        rows.is_cut |= rows.is_full
        if members and not rows.is_full:
            findings.append(rows.finding(finding, members))
    judged = {(result.suite, result.machine) for result in check.results if result.method}
    head = verdicts.head[0]
    return {
        "commit": head.commit_id,
        "short": short_commit(head.commit_id),
        "base": check.base_commit_id,
        "time": f"{max(run.time for run in verdicts.head):%Y-%m-%d %H:%M}",
        "machines": [
            {
                "suite": suite,
                "machine": machine,
                "counts": counts,
                "outcome": outcome_of(
                    counts, check.failing_verdicts, judged=(suite, machine) in judged
                ),
            }
            for (suite, machine), counts in verdicts.counts()
        ],
        "findings": findings,
        "notes": [*map(impact_line, check.models), *check.notes],
    }


def _ranges(found: Overview, rows: _Rows, left_out: list[str]) -> Iterator[Data]:
    if not (changes := found.changes):
        return
    total = len(changes.ranges)
    for number, span in enumerate(changes.ranges):
        if rows.is_full:
            left_out.append(f"only the newest {number:,} of {total:,} ranges are listed")
            return
        findings = []
        for finding in span.findings:
            steps = (changes.changes[member] for member in finding.members)
            members = [(s, [*map(rounded, (s.before, s.after, s.change)), None]) for s in steps]
            findings.append(rows.finding(finding, members))
        yield {
            "base": span.previous_commit_id,
            "head": span.commit_id,
            "text": f"{short_commit(span.previous_commit_id)}..{short_commit(span.commit_id)}",
            "time": f"{span.time:%Y-%m-%d}",
            "findings": findings,
        }


def _stopped(
    found: Overview,
    table: SeriesTable,
    positions: Positions,
    limits: PageLimits,
    left_out: list[str],
) -> Data:
    """List machines that stopped reporting, and series that stopped before their machine."""
    stopped = [
        [positions[key], last]
        for key, last in found.last_points().items()
        if key in positions
        and not table.has_failed(key)
        and last < table.axes[key.suite, key.machine][-1]
    ]
    stopped.sort(key=lambda pair: -pair[1])
    if len(stopped) > limits.rows:
        left_out.append(f"only {limits.rows:,} of {len(stopped):,} stopped series are listed")
    return {
        "machines": [[*group, last] for group, last in found.silent_groups().items()],
        "series": stopped[: limits.rows],
    }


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
