"""Finding where series stepped from one level to another. docs/method.md explains the rule."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchhouse.warehouse.stats.arrays import (
    Flags,
    Floats,
    Integers,
    between,
    change,
    count,
    median,
    relative_scale,
)
from benchhouse.warehouse.stats.noise import noise_from_differences

FEWEST_POINTS = 6
# A residual costs no more than one of this many standard deviations, which limits outliers.
CAP = 3.0
# A step costs this times the logarithm of the series' length, which is more than a few outliers do.
_PENALTY = 6.0
# Where a step is expected, it needs only this many standard deviations.
_KNOWN_STEP = 4.0
# Two points make a level if they are this far out, and twice as far as the second worst outlier.
_FAR = 8.0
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
    return steps_at(history, level_starts(standardised(history)[0]))


def level_starts(values: Floats, cap: float = CAP) -> Flags:
    """Mark the first point of each new level, in values that are in standard deviations."""
    starts = np.zeros(values.shape, bool)
    for first in range(0, len(values), _SERIES_AT_ONCE):
        rows = slice(first, first + _SERIES_AT_ONCE)
        starts[rows] = _level_starts(values[rows], cap)
    return starts


def with_short_levels(values: Floats, starts: Flags) -> Flags:
    """Add the levels that have too few points for the search, but lie far beyond any outlier."""
    residuals = residuals_of(values, starts)
    far = np.abs(residuals) > _FAR
    rows = np.flatnonzero((far[:, 1:] & far[:, :-1]).any(axis=1))
    residuals = residuals[rows]

    def in_pairs(limit: Floats | float) -> Floats:
        """The side on which each value is beyond the limit, if a neighbour is too."""
        sides = np.where(np.abs(residuals) > limit, np.sign(residuals), 0)
        padded = np.pad(sides, ((0, 0), (1, 1)))
        return np.where((padded[:, 2:] == sides) | (padded[:, :-2] == sides), sides, 0)

    outliers = np.sort(np.nan_to_num(np.where(in_pairs(_FAR), 0, np.abs(residuals))), axis=1)
    sides = in_pairs(np.maximum(2 * outliers[:, -2:-1], _FAR))
    edges = np.zeros(values.shape, bool)
    edges[rows, 1:] = (np.diff(sides) != 0) & ~np.isnan(residuals[:, :-1])
    return starts | edges & (count(values) >= FEWEST_POINTS)[:, None]


def with_known_starts(values: Floats, starts: Flags, known: Flags) -> Flags:
    """Add a step wherever something is `known` to have changed, if the values moved there.

    One point can show such a step. A step that was found right beside it is taken to be the same.
    """
    rows = np.flatnonzero(known.any(axis=1))
    both = starts[rows] | known[rows]
    moves = np.abs(np.diff(levels(values[rows], both), prepend=np.nan))
    added = known[rows] & (moves > _KNOWN_STEP)
    beside = np.roll(added, 1, axis=1) | np.roll(added, -1, axis=1)
    starts = starts.copy()
    starts[rows] = starts[rows] & ~beside | added
    return starts


def costs_nearby(history: Floats, steps: Steps) -> Floats:
    """Return what moving each step by -REACH to REACH columns adds to the squared residuals.

    These are not capped, so a clear step stays put. From halfway to the next step they are NaN.
    """
    rows, row = np.unique(steps.row, return_inverse=True)
    values, column = standardised(history[rows])[0], steps.column
    width, starts = values.shape[1], np.zeros(values.shape, bool)
    starts[row, column] = True
    level = levels(values, starts)
    start = np.where(np.diff(row, prepend=-1), width - count(values)[row], np.roll(column, 1))
    end = np.where(np.diff(row, append=-1), width, np.roll(column, -1))
    back, ahead = ((room[:, None] - 1) // 2 for room in (column - start, end - column))
    moves = np.arange(-REACH, REACH + 1)
    possible = (moves >= -back) & (moves <= ahead)
    near = values[row[:, None], np.clip(column[:, None] + moves - 1, 0, width - 1)]
    old, new = level[row, column - 1, None], level[row, column, None]
    # Moving a step on by one column gives the value that it passes to the old level.
    total = np.where(possible, (near - old) ** 2 - (near - new) ** 2, 0).cumsum(axis=1)
    return np.where(possible, total - total[:, REACH, None], np.nan)


def aligned(kinds: Sequence[Hashable], choices: Sequence[Sequence[Placing]]) -> list[Placing]:
    """Choose each step's likeliest position, given that its first choice fits its series best.

    A position's prior is proportional to the number of steps of the same kind that chose it.
    """
    votes = Counter((kind, own[0].first) for kind, own in zip(kinds, choices, strict=True))

    def likeliest(kind: Hashable, own: Sequence[Placing]) -> Placing:
        common = [p for p in own[1:] if votes[kind, p.first] >= _FEWEST_TO_ALIGN]
        return min([own[0], *common], key=lambda p: p.cost - 2 * math.log(votes[kind, p.first]))

    return list(map(likeliest, kinds, choices))


def standardised(history: Floats) -> tuple[Floats, Floats]:
    """Each value's distance from its series' median in standard deviations, and those."""
    values, noise = np.empty_like(history), np.empty(len(history))
    for first in range(0, len(history), _SERIES_AT_ONCE):
        rows = slice(first, first + _SERIES_AT_ONCE)
        scaled = relative_scale(history[rows])
        noise[rows] = noise_from_differences(scaled)
        values[rows] = (scaled - median(scaled)[:, None]) / noise[rows, None]
    return values, noise


def _candidate_levels(values: Floats) -> Floats:
    """Return the distinct values on a fine grid, since the best level is always near a value."""
    spacing = np.full((len(values), 1), _LEVEL_SPACING)
    while True:
        grid = np.sort(np.round(values / spacing) * spacing, axis=1)
        grid[:, 1:][grid[:, 1:] == grid[:, :-1]] = np.nan
        too_many = count(grid) > _MOST_LEVELS
        if not too_many.any():
            return np.sort(grid, axis=1)[:, : max(count(grid).max(), 1)]
        spacing[too_many] *= 2


def _level_starts(values: Floats, cap: float) -> Flags:
    """Find the split with the least sum of capped squared residuals and penalties for steps."""
    series, length = values.shape
    # The arrays have a row for each level, so that each operation runs along many series.
    grid = np.nan_to_num(_candidate_levels(values), nan=1e9).T.astype(np.float32, order="C")
    penalty = (_PENALTY * np.log(np.maximum(count(values), 2))).astype(np.float32)
    limit = np.full_like(penalty, cap**2)
    # `cost` is the least cost of ending on each level now. `began` is the column where the level
    # then began, plus an offset by which the lowest of equally good levels is chosen.
    offsets = length * np.arange(len(grid), dtype=np.int32)[:, None]
    cost, began = np.zeros_like(grid), offsets.repeat(series, axis=1)
    best_start, never = np.zeros((length, series), np.int32), np.int32(length * len(grid))
    for column, points in enumerate(values.T.astype(np.float32, order="C")):
        # Each level either goes on, or starts here at the best cost so far (zero) plus the penalty.
        np.maximum(began, (cost > penalty) * (offsets + column), out=began)
        np.minimum(cost, penalty, out=cost)
        cost += np.fmin((grid - points) ** 2, limit)
        cost -= cost.min(axis=0)
        best_start[column] = (began + (cost > 0) * never).min(axis=0)
    best_start %= length
    rows = np.arange(series)
    # Walk back from the end, from the start of each level to that of the one before it.
    starts = np.zeros(values.shape, bool)
    start = best_start[-1]
    while start.any():
        starts[rows, start] = True
        start = np.where(start > 0, best_start[start - 1, rows], 0)
    starts[:, 0] = False
    return starts & (count(values) >= FEWEST_POINTS)[:, None]


def levels(history: Floats, starts: Flags) -> Floats:
    """Replace each value by the median of its level."""
    # Each row is sorted by level and then by value. The padding, as level -1, comes first.
    order = np.argsort(history, axis=1)
    labels = np.where(np.isnan(history), -1, np.cumsum(starts, axis=1)).astype(np.int16)
    by_level = np.argsort(np.take_along_axis(labels, order, axis=1), axis=1, kind="stable")
    ordered = np.take_along_axis(history, np.take_along_axis(order, by_level, axis=1), axis=1)
    firsts = np.flatnonzero(np.diff(labels, axis=1, prepend=-2))
    sizes = np.diff(firsts, append=history.size)
    low, high = (ordered.flat[firsts + half // 2] for half in (sizes - 1, sizes))
    return np.repeat(between(low, high), sizes).reshape(history.shape)


def residuals_of(values: Floats, starts: Flags) -> Floats:
    """Each standardised value's distance from its level."""
    residuals, stepped = values.copy(), starts.any(axis=1)
    residuals[stepped] -= levels(values[stepped], starts[stepped])
    return residuals


def steps_at(history: Floats, starts: Flags) -> Steps:
    stepped = np.flatnonzero(starts.any(axis=1))
    level = levels(history[stepped], starts[stepped])
    row, column = np.nonzero(starts[stepped])
    return Steps(stepped[row], column, level[row, column - 1], level[row, column])
