"""How far a new value stands above its series' recent ones, in units of noise."""

import numpy as np

from benchhouse.warehouse.stats.arrays import (
    Floats,
    count,
    highest,
    median,
    pick,
)
from benchhouse.warehouse.stats.noise import RECENT

# A level counts as seen before if an earlier value rose this share of the way to it.
_SEEN_SHARE = 0.75
_SEEN_DISCOUNT = 1.5
_SAME_LEVEL = 5  # standard deviations
# Added to the highest of 1, 2, ... 5 normal values, these make a far higher one about as rare as
# it is beside the highest of five.
_ALLOWANCE = np.array([2.1, 0.9, 0.45, 0.2, 0])
_CLEAR_DROP = 6  # standard deviations
_RUNS_THAT_SHOW_A_DROP = 2


def agreed_value(runs: Floats) -> Floats:
    """The level that the runs agree on: their lowest, or from four runs on, nearly that."""
    return pick(np.sort(runs, axis=1), (count(runs) - 1) // 3)


def majority_value(runs: Floats) -> Floats:
    """The level that more than half of the runs reach."""
    return pick(np.sort(runs, axis=1), (count(runs) - 1) // 2)


def score_of(history: Floats, value: Floats, sigma: Floats) -> Floats:
    recent = history[:, -RECENT:]
    high = highest(recent)
    # Just after a step, few runs are at the new level, and their highest is likely too low.
    at_level = np.count_nonzero(recent >= (high - _SAME_LEVEL * sigma)[:, None], axis=1)
    high = high + _ALLOWANCE[at_level - 1] * sigma
    return discounted(value, median(recent), high, highest(history), sigma)


def discounted(value: Floats, level: Floats, high: Floats, record: Floats, sigma: Floats) -> Floats:
    seen = record >= level + _SEEN_SHARE * (value - level)
    return (value - high) / sigma / np.where(seen, _SEEN_DISCOUNT, 1)


def since_a_drop(history: Floats, sigma: Floats) -> Floats:
    """Forget the recent values from before a clear improvement, so that undoing it shows."""
    ceiling = (highest(history[:, -_RUNS_THAT_SHOW_A_DROP:]) + _CLEAR_DROP * sigma)[:, None]
    recent = history[:, -RECENT:]
    return np.hstack([history[:, :-RECENT], np.where(recent > ceiling, np.nan, recent)])
