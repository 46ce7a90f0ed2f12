"""The page's checks and incidents, in the words that `check` and `incidents` print."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from benchhouse.warehouse.analysis.check.results import Judgement
from benchhouse.warehouse.analysis.history import by_group
from benchhouse.warehouse.analysis.incidents.results import Incident, IncidentSeries, State
from benchhouse.warehouse.analysis.overview.verdicts import Verdicts
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.series import SeriesRow
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.core.verdicts import outcome_of
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.check import summary, why
from benchhouse.warehouse.report.findings import headline
from benchhouse.warehouse.report.html.packing import rounded
from benchhouse.warehouse.report.html.series import LONGEST_REASON, Data, Positions
from benchhouse.warehouse.report.impact import impact_line
from benchhouse.warehouse.report.incident import headline_parts, state_lines
from benchhouse.warehouse.report.incidents import category_of
from benchhouse.warehouse.report.markup import clipped
from benchhouse.warehouse.sql.runs import RunRow

_MOST_COMMITS = 50
_SHOWN_OF_EDITS = 9


class Findings:
    """Lists findings with their series. Each may use a quarter of the rows that are left."""

    def __init__(self, positions: Positions, names: Mapping[str, str], most: int) -> None:
        self._positions, self._names, self._left = positions, names, most
        self.is_cut = False

    def check(self, verdicts: Verdicts) -> Data:
        check, head, findings = verdicts.check, verdicts.head[-1], []
        for finding in check.findings:
            results = (check.results[member] for member in finding.members)
            members = [result for result in results if result.key.group in verdicts.groups]
            if members and self._has_room():
                text = clipped(headline(finding, self._short), LONGEST_REASON)
                findings.append(
                    {"verdict": finding.verdict, "text": text, "context": finding.context}
                    | {"change": rounded(finding.change), "count": len(members)}
                    | {"rows": self._rows((result, _judged(result)) for result in members)}
                )
        judged = {(result.suite, result.machine) for result in check.results if result.method}
        runs, unpaired = by_group(verdicts.head), verdicts.unpaired
        return {
            "commit": head.commit_id,
            "revision": head.revision,
            "short": revision_name(head),
            "has_other_edits": verdicts.has_other_edits,
            "is_on_main": any(run.run_mode == RunMode.CBUILD for run in verdicts.head),
            "base": check.base_commit_id,
            "outcome": check.outcome,
            "summary": summary(check),
            "unpaired": unpaired and f"{unpaired.outcome}: {summary(unpaired)}",
            "machines": [
                {
                    "suite": group[0],
                    "machine": group[1],
                    "counts": counts,
                    "outcome": outcome_of(counts, check.failing_verdicts, judged=group in judged),
                    "time": f"{max(run.time for run in runs[group]):%Y-%m-%d %H:%M}",
                }
                for group, counts in verdicts.counts()
            ],
            "findings": findings,
            "notes": [*map(impact_line, check.models), *check.notes],
        }

    def incidents(self, incidents: Sequence[Incident]) -> Iterator[Data]:
        """An incident that needs attention is always listed, if only with one series."""
        for incident in incidents:
            if incident.needs_attention or self._has_room():
                yield self._incident(incident)

    def _incident(self, incident: Incident) -> Data:
        still_open = (r for r in incident.series if r.state is State.OPEN and r.still_measured)
        return {
            **headline_parts(incident, Format.TABLE, self._short)._asdict(),
            "id": incident.id,
            "verdict": incident.verdict,
            "category": category_of(incident),
            "needs_attention": incident.needs_attention,
            "open_on": list({row.key.group: None for row in still_open}),
            "lines": [
                *state_lines(incident, Format.TABLE),
                *incident.context,
                *map(impact_line, incident.models),
            ],
            "first": incident.places[0],
            "last": incident.places[-1],
            "commit_count": len(incident.commits),
            "commits": [
                [short_commit(own.commit_id), own.subject, own.author, own.link]
                for own in incident.commits[:_MOST_COMMITS]
            ],
            "bisect": incident.bisect,
            "count": len(incident.series),
            "rows": self._rows((row, _moved(row)) for row in incident.series),
        }

    def _short(self, name: str) -> str:
        return self._names.get(name, name)

    def _has_room(self) -> bool:
        self.is_cut |= self._left <= 0
        return self._left > 0

    def _rows(self, members: Iterable[tuple[SeriesRow, list[Any]]]) -> list[list[Any]]:
        placed = ((self._positions.of(row.key), cells) for row, cells in members)
        known = ([position, *cells] for position, cells in placed if position is not None)
        listed = list(islice(known, max(self._left // 4, 1)))
        self._left -= len(listed) + 1
        self.is_cut |= next(known, None) is not None
        return listed


def revision_name(run: RunRow) -> str:
    """The short form of a run's commit, and of any edits on top of it."""
    edits = run.revision.removeprefix(run.commit_id or "") if run.has_edits else ""
    return short_commit(run.commit_id) + edits[:_SHOWN_OF_EDITS]


def _judged(result: Judgement) -> list[Any]:
    reason = clipped(why(result), LONGEST_REASON)
    return [*map(rounded, (result.base, result.head, result.change)), reason]


def _moved(row: IncidentSeries) -> list[Any]:
    state = row.state if row.still_measured else "no longer measured"
    reason = row.reason and clipped(row.reason, LONGEST_REASON)
    return [*map(rounded, (row.before, row.after, row.change)), reason, state]
