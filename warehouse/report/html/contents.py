"""The page's data. Every verdict, change and level in it comes from `check` and `changes`."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from benchhouse.warehouse.analysis.findings import Finding
from benchhouse.warehouse.analysis.overview import Overview, Verdicts
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.series import SeriesKey, SeriesRow
from benchhouse.warehouse.core.units import PREFIXES
from benchhouse.warehouse.core.verdicts import Verdict, outcome_of
from benchhouse.warehouse.models.bound import Bound
from benchhouse.warehouse.report.findings import clipped, headline
from benchhouse.warehouse.report.html.series import Limits, SeriesTable, brief
from benchhouse.warehouse.report.models import impact_line
from benchhouse.warehouse.sql.runs import RunRow

Data = dict[str, Any]
Positions = Mapping[SeriesKey, int]
_LONGEST_REASON = 500


@dataclass(frozen=True, kw_only=True)
class Extras:
    """`range_link` has `{base}` and `{head}` in it. `ops` are the rows of the roofline query."""

    title: str
    range_link: str | None = None
    scope: Sequence[str] = ()
    ops: Sequence[Data] = ()
    models: Sequence[Bound] = ()
    notes: Sequence[str] = ()


def frame(extras: Extras) -> Data:
    """All that a page needs when there are no runs."""
    return {
        "title": extras.title,
        "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "range_link": extras.range_link,
        "scope": list(extras.scope),
        "prefixes": PREFIXES,
        "verdicts": list(Verdict),
    }


def contents(found: Overview, table: SeriesTable, extras: Extras, limits: Limits) -> Data:
    series, positions, cuts = table.contents(limits)
    rows = _Rows(positions, limits.rows)
    data = {
        **frame(extras),
        "points": [_point(runs[0]) for runs in found.points],
        "others": list(_others(found)),
        "series": series,
        "proposal": found.proposal and _check(found.proposal, rows),
        "main": [_check(verdicts, rows) for verdicts in found.main],
        "ranges": list(_ranges(found, _Rows(positions, limits.rows), cuts)),
        "silent": _silent(found, table, positions, limits, cuts),
        "ops": [_op(row) for row in extras.ops[: limits.rows]],
        "models": [_model(bound) for bound in extras.models],
    }
    cuts += ["long findings list only their first rows"] * rows.is_cut
    cuts += [f"only {limits.rows:,} operations are drawn"] * (len(extras.ops) > limits.rows)
    return data | {"left_out": [*found.left_out, *cuts], "notes": list(extras.notes)}


def _point(run: RunRow) -> list[Any]:
    return [run.commit_id, short_commit(run.commit_id), f"{run.point_time:%Y-%m-%d %H:%M}"]


def _others(found: Overview) -> Iterator[Data]:
    """Each is placed at its own commit, else just after its base, else by its time."""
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
    """Lists findings' members until a page's share of rows is used up."""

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
            "change": brief(finding.change),
            "context": finding.context,
            "count": len(members),
            "rows": [[self._positions[row.key], *cells] for row, cells in listed],
        }


def _check(verdicts: Verdicts, rows: _Rows) -> Data:
    check, findings = verdicts.check, []
    for finding in check.findings:
        results = (check.results[member] for member in finding.members)
        members = [
            (
                r,
                [
                    *map(brief, (r.base, r.head, r.change)),
                    r.reason and clipped(r.reason, _LONGEST_REASON),
                ],
            )
            for r in results
            if (r.suite, r.machine) in verdicts.groups
        ]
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


def _ranges(found: Overview, rows: _Rows, cuts: list[str]) -> Iterator[Data]:
    if not (changes := found.changes):
        return
    for number, span in enumerate(changes.ranges):
        if rows.is_full:
            cuts.append(f"only the newest {number:,} of {len(changes.ranges):,} ranges are listed")
            return
        findings = []
        for finding in span.findings:
            steps = (changes.changes[member] for member in finding.members)
            members = [(s, [*map(brief, (s.before, s.after, s.change)), None]) for s in steps]
            findings.append(rows.finding(finding, members))
        yield {
            "base": span.previous_commit_id,
            "head": span.commit_id,
            "text": f"{short_commit(span.previous_commit_id)}..{short_commit(span.commit_id)}",
            "time": f"{span.time:%Y-%m-%d}",
            "findings": findings,
        }


def _silent(
    found: Overview, table: SeriesTable, positions: Positions, limits: Limits, cuts: list[str]
) -> Data:
    """Machines that stopped, and the series that stopped on machines which go on."""
    stopped = [
        [positions[key], last]
        for key, last in found.last_points().items()
        if key in positions
        and not table.has_failed(key)
        and last < table.axes[key.suite, key.machine][-1]
    ]
    stopped.sort(key=lambda pair: -pair[1])
    if len(stopped) > limits.rows:
        cuts.append(f"only {limits.rows:,} of {len(stopped):,} stopped series are listed")
    return {
        "machines": [[*group, last] for group, last in found.silent_groups().items()],
        "series": stopped[: limits.rows],
    }


def _op(row: Data) -> Data:
    return {key: brief(value) if isinstance(value, float) else value for key, value in row.items()}


def _model(bound: Bound) -> Data:
    return {
        "name": bound.model,
        "machines": [
            {
                "machine": own.machine,
                "sequential": own.sequential_s,
                "critical": own.critical_path_s,
                "layers": [[t.name, t.op, t.algorithm, brief(t.seconds)] for t in own.costliest],
                "unmatched": [f"{time.name} ({time.op})" for time in own.unmatched_layers],
            }
            for own in bound.machines
        ],
    }
