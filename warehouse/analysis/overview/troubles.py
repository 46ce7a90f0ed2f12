"""The stretches of history in which a benchmark failed or was skipped."""

from dataclasses import dataclass
from itertools import pairwise

from benchhouse.warehouse.analysis.failures import failures_by_point
from benchhouse.warehouse.analysis.overview.points import Points
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.sql.session import Session


@dataclass
class Trouble:
    """It holds at each place of its setup's axis from `first` to `last`.

    The key is that of a whole benchmark, unless only one metric had a bad value.
    """

    key: SeriesKey
    is_skip: bool
    reason: str
    first: int
    last: int


def find_troubles(session: Session, points: Points) -> list[Trouble]:
    """Oldest first. Only neighbours on the main branch with the same reason are joined."""
    failures = failures_by_point(session, [run for runs in points.runs for run in runs])
    before = {
        (setup, place): earlier
        for setup, axis in points.axes.items()
        for earlier, place in pairwise(filter(points.is_main, axis))
    }
    found: list[Trouble] = []
    newest: dict[tuple[SeriesKey, bool, str], Trouble] = {}
    for place, run in enumerate(points.firsts):
        if not (own := failures.get((run.run_mode, run.point))):
            continue
        kinds = [(key, True, message) for key, message in own.skipped.items()]
        for result in own.results:
            whole = result.key.of_whole_benchmark()
            key = whole if whole in own.errored else result.key
            kinds.append((key, False, result.reason or "it failed"))
        for kind in kinds:
            if kind in newest and newest[kind].last == before.get((kind[0].setup, place)):
                newest[kind].last = place
            else:
                newest[kind] = Trouble(*kind, place, place)
                found.append(newest[kind])
    return found
