"""What the HTML report shows: the latest checks, the steps, and what has stopped reporting."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from benchhouse.warehouse.analysis.changes import Changes, find_changes
from benchhouse.warehouse.analysis.check.gate import Gate
from benchhouse.warehouse.analysis.check.results import Check
from benchhouse.warehouse.analysis.history import (
    History,
    by_group,
    by_point,
    newest_points,
    numbered_by_point,
    to_judge,
)
from benchhouse.warehouse.analysis.series import SeriesData, load_series
from benchhouse.warehouse.core.errors import NotFoundError
from benchhouse.warehouse.core.series import Group, Pattern, SeriesKey
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.sql.runs import RunRow

# Suites can end at hundreds of different commits. At all but this many of the newest, only the
# suites that end there are checked.
_WHOLE_CHECKS = 12
_MOST_PROPOSALS = 20


@dataclass(frozen=True)
class Verdicts:
    """A check, and the suites and machines for which it is the latest."""

    check: Check
    groups: frozenset[Group]
    head: Sequence[RunRow]

    def counts(self) -> Iterator[tuple[Group, dict[Verdict, int]]]:
        counts: dict[Group, Counter[Verdict]] = defaultdict(Counter)
        for result in self.check.results:
            if result.key.group in self.groups:
                counts[result.key.group][result.verdict] += 1
        for group, own in counts.items():
            yield group, {verdict: own[verdict] for verdict in Verdict if own[verdict]}


@dataclass(frozen=True)
class Overview:
    """`points` has the main branch's runs by commit, oldest first. `history` has their values.

    `others` has one run for each commit in each other mode, and `aside` has their values.
    """

    points: Sequence[Sequence[RunRow]]
    history: SeriesData
    others: Sequence[RunRow]
    aside: SeriesData
    main: Sequence[Verdicts]
    proposal: Verdicts | None
    changes: Changes | None
    left_out: Sequence[str]

    def last_points(self) -> dict[SeriesKey, int]:
        ends = np.flatnonzero(np.diff(self.history.row, append=-1))
        pairs = zip(self.history.row[ends].tolist(), self.history.place[ends].tolist(), strict=True)
        return {self.history.keys[row]: place for row, place in pairs}

    def axes(self) -> dict[Group, list[int]]:
        """The points at which each suite ran on each machine."""
        axes: dict[Group, list[int]] = defaultdict(list)
        for place, runs in enumerate(self.points):
            for group in by_group(runs):
                axes[group].append(place)
        return axes

    def silent_groups(self) -> dict[Group, int]:
        """The machines that lack their suite's newest commit, each with its own last point."""
        named = [(n, run) for n, runs in enumerate(self.points) for run in runs if run.commit_id]
        newest = {run.suite_on_any_machine: run.commit_id for _, run in named}
        last = {run.group: (place, run) for place, run in named}.values()
        return {r.group: n for n, r in last if r.commit_id != newest[r.suite_on_any_machine]}


def overview(history: History, commit: str | None) -> Overview:
    """`commit` is judged beside the main branch. Without it, the newest proposed change is."""
    session, policy, main = history.session, history.policy, history.main
    points = by_point(main)
    places = numbered_by_point(points.values())
    drawn, left_out = _others(history.runs, commit)
    others = {(run.run_mode, run.point): run for run in drawn}
    numbers = {key: number for number, key in enumerate(others)}
    latest: dict[str, set[Group]] = defaultdict(set)
    for group, runs in by_group(main).items():
        latest[runs[-1].revision].add(group)
    judged = [
        name for name in dict.fromkeys(run.revision for run in reversed(main)) if name in latest
    ]
    proposed = [
        run
        for run in history.runs
        if (run.commit_id == commit if commit else run.run_mode == RunMode.PRESUBMIT)
    ]
    if commit and not proposed:
        raise NotFoundError(f"{commit} has no run of that suite and machine")
    newest = max(proposed, key=lambda run: run.time, default=None)
    changes = None
    with suppress(NotFoundError):
        changes = find_changes(history, Pattern(), None)
    return Overview(
        points=list(points.values()),
        history=load_series(session, places, policy),
        others=list(others.values()),
        aside=load_series(session, {r.run_id: numbers[r.run_mode, r.point] for r in drawn}, policy),
        main=[_verdicts(history, p, latest[p], n < _WHOLE_CHECKS) for n, p in enumerate(judged)],
        proposal=newest and _verdicts(history, newest.revision, set(), True),
        changes=changes,
        left_out=left_out,
    )


def _others(runs: Sequence[RunRow], commit: str | None) -> tuple[list[RunRow], list[str]]:
    proposals = sorted((r for r in runs if r.run_mode == RunMode.PRESUBMIT), key=lambda r: r.time)
    kept = {run.run_id for run in newest_points(proposals, _MOST_PROPOSALS)}
    chosen = [
        run
        for run in runs
        if run.run_mode == RunMode.CULPRIT
        or run.run_id in kept
        or (run.run_mode == RunMode.PRESUBMIT and commit and run.commit_id == commit)
    ]
    note = f"presubmit runs are drawn for the newest {_MOST_PROPOSALS} changes"
    return chosen, [note] if len(kept) < len(proposals) else []


def _verdicts(history: History, revision: str, groups: set[Group], whole: bool) -> Verdicts:
    own = to_judge([run for run in history.runs if run.revision == revision])
    head = [run for run in own if whole or run.group in groups]
    return Verdicts(Gate(history).check(head, None), frozenset(groups or by_group(head)), head)
