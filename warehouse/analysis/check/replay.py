"""Running the gate over stored history, to see how it would have behaved."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from benchhouse.warehouse.analysis.check.gate import Gate
from benchhouse.warehouse.analysis.check.results import Check, Judgement, Method
from benchhouse.warehouse.analysis.failures import troubled_runs
from benchhouse.warehouse.analysis.history import (
    by_group,
    by_point,
    by_setup,
    grouped,
    newest_points,
)
from benchhouse.warehouse.analysis.measurements import read_measurements
from benchhouse.warehouse.analysis.tabular import Tabular
from benchhouse.warehouse.core.errors import NotFoundError
from benchhouse.warehouse.core.series import SeriesRow, key_fields
from benchhouse.warehouse.core.verdicts import Outcome, Verdict
from benchhouse.warehouse.sql.runs import RunRow

# The values of this many commits are read together, with those of their baselines.
_POINTS_AT_ONCE = 30


@dataclass(frozen=True, kw_only=True)
class ReplayedCommit:
    commit_id: str
    outcome: Outcome
    counts: dict[Verdict, int]


@dataclass(frozen=True, kw_only=True)
class Sensitivity(SeriesRow):
    """`detectable` is the change that one run calls `regressed` about half of the time."""

    noise: float | None
    detectable: float | None
    method: Method | None


@dataclass(frozen=True, kw_only=True)
class Replay(Tabular):
    """`red` counts the commits that would have failed, for real regressions or false alarms."""

    judged: int
    red: int
    commits: tuple[ReplayedCommit, ...]
    results: tuple[Sensitivity, ...]


def replay(gate: Gate, last: int, progress: Callable[[int, int], None] | None) -> Replay:
    points = list(by_point(newest_points(gate.history.main, last)).values())
    commits = []
    newest: dict[Hashable, Judgement] = {}
    for done, check in enumerate(_checks(gate, points), 1):
        if check.outcome is not Outcome.NOTHING_TO_JUDGE:
            commits.append(
                ReplayedCommit(
                    commit_id=check.commit_id, outcome=check.outcome, counts=check.counts
                )
            )
        judged = [result for result in check.results if result.method]
        newest.update(zip(map(key_fields, judged), judged, strict=True))
        if progress:
            progress(done, len(points))
    if not commits:
        raise NotFoundError("nothing to replay: no main-branch commit has another before it")
    return Replay(
        judged=len(commits),
        red=sum(commit.outcome is Outcome.FAILED for commit in commits),
        commits=tuple(commits),
        results=tuple(_sensitivities(newest.values())),
    )


def _checks(gate: Gate, points: Sequence[Sequence[RunRow]]) -> Iterator[Check]:
    history, main = gate.history, gate.history.main
    revisions = grouped(main, lambda run: run.revision)
    for first in range(0, len(points), _POINTS_AT_ONCE):
        chunk = points[first : first + _POINTS_AT_ONCE]
        judged = [run for runs in chunk for run in runs]
        earlier = by_group(run for run in main if run.point_time < judged[0].point_time)
        past = (newest_points(earlier.get(g, []), history.policy.history) for g in by_group(judged))
        run_ids = [run.run_id for run in chain(*past, judged)]
        # The session keeps both answers, so that the checks below do not read the files again.
        read_measurements(history.session, run_ids, history.policy)
        troubled_runs(history.session, judged)
        for runs in chunk:
            setups, night = by_setup(runs), runs[0]
            so_far = (r for r in revisions[night.revision] if r.point_time <= night.point_time)
            yield gate.check([run for run in so_far if run.setup in setups], None, in_replay=True)


def _sensitivities(results: Iterable[Judgement]) -> list[Sensitivity]:
    ordered = sorted(results, key=lambda result: (-(result.detectable or 0), result.key.order()))
    names = "noise", "detectable", "method"
    columns = {name: map(attrgetter(name), ordered) for name in names}
    return Sensitivity.from_columns([result.key for result in ordered], **columns)
