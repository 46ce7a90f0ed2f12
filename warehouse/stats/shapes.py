"""What the values around a step say: where it may lie, and whether it is noise or a drift.

All values are in standard deviations. Each function has one result for each step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from benchhouse.warehouse.stats.arrays import (
    Flags,
    Floats,
    Integers,
    count,
    highest,
    lowest,
    median,
    quantile,
)
from benchhouse.warehouse.stats.steps import CAP, Steps

# A step may lie up to this many points from where its own series puts it.
REACH = 12
# Levels wander, so a value within this share of a step from its level is never an outlier.
_WANDER = 1 / 6
# How many points on each side of a step show its shape.
_SURROUNDINGS = 60
_IS_NEW = np.arange(2 * _SURROUNDINGS) >= _SURROUNDINGS
_OFFSETS = np.arange(2 * _SURROUNDINGS) - _SURROUNDINGS + 0.5
# How far each ramp reaches before and after a step. A shorter one is two steps, and not a drift.
_REACHES, _SHORTEST_RAMP = (2, 4, 6, 9, 13, 19, 28, 40, _SURROUNDINGS), 12
_RAMPS = np.array([pair for pair in product(_REACHES, repeat=2) if sum(pair) >= _SHORTEST_RAMP])
_SLOPES = (-_RAMPS[:, :1] < _OFFSETS) & (_RAMPS[:, 1:] > _OFFSETS)
# Of so many ramps, one fits noise a little better than a step does.
_COST_OF_A_BEND = 1.5
_LEAST_COST = 0.5
# A step is noise if the series has at least two other stays at the new level, and the step's own
# stay is at most this many times as long as the second longest of those, and about twice the
# longest.
_ORDINARY_STAY = 4
RECENT_POINTS, _FEWEST_FLIPS, _SHARE_BETWEEN_LEVELS = 40, 5, 0.05
_NEWEST_POINTS, _NEAREST_POINTS = 7, 3


@dataclass(frozen=True)
class Surroundings:
    """The values around each step, with the step in the middle.

    `own` marks those of the two levels that it joins.
    """

    values: Floats
    own: Flags
    before: Floats
    after: Floats

    @classmethod
    def of(cls, values: Floats, starts: Flags, steps: Steps) -> "Surroundings":
        segment = around(np.cumsum(starts, axis=1, dtype=np.float32), steps, _SURROUNDINGS)
        offset = segment - segment[:, [_SURROUNDINGS]]
        near = around(values, steps, _SURROUNDINGS)
        own = ((offset == 0) | (offset == -1)) & ~np.isnan(near)
        return cls(near, own, steps.before[:, None], steps.after[:, None])

    def position_costs(self) -> Floats:
        """What moving the step by -REACH to REACH points adds to the capped squared residuals.

        The cap is what one outlier costs. A larger step is less likely to be mimicked by one.
        """
        middle = slice(_SURROUNDINGS - REACH, _SURROUNDINGS + REACH)
        values, size = self.values[:, middle], np.abs(self.after - self.before)
        scale, cap = np.maximum(_WANDER * size, 1), CAP**2 + 2 * np.log(np.maximum(size / CAP, 1))
        old, new = (np.fmin(((values - v) / scale) ** 2, cap) for v in (self.before, self.after))
        most_old, most_new = self._costs_of_outliers()
        costs = np.pad(np.cumsum(np.clip(old - new, -most_new, most_old), axis=1), ((0, 0), (1, 0)))
        has_both_levels = self.own[:, middle.start - 1 : middle.stop]
        has_both_levels = has_both_levels & self.own[:, middle.start : middle.stop + 1]
        costs = np.where(has_both_levels, costs, np.nan)
        return np.asarray(costs - np.nanmin(costs, axis=1, keepdims=True))

    def _costs_of_outliers(self) -> list[Floats]:
        """A value at the other level says little if this level often has such outliers."""

        def cost(own: Flags, level: Floats, other: Floats) -> Floats:
            distance = np.abs(self.values - level)
            mimics = own & (distance > np.maximum(np.abs(self.values - other), CAP))
            # One such value is no habit.
            share = np.maximum(mimics.sum(axis=1) - 1, 0) / own.sum(axis=1)
            with np.errstate(divide="ignore"):
                return np.asarray(np.maximum(-2 * np.log(2 * share), _LEAST_COST)[:, None])

        return [
            cost(self.own & ~_IS_NEW, self.before, self.after),
            cost(self.own & _IS_NEW, self.after, self.before),
        ]

    def best_ramp(self) -> tuple[Floats, Flags]:
        """Fit the two levels' values with a ramp: a straight line between two flat parts.

        Returns how much better the best ramp fits than the step does, and the points on its slope.
        """
        level = np.where(~_IS_NEW, self.before, self.after)
        y = np.where(self.own, level + np.clip(self.values - level, -CAP, CAP), 0)
        own = self.own.astype(np.float64)
        sizes = own.sum(axis=1, keepdims=True)
        y -= own * y.sum(axis=1, keepdims=True) / sizes

        def explained(shapes: Floats) -> Floats:
            """What a least-squares fit of each shape takes off the sum of squares."""
            spread = np.inner(own, shapes**2) - np.inner(own, shapes) ** 2 / sizes
            return np.asarray(np.inner(y, shapes) ** 2 / spread)

        ramps = explained(np.clip(_OFFSETS, -_RAMPS[:, :1], _RAMPS[:, 1:]))
        ramps -= _COST_OF_A_BEND * (_RAMPS < _SURROUNDINGS).sum(axis=1)
        step = explained(np.sign(_OFFSETS)[None])[:, 0]
        return ramps.max(axis=1) - step, self.own & _SLOPES[ramps.argmax(axis=1)]

    def approaches(self) -> Floats:
        """How far the values rose from the old level to the step, and from it to the new level."""
        near = np.where(self.own, self.values, np.nan)[:, np.abs(_OFFSETS) < _NEAREST_POINTS]
        last, first = (median(side)[:, None] for side in np.hsplit(near, 2))
        return np.hstack([last - self.before, self.after - first])

    def is_flip(self) -> Flags:
        """Whether the series often moves between these two levels, for stays of about this long."""
        share = (self.values - self.before) / _nonzero(self.after - self.before)
        here, there = np.abs(share - 1) < 1 / 3, np.abs(share) < 1 / 3
        stays, own = _stays(here, there), _stays(here & self.own & _IS_NEW, there)
        others = np.sort(np.where(own > 0, 0, stays), axis=1)
        ordinary = np.minimum(_ORDINARY_STAY * others[:, -2], 2 * others[:, -1] + 1)
        return np.asarray((own.max(axis=1) <= ordinary) & (ordinary > 0))


def _stays(here: Flags, there: Flags) -> Integers:
    """The length of each stay at one level. A stay ends with a value at the other level."""
    rows, width = here.shape
    stay = np.cumsum(there, axis=1) + (width + 1) * np.arange(rows)[:, None]
    return np.bincount(stay[here], minlength=rows * (width + 1)).reshape(rows, width + 1)


def _nonzero(values: Floats) -> Floats:
    return np.where(values == 0, np.nan, values)


def around(matrix: Floats, steps: Steps, reach: int) -> Floats:
    """The `reach` cells before each step and the `reach` from it on, with NaN beyond the ends."""
    columns = steps.column[:, None] + np.arange(-reach, reach)
    inside = np.clip(columns, 0, matrix.shape[1] - 1)
    return np.where(columns == inside, matrix[steps.row[:, None], inside], np.nan)


def ranges_of(choices: Sequence[Flags], places: Floats, steps: Steps) -> Iterator[Integers]:
    """For each choice of points around the steps: their first place, and the one after the last."""
    near = around(places, steps, _SURROUNDINGS)
    for chosen in choices:
        own = np.where(chosen, near, np.nan)
        yield np.column_stack([lowest(own), highest(own) + 1]).astype(np.int64)


def two_level_gap(values: Floats) -> Floats:
    """The distance between the two levels of each series that now flips between two, or NaN."""
    recent = values[:, -RECENT_POINTS:]
    low, high = quantile(recent, 0.1), quantile(recent, 0.9)
    share = (recent - low[:, None]) / _nonzero(high - low)[:, None]
    between = (np.abs(share - 0.5) < 1 / 6).sum(axis=1)
    flips = (np.abs(np.diff(np.sign(share - 0.5))) == 2).sum(axis=1)
    is_split = (between <= _SHARE_BETWEEN_LEVELS * count(recent)) & (flips >= _FEWEST_FLIPS)
    return np.where(is_split & (count(recent) >= RECENT_POINTS / 2), high - low, np.nan)


def newest_of_last_level(values: Floats, starts: Flags) -> Floats:
    """The median of each series' newest values since its last step."""
    return median(_last_level(values[:, -_NEWEST_POINTS:], starts[:, -_NEWEST_POINTS:]))


def newest_departure(values: Floats, starts: Flags) -> Floats:
    """How far each series' newest values lie from its last level, if they have clearly left it."""
    departure = newest_of_last_level(values, starts) - median(_last_level(values, starts))
    return np.where(np.abs(departure) > CAP / 2, departure, 0)


def _last_level(values: Floats, starts: Flags) -> Floats:
    segment = np.cumsum(starts, axis=1)
    return np.where(segment == segment[:, -1:], values, np.nan)
