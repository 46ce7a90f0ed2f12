"""The stored runs in the order of history, and ways to group them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from operator import attrgetter, itemgetter
from typing import TypeVar

from benchhouse.warehouse.core.commits import Ancestry
from benchhouse.warehouse.core.policy import Acceptance, Policy
from benchhouse.warehouse.core.selection import Selection
from benchhouse.warehouse.core.series import Group, Setup
from benchhouse.warehouse.core.terms import UNKNOWN_EDITS, RunMode
from benchhouse.warehouse.sql.runs import RunRow, select_runs
from benchhouse.warehouse.sql.session import Session

_ONE_SITTING = timedelta(hours=8)
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
# Given a run and the newest commit of its baseline, returns the acceptances that the run's change
# adds to the settings. Returns None if git cannot tell.
Brings = Callable[[RunRow, str | None], Collection[Acceptance] | None]


@dataclass(frozen=True)
class History:
    """The runs that a question is about, oldest first, with what is needed to analyse them."""

    session: Session
    ancestry: Ancestry
    runs: Sequence[RunRow]
    brings: Brings | None = None

    @property
    def policy(self) -> Policy:
        return self.session.policy

    @property
    def main(self) -> list[RunRow]:
        return [run for run in self.runs if run.run_mode == RunMode.CBUILD]


def load_history(
    session: Session, ancestry: Ancestry, scope: Selection, brings: Brings | None = None
) -> History:
    """The ancestry may date commits that the warehouse cannot, so the points are sorted again."""
    points = by_point(select_runs(session, scope)).values()
    dated = [(ancestry.time_of(own[0].commit_id) or own[0].point_time, own) for own in points]
    runs: list[RunRow] = []
    for time, own in sorted(dated, key=itemgetter(0)):
        if runs:
            time = max(time, runs[-1].point_time + timedelta(microseconds=1))
        runs += [
            run._replace(point_time=time, night_time=run.night_time if run.is_later_night else time)
            for run in own
        ]
    return History(session, ancestry, runs, brings)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_group(runs: Iterable[RunRow]) -> dict[Group, list[RunRow]]:
    return grouped(runs, attrgetter("group"))


def by_setup(runs: Iterable[RunRow]) -> dict[Setup, list[RunRow]]:
    return grouped(runs, attrgetter("setup"))


def by_point(runs: Iterable[RunRow]) -> dict[str, list[RunRow]]:
    return grouped(runs, attrgetter("point"))


def to_judge(runs: Sequence[RunRow]) -> list[RunRow]:
    """Drop bisection runs unless there are no others, because they may be built differently."""
    return [run for run in runs if run.run_mode != RunMode.CULPRIT] or list(runs)


def last_revision(runs: Sequence[RunRow]) -> list[RunRow]:
    """Of one commit's runs, those of the revision that ran last.

    A file that only says `dirty` is a revision by itself. Other such files from the same hours
    are included, because they may be the other shards, suites or machines of the same edits.
    """
    last = max(runs, key=attrgetter("time"))
    if UNKNOWN_EDITS not in last.revision:
        return [run for run in runs if run.revision == last.revision]
    return [r for r in runs if UNKNOWN_EDITS in r.revision and last.time - r.time < _ONE_SITTING]


def newest_points(runs: Sequence[RunRow], count: int) -> list[RunRow]:
    """The runs at the last `count` points."""
    kept = set(list(dict.fromkeys(run.point for run in runs))[-count:])
    return [run for run in runs if run.point in kept]


def newest_of_each_setup(runs: Iterable[RunRow], count: int = 1) -> list[RunRow]:
    """Each setup's runs at its own last `count` points, in their original order."""
    runs = list(runs)
    kept = {run.run_id for own in by_setup(runs).values() for run in newest_points(own, count)}
    return [run for run in runs if run.run_id in kept]


def numbered(runs: Iterable[RunRow]) -> dict[str, int]:
    """Each run's position, which queries and arrays call its `place`."""
    return {run.run_id: place for place, run in enumerate(runs)}


def numbered_by_point(points: Iterable[Iterable[RunRow]]) -> dict[str, int]:
    return {run.run_id: place for place, runs in enumerate(points) for run in runs}
