"""Finding where series stepped from one level to another. docs/method.md explains the rule."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from benchhouse.warehouse.stats.arrays import (
    Flags,
    Floats,
    Integers,
    change,
    count,
    grouped_median,
    median,
    relative_scale,
)
from benchhouse.warehouse.stats.noise import noise_from_differences

FEWEST_POINTS = 6
# A residual costs no more than one of this many standard deviations, which limits outliers.
_CAP = 3.0
# A step costs this times the logarithm of the series' length, which is more than a few outliers do.
_PENALTY = 6.0
_LEVEL_SPACING = 0.4
_MOST_LEVELS = 256
_SERIES_AT_ONCE = 1024
# A step may move by up to `REACH` points, to where at least this many series stepped.
REACH, _FEWEST_TO_ALIGN = 6, 10


@dataclass(frozen=True)
class Steps:
    """Each step has its series' row, the column where the new level starts, and both levels."""

    row: Integers
    column: Integers
    before: Floats
    after: Floats

    @property
    def change(self) -> Floats:
        return change(self.before, self.after)


class Placing(NamedTuple):
    """One position that a step may have."""

    first: int  # the first point at the new level
    last: int  # the last point at the old level
    cost: float  # the sum of squared residuals, less that of the series' own best position


def find_steps(history: Floats) -> Steps:
    starts = np.zeros(history.shape, bool)
    for first in range(0, len(history), _SERIES_AT_ONCE):
        rows = slice(first, first + _SERIES_AT_ONCE)
        starts[rows] = _level_starts(_standardised(history[rows]))
    return _steps_at(history, starts)


def costs_nearby(history: Floats, steps: Steps) -> Floats:
    """Return what moving each step by -REACH to REACH columns adds to the squared residuals.

    These are not capped, so a clear step stays put. From halfway to the next step they are NaN.
    """
    rows, firsts, sizes = np.unique(steps.row, return_index=True, return_counts=True)
    costs = np.full((len(steps.row), 2 * REACH + 1), np.nan)
    for series, first, size in zip(_standardised(history[rows]), firsts, sizes, strict=True):
        own = np.arange(first, first + size)
        edges = [len(series) - int(count(series)), *steps.column[own].tolist(), len(series)]
        levels = [np.median(series[start:end]) for start, end in pairwise(edges)]
        for n, step in enumerate(own):
            start, column, end = edges[n : n + 3]
            back = min(REACH, (column - start - 1) // 2)
            ahead = min(REACH, (end - column - 1) // 2)
            near = series[column - back : column + ahead]
            total = np.cumsum([0, *((near - levels[n]) ** 2 - (near - levels[n + 1]) ** 2)])
            costs[step, REACH - back : REACH + ahead + 1] = total - total[back]
    return costs


def aligned(kinds: Sequence[Hashable], choices: Sequence[Sequence[Placing]]) -> list[Placing]:
    """Choose each step's likeliest position, given that its first choice fits its series best.

    A position's prior is proportional to the number of steps of the same kind that chose it.
    """
    votes = Counter((kind, own[0].first) for kind, own in zip(kinds, choices, strict=True))

    def likeliest(kind: Hashable, own: Sequence[Placing]) -> Placing:
        common = [p for p in own[1:] if votes[kind, p.first] >= _FEWEST_TO_ALIGN]
        return min([own[0], *common], key=lambda p: p.cost - 2 * math.log(votes[kind, p.first]))

    return list(map(likeliest, kinds, choices))


def _standardised(history: Floats) -> Floats:
    values = relative_scale(history)
    return (values - median(values)[:, None]) / noise_from_differences(values)[:, None]


def _candidate_levels(values: Floats) -> Floats:
    """Return the distinct values on a fine grid, since the best level is always near a value."""
    spacing = np.full((len(values), 1), _LEVEL_SPACING)
    while True:
        levels = np.sort(np.round(values / spacing) * spacing, axis=1)
        levels[:, 1:][levels[:, 1:] == levels[:, :-1]] = np.nan
        too_many = count(levels) > _MOST_LEVELS
        if not too_many.any():
            return np.sort(levels, axis=1)[:, : max(count(levels).max(), 1)]
        spacing[too_many] *= 2


def _level_starts(values: Floats) -> Flags:
    """Find the split with the least sum of capped squared residuals and penalties for steps."""
    series, length = values.shape
    levels = np.nan_to_num(_candidate_levels(values), nan=1e9).astype(np.float32)
    penalty = (_PENALTY * np.log(np.maximum(count(values), 2))).astype(np.float32)[:, None]
    rows = np.arange(series)
    # These hold the least cost of ending on each level now, and the column where it then began.
    cost = np.zeros_like(levels)
    began = np.zeros(levels.shape, np.int32)
    best_start = np.zeros((length, series), np.int32)
    for column, points in enumerate(values.T.astype(np.float32)):
        # Each level either goes on, or starts here at the best cost so far (zero) plus the penalty.
        np.copyto(began, column, where=cost > penalty)
        np.minimum(cost, penalty, out=cost)
        cost += np.fmin((levels - points[:, None]) ** 2, _CAP**2)
        best = cost.argmin(axis=1)
        best_start[column] = began[rows, best]
        cost -= cost[rows, best][:, None]
    # Walk back from the end, from the start of each level to that of the one before it.
    starts = np.zeros(values.shape, bool)
    start = best_start[-1]
    while start.any():
        starts[rows, start] = True
        start = np.where(start > 0, best_start[start - 1, rows], 0)
    starts[:, 0] = False
    return starts & (count(values) >= FEWEST_POINTS)[:, None]


def _steps_at(history: Floats, starts: Flags) -> Steps:
    """Describe the steps at `starts`, taking each level as the median of its values."""
    stepped = np.flatnonzero(starts.any(axis=1))
    history, starts = history[stepped], starts[stepped]
    opens = starts.copy()
    opens[:, 0] = True
    present = ~np.isnan(history)
    segment = np.cumsum(opens).reshape(opens.shape) - 1
    _, medians = grouped_median(segment[present], history[present])
    row, column = np.nonzero(starts)
    after = segment[row, column]
    return Steps(stepped[row], column, medians[after - 1], medians[after])
