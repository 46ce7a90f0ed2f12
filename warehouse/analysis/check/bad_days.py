"""Commits at which a whole suite was slow and then recovered, as it does on a hot runner.

Taken as each series' own noise, one of these would dull the gate until it left the history.
They only foretell a run in which much of the suite is slow, so for any other they are set aside.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchhouse.warehouse.analysis.series import RunRow, SeriesData, by_point
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.policy import FEWEST_RUNS, Policy
from benchhouse.warehouse.core.series import Group, group_name
from benchhouse.warehouse.core.units import percent
from benchhouse.warehouse.stats.arrays import (
    Flags,
    Floats,
    Integers,
    count,
    following,
    grouped_median,
    median,
    narrow_median,
    preceding,
    relative_scale,
)
from benchhouse.warehouse.stats.noise import LOOK_AHEAD, MOST_RARE_OUTLIERS, RECENT

_FEWEST_SERIES = 20
_STANDS_OUT = 5  # times the suite's ordinary shift
# A runner can heat up partway through, so this share of a suite must be unlike the bad day.
_CALM_SHARE = 0.9


@dataclass(frozen=True)
class BadDay:
    runs: Sequence[RunRow]
    rise: float
    set_aside: bool

    @property
    def note(self) -> str:
        run = self.runs[0]
        effect = (
            "that commit is left out of the baseline"
            if self.set_aside
            else "a like move in one run may be the runner again"
        )
        return (
            f"{group_name(*run.group)} moved as a whole at {short_commit(run.point)} "
            f"({percent(self.rise)}) and recovered, so {effect}"
        )


def find_bad_days(
    data: SeriesData, past: Sequence[RunRow], history: Floats, new: Floats, policy: Policy
) -> list[BadDay]:
    """`history` is the matrix of `past`, whose places come first. `new` is the value to judge."""
    places = data.places(data.place < len(past), policy.history)
    numbers = {point: number for number, point in enumerate(by_point(past))}
    point_at = np.array([numbers[run.point] for run in past], np.int64)
    timed: dict[Group, list[int]] = defaultdict(list)
    for row in np.flatnonzero(_long_enough(history)).tolist():
        if (key := data.keys[row]).metric == "wall_time":
            timed[key.suite, key.machine].append(row)
    found = []
    for group, rows in timed.items():
        if len(rows) < _FEWEST_SERIES or np.isnan(new[rows]).all():
            continue
        values = relative_scale(np.column_stack([history[rows], new[rows]]))
        points, shifts = _shifts(
            values[:, :-1], point_at[np.nan_to_num(places[rows]).astype(np.int64)]
        )
        ordinary = float(np.quantile(np.abs(shifts), 0.8)) if len(shifts) else 0
        bad = shifts >= max(policy.min_effect, _STANDS_OUT * ordinary)
        if np.count_nonzero(bad) > MOST_RARE_OUTLIERS:
            continue
        now = values[:, -1] - median(values[:, -RECENT - 1 : -1])
        middle, upper = np.nanquantile(now, [0.5, _CALM_SHARE])
        for point, shift in zip(points[bad], shifts[bad], strict=True):
            runs = [run for run in past if run.group == group and numbers[run.point] == point]
            calm = bool(middle < max(policy.min_effect / 2, ordinary) and upper < shift / 2)
            found.append(BadDay(runs, float(np.expm1(shift)), calm))
    return found


def set_aside(
    days: Sequence[BadDay], data: SeriesData, past: Sequence[RunRow], history: Floats
) -> Flags:
    """Which of the values in `data` to leave out."""
    unwanted = {run.run_id for day in days if day.set_aside for run in day.runs}
    places = [place for place, run in enumerate(past) if run.run_id in unwanted]
    return np.isin(data.place, places) & _long_enough(history)[data.row]


def _long_enough(history: Floats) -> Flags:
    return count(history) >= FEWEST_RUNS + MOST_RARE_OUTLIERS


def _shifts(history: Floats, points: Integers) -> tuple[Integers, Floats]:
    """For each point that ran most of the suite: its series' median rise over both neighbours.

    The newest point has no later neighbour, and might hold a real step, so it gets none.
    """
    before = narrow_median(preceding(history, RECENT))
    after = narrow_median(following(history, LOOK_AHEAD))
    rises = history - np.maximum(before, after)
    known = ~np.isnan(rises)
    found, shifts = grouped_median(points[known], rises[known])
    whole = 2 * np.bincount(points[known])[found] > len(history)
    return found[whole], shifts[whole]
