"""Outlier runs: commits at which a whole suite moved and then came back, as on a hot runner.

Counted as noise, one such run would raise every threshold until it left the history. It is only
relevant to a new run in which much of the suite moved the same way, and is set aside for any other.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, takewhile

import numpy as np

from benchhouse.warehouse.analysis.history import by_point
from benchhouse.warehouse.analysis.series import SeriesData
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.policy import FEWEST_RUNS, Policy
from benchhouse.warehouse.core.series import Group, group_name
from benchhouse.warehouse.core.units import percent
from benchhouse.warehouse.sql.runs import RunRow
from benchhouse.warehouse.stats.arrays import (
    Flags,
    Floats,
    Integers,
    count,
    grouped_median,
    highest,
    median,
    middle_of_three,
    padded_rows,
    relative_scale,
)
from benchhouse.warehouse.stats.noise import (
    CLEAR_SHIFT,
    FEWEST_ALIKE,
    MOST_RARE_OUTLIERS,
    ORDINARY,
    RECENT,
    levels_around,
)

# A runner can heat up during a run, so this share of the new values must be at the normal level.
_NORMAL_SHARE = 0.9


@dataclass(frozen=True)
class OutlierRun:
    runs: Sequence[RunRow]
    rise: float
    set_aside: bool

    @property
    def note(self) -> str:
        first, last = (short_commit(self.runs[n].revision) for n in (0, -1))
        which = "that commit is" if first == last else "those commits are"
        effect = (
            f"{which} left out of the baseline"
            if self.set_aside
            else "a like move in one run may be the runner again"
        )
        when = f"at {first}" if first == last else f"from {first} to {last}"
        return (
            f"{group_name(*self.runs[0].group)} moved as a whole {when} "
            f"({percent(self.rise)}) and recovered, so {effect}"
        )


def find_outlier_runs(
    data: SeriesData, past: Sequence[RunRow], history: Floats, new: Floats, policy: Policy
) -> list[OutlierRun]:
    """`history` is the matrix of the runs in `past`, and `new` has the values to judge."""
    places = data.places(data.place < len(past), policy.history)
    numbers = {point: number for number, point in enumerate(by_point(past))}
    point_at = np.array([numbers[run.point] for run in past], np.int64)
    timed: dict[Group, list[int]] = defaultdict(list)
    for row, key in compress(enumerate(data.keys), _long_enough(history).tolist()):
        if key.metric == "wall_time":
            timed[key.suite, key.machine].append(row)
    found = []
    for group, listed in timed.items():
        rows = np.array(listed)
        if len(rows) < FEWEST_ALIKE or np.isnan(new[rows]).all():
            continue
        values = relative_scale(np.column_stack([history[rows], new[rows]]))
        points = point_at[np.fmax(places[rows], 0).astype(np.int64)]
        for spell, shift, unlike in outlying_points(values, points, policy.min_effect):
            runs = [run for run in past if run.group == group and numbers[run.point] in spell]
            found.append(OutlierRun(runs, float(np.expm1(shift)), unlike))
    return found


def outlying_points(
    values: Floats, points: Integers, min_effect: float
) -> Iterator[tuple[list[int], float, bool]]:
    """Yield each spell of outlying points, its shift, and whether the new values are unlike it.

    `values` is on a relative scale, and ends with the new values. `points` numbers the others.
    """
    history = values[:, :-1]
    before, after = levels_around(history)
    found, shifts = _medians(history - middle_of_three(before, after, history), points)
    ordinary = float(np.quantile(np.abs(shifts), ORDINARY)) if len(shifts) else 0
    outlying = np.flatnonzero(np.abs(shifts) >= max(min_effect, CLEAR_SHIFT * ordinary))
    spells: list[tuple[list[int], float]] = []
    for n in sorted(outlying.tolist(), key=lambda n: -abs(shifts[n])):
        if not any(found[n] in spell for spell, _ in spells):
            if len(spells) == MOST_RARE_OUTLIERS:
                return
            spells.append((_spell(history, points, found.tolist(), n, shifts[n]), shifts[n]))
    if not spells:
        return
    left_out = np.isin(points, [point for spell, _ in spells for point in spell])
    usual = padded_rows(history[~left_out], (~left_out).sum(axis=1))[:, -RECENT:]
    now = values[:, -1] - median(usual)
    for spell, shift in sorted(spells):
        middle, upper = np.nanquantile(np.sign(shift) * now, [0.5, _NORMAL_SHARE])
        yield spell, shift, bool(middle < max(min_effect / 2, ordinary) and upper < abs(shift) / 2)


def set_aside(
    outliers: Sequence[OutlierRun], data: SeriesData, past: Sequence[RunRow], history: Floats
) -> Flags:
    """Flag the values in `data` that are left out of the baseline."""
    unwanted = {run.run_id for outlier in outliers if outlier.set_aside for run in outlier.runs}
    places = [place for place, run in enumerate(past) if run.run_id in unwanted]
    if not places:
        return np.zeros(len(data.place), bool)
    return np.isin(data.place, places) & _long_enough(history)[data.row]


def _long_enough(history: Floats) -> Flags:
    return count(history) >= FEWEST_RUNS + MOST_RARE_OUTLIERS


def _spell(history: Floats, points: Integers, known: list[int], n: int, shift: float) -> list[int]:
    """The point `known[n]`, with its neighbours at which the suite was at the same level.

    In a spell of several points, only some lie far from the levels both before and after them.
    """
    there = highest(np.where(points == known[n], history, np.nan))
    found, gaps = _medians(history - there[:, None], points)
    alike = set(found[np.abs(gaps) < abs(shift) / 2].tolist()).__contains__
    earlier, later = takewhile(alike, known[:n][::-1]), takewhile(alike, known[n + 1 :])
    return sorted([*earlier, known[n], *later])


def _medians(rises: Floats, points: Integers) -> tuple[Integers, Floats]:
    """The points at which most of the suite has a rise, and the median rise at each.

    The newest point has no rise beyond both its neighbours, so it is never outlying. It might hold
    a real step.
    """
    if (points == points[0]).all() and (np.diff(points[0]) > 0).all():  # Each column is a point.
        found, shifts, sizes = points[0], median(rises.T.copy()), count(rises.T)
    else:
        known = ~np.isnan(rises)
        found, shifts = grouped_median(points[known], rises[known])
        sizes = np.bincount(points[known])[found]
    whole = 2 * sizes > len(rises)
    return found[whole], shifts[whole]
