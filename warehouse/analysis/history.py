"""The stored runs in the order of history, and ways to group them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

from benchhouse.warehouse.core.commits import Ancestry
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.selection import Selection
from benchhouse.warehouse.core.series import Group
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.sql.runs import RunRow, select_runs
from benchhouse.warehouse.sql.session import Session

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class History:
    """The runs that a question is about, oldest first, with what is needed to analyse them."""

    session: Session
    policy: Policy
    ancestry: Ancestry
    runs: Sequence[RunRow]

    @property
    def main(self) -> list[RunRow]:
        return [run for run in self.runs if run.run_mode == RunMode.CBUILD]


def load_history(session: Session, policy: Policy, ancestry: Ancestry, scope: Selection) -> History:
    """The ancestry may date commits that the warehouse cannot, so the runs are sorted again."""
    dated = (
        run._replace(point_time=ancestry.time_of(run.commit_id) or run.point_time)
        for run in select_runs(session, scope)
    )
    return History(session, policy, ancestry, sorted(dated, key=attrgetter("point_time", "point")))


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_group(runs: Iterable[RunRow]) -> dict[Group, list[RunRow]]:
    return grouped(runs, attrgetter("group"))


def by_point(runs: Iterable[RunRow]) -> dict[str, list[RunRow]]:
    return grouped(runs, attrgetter("point"))


def to_judge(runs: Sequence[RunRow]) -> list[RunRow]:
    """Drop bisection runs unless there are no others, because they may be built differently."""
    return [run for run in runs if run.run_mode != RunMode.CULPRIT] or list(runs)


def newest_points(runs: Sequence[RunRow], count: int) -> list[RunRow]:
    """The runs at the last `count` points."""
    kept = set(list(dict.fromkeys(run.point for run in runs))[-count:])
    return [run for run in runs if run.point in kept]


def numbered(runs: Iterable[RunRow]) -> dict[str, int]:
    """Each run's position, which queries and arrays call its `place`."""
    return {run.run_id: place for place, run in enumerate(runs)}


def numbered_by_point(points: Iterable[Iterable[RunRow]]) -> dict[str, int]:
    return {run.run_id: place for place, runs in enumerate(points) for run in runs}
