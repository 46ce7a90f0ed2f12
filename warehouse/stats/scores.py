"""Scores: how far a new value lies above its series' recent values, in standard deviations."""

import numpy as np

from benchhouse.warehouse.stats.arrays import Floats, count, highest, median, pick
from benchhouse.warehouse.stats.noise import RECENT

_SEEN_SHARE, _SEEN_DISCOUNT = 0.75, 1.5
_SAME_LEVEL, _CLEAR_DROP = 5, 6  # standard deviations
_RUNS_THAT_SHOW_A_DROP = 2
# The highest of 1, 2, ... 5 normal values, plus this, is exceeded about as rarely as that of five.
_ALLOWANCE = np.array([2.1, 0.9, 0.45, 0.2, 0])


def agreed_value(runs: Floats) -> Floats:
    """Return the level that more than two thirds of the runs reach: the lowest of up to three."""
    return pick(np.sort(runs, axis=1), (count(runs) - 1) // 3)


def majority_value(runs: Floats) -> Floats:
    """Return the level that more than half of the runs reach."""
    return pick(np.sort(runs, axis=1), (count(runs) - 1) // 2)


def score_of(history: Floats, value: Floats, sigma: Floats) -> Floats:
    recent = history[:, -RECENT:]
    return discounted_score(value, median(recent), _high(recent, sigma), highest(history), sigma)


def value_with_score(history: Floats, score: Floats, sigma: Floats) -> Floats:
    """Return the lowest value to which `score_of` gives this score, which must be positive."""
    recent = history[:, -RECENT:]
    level, high = median(recent), _high(recent, sigma)
    unseen = level + (highest(history) - level) / _SEEN_SHARE
    return np.clip(unseen, high + score * sigma, high + _SEEN_DISCOUNT * score * sigma)


def _high(recent: Floats, sigma: Floats) -> Floats:
    high = highest(recent)
    # Just after a step, few runs are at the new level, and their highest is likely too low.
    at_level = np.count_nonzero(recent >= (high - _SAME_LEVEL * sigma)[:, None], axis=1)
    return np.asarray(high + _ALLOWANCE[at_level - 1] * sigma)


def discounted_score(
    value: Floats, level: Floats, high: Floats, highest_ever: Floats, sigma: Floats
) -> Floats:
    """Score `value` against `high`, and lower the score if the series has come near it before."""
    seen = highest_ever >= level + _SEEN_SHARE * (value - level)
    return (value - high) / sigma / np.where(seen, _SEEN_DISCOUNT, 1)


def since_improvement(history: Floats, sigma: Floats) -> Floats:
    """Drop the recent values from before a clear improvement, so that undoing it scores high."""
    ceiling = (highest(history[:, -_RUNS_THAT_SHOW_A_DROP:]) + _CLEAR_DROP * sigma)[:, None]
    recent = history[:, -RECENT:]
    return np.hstack([history[:, :-RECENT], np.where(recent > ceiling, np.nan, recent)])
