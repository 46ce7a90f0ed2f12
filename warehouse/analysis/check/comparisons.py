"""Which runs of a commit are judged against which earlier runs.

A commit that was measured once needs one comparison. One that was measured on several nights, or
with several versions of some software, needs more. docs/series.md gives the reasons.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from benchhouse.warehouse.analysis.findings.environment import Environments
from benchhouse.warehouse.analysis.history import by_group, by_point, by_setup, newest_of_each_setup
from benchhouse.warehouse.core.series import Group
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.sql.runs import RunRow
from benchhouse.warehouse.sql.session import Session

# Shards of one job can start many hours apart, so all points this close to the last are judged.
_NEWEST = timedelta(hours=20)
# A later night may repeat only one shard. The others then keep their values from this many nights.
_NIGHTS_OF_SHARDS = 3
_NIGHTS_TO_LOOK_BACK = 7

_Versions = Mapping[str, Mapping[str, str]]


class Comparison(NamedTuple):
    """`head` is judged against `baseline`. A `partial` one can only make a verdict worse."""

    baseline: dict[Group, list[RunRow]]
    head: list[RunRow]
    partial: bool = False


def newest_runs(head: Sequence[RunRow]) -> list[RunRow]:
    kept: set[str] = set()
    for own in by_setup(head).values():
        points = list(by_point(own).values())
        recent = (runs for runs in points if points[-1][0].time - runs[-1].time < _NEWEST)
        kept.update(run.run_id for runs in recent for run in runs)
    return [run for run in head if run.run_id in kept]


def plan(session: Session, baseline: Sequence[RunRow], head: Sequence[RunRow]) -> list[Comparison]:
    """The first comparison is against the earlier commits. Any others add the commit's own past."""
    newest = newest_runs(head)
    judged = {run.run_id for run in newest}
    earlier = [run for run in head if run.run_id not in judged and run.run_mode == RunMode.CBUILD]
    recent = {run.run_id for run in newest_of_each_setup(head, _NIGHTS_OF_SHARDS)} | judged
    comparisons = [_comparison(baseline, [run for run in head if run.run_id in recent])]
    if len(head) == len(by_setup(head)):
        return comparisons
    window = [*newest_of_each_setup(earlier, _NIGHTS_TO_LOOK_BACK), *newest]
    versions = Environments(session, window).versions
    if earlier:
        setups = by_setup(earlier)
        repeated = [run for run in newest if run.setup in setups]
        comparisons.append(_comparison([*baseline, *earlier], repeated))
        if (before := _before_upgrades(earlier, window, versions)) != earlier:
            comparisons.append(_comparison([*baseline, *before], repeated, partial=True))
    # A run with other versions is no retry, so a fast one must not clear a slow one.
    last = {run.setup: run for run in newest}
    if others := [run for run in newest if _differ(versions, run, last[run.setup])]:
        for runs in (others, [run for run in newest if run not in others]):
            comparisons.append(_comparison([*baseline, *earlier], runs, partial=True))
    return comparisons


def _comparison(
    baseline: Iterable[RunRow], head: list[RunRow], *, partial: bool = False
) -> Comparison:
    everywhere = by_group(baseline)
    histories = {group: everywhere[group] for group in by_group(head) if group in everywhere}
    return Comparison(histories, head, partial)


def _differ(versions: _Versions, one: RunRow, other: RunRow) -> bool:
    theirs = versions[other.run_id]
    return any(theirs.get(name, own) != own for name, own in versions[one.run_id].items())


def _before_upgrades(
    earlier: Sequence[RunRow], window: Sequence[RunRow], versions: _Versions
) -> list[RunRow]:
    """The earlier runs, up to the first change of version among the recent ones in `window`."""
    ends = {}
    for setup, runs in by_setup(window).items():
        if upgraded := next((run for run in runs if _differ(versions, runs[0], run)), None):
            ends[setup] = upgraded.point_time
    return [run for run in earlier if run.setup not in ends or run.point_time < ends[run.setup]]
