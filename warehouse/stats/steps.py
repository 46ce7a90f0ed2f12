"""Where series stepped from one level to another. docs/method.md explains the rule."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from benchhouse.warehouse.stats.arrays import (
    Flags,
    Floats,
    Integers,
    change,
    count,
    grouped_median,
    median,
    preceding,
    relative_scale,
)

FEWEST_POINTS = 6
# In standard deviations. A point further than this from its level costs no more for it.
_CAP = 3.0
# Times the logarithm of the series' length. A level must outlast a few outliers to pay for it.
_PENALTY = 6.0
_LEAST_NOISE = 0.003
# For normal noise, the median distance between two values, in standard deviations.
_MEDIAN_DISTANCE = 0.954
_LAGS = (1, 2, 3)
_LEVEL_SPACING = 0.4
_MOST_LEVELS = 256
_SERIES_AT_ONCE = 1024
# How many points away from its best place a step is also tried.
REACH = 6


@dataclass(frozen=True)
class Steps:
    """For each step: its series' row, the column where the new level starts, and the levels."""

    row: Integers
    column: Integers
    before: Floats
    after: Floats

    @property
    def change(self) -> Floats:
        return change(self.before, self.after)


def find_steps(history: Floats) -> Steps:
    starts = np.zeros(history.shape, bool)
    for first in range(0, len(history), _SERIES_AT_ONCE):
        rows = slice(first, first + _SERIES_AT_ONCE)
        starts[rows] = _level_starts(_standardised(history[rows]))
    return _between_levels(history, starts)


def costs_nearby(history: Floats, steps: Steps) -> Floats:
    """For each step, what moving it by -REACH to REACH columns adds to its squared distances.

    These are not capped, so a clear step stays. It is NaN from halfway to the next step on.
    """
    rows, firsts, sizes = np.unique(steps.row, return_index=True, return_counts=True)
    costs = np.full((len(steps.row), 2 * REACH + 1), np.nan)
    for series, first, size in zip(_standardised(history[rows]), firsts, sizes, strict=True):
        own = np.arange(first, first + size)
        edges = [len(series) - int(count(series)), *steps.column[own].tolist(), len(series)]
        levels = [np.median(series[start:end]) for start, end in pairwise(edges)]
        for n, step in enumerate(own):
            start, column, end = edges[n : n + 3]
            back, on = min(REACH, (column - start - 1) // 2), min(REACH, (end - column - 1) // 2)
            near = series[column - back : column + on]
            total = np.cumsum([0, *((near - levels[n]) ** 2 - (near - levels[n + 1]) ** 2)])
            costs[step, REACH - back : REACH + on + 1] = total - total[back]
    return costs


def _standardised(history: Floats) -> Floats:
    values = relative_scale(history)
    # Neighbours alone understate noise that lingers for a few runs.
    earlier = preceding(values, max(_LAGS))
    distance = np.mean([median(np.abs(values - earlier[..., -lag])) for lag in _LAGS], axis=0)
    sigma = np.hypot(distance / _MEDIAN_DISTANCE, _LEAST_NOISE)
    scaled: Floats = (values - median(values)[:, None]) / sigma[:, None]
    return scaled


def _candidate_levels(values: Floats) -> Floats:
    """The values rounded to a fine grid, once each: the best level is always near a value."""
    spacing = np.full((len(values), 1), _LEVEL_SPACING)
    while True:
        levels = np.sort(np.round(values / spacing) * spacing, axis=1)
        levels[:, 1:][levels[:, 1:] == levels[:, :-1]] = np.nan
        crowded = count(levels) > _MOST_LEVELS
        if not crowded.any():
            return np.sort(levels, axis=1)[:, : max(count(levels).max(), 1)]
        spacing[crowded] *= 2


def _level_starts(values: Floats) -> Flags:
    """The split that costs least: capped squared distances, plus a penalty for each step."""
    series, length = values.shape
    levels = np.nan_to_num(_candidate_levels(values), nan=1e9).astype(np.float32)
    penalty = (_PENALTY * np.log(np.maximum(count(values), 2))).astype(np.float32)[:, None]
    rows = np.arange(series)
    # For each level: the least cost of ending on it now, and the column where it then began.
    cost = np.zeros_like(levels)
    began = np.zeros(levels.shape, np.int32)
    best_start = np.zeros((length, series), np.int32)
    for column, points in enumerate(values.T.astype(np.float32)):
        np.copyto(began, column, where=cost > penalty)
        np.minimum(cost, penalty, out=cost)
        cost += np.fmin((levels - points[:, None]) ** 2, _CAP**2)
        best = cost.argmin(axis=1)
        best_start[column] = began[rows, best]
        cost -= cost[rows, best][:, None]
    starts = np.zeros(values.shape, bool)
    start = best_start[-1]
    while start.any():
        starts[rows, start] = True
        start = np.where(start > 0, best_start[start - 1, rows], 0)
    starts[:, 0] = False
    return starts & (count(values) >= FEWEST_POINTS)[:, None]


def _between_levels(history: Floats, starts: Flags) -> Steps:
    """A level is the median of its values."""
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
