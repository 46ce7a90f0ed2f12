"""Scores: how far a new value lies above its series' recent values, in standard deviations."""

from dataclasses import dataclass

import numpy as np

from benchhouse.warehouse.stats.arrays import Flags, Floats, count, highest, median, pick
from benchhouse.warehouse.stats.noise import CLEAR_SHIFT, RECENT

# A value that went this share of the way to another has come near it.
_NEAR = 0.75
_SEEN_DISCOUNT = 1.5
# One normal value plus this is exceeded about as rarely as the highest of five.
_ALLOWANCE = 2


def agreed_value(runs: Floats) -> Floats:
    """Return the level that more than two thirds of the runs reach: the lowest of up to three."""
    return pick(np.sort(runs, axis=1), (count(runs) - 1) // 3)


def majority_value(runs: Floats) -> Floats:
    """Return the level that more than half of the runs reach."""
    return pick(np.sort(runs, axis=1), (count(runs) - 1) // 2)


@dataclass(frozen=True)
class Baseline:
    """What a value is scored against."""

    level: Floats
    high: Floats  # the highest recent value
    highest_ever: Floats
    sigma: Floats

    @classmethod
    def of(cls, history: Floats, sigma: Floats) -> "Baseline":
        recent = history[:, -RECENT:]
        level, high = median(recent), highest(recent)
        # Just after a step, few runs are at the new level, and their highest is likely too low.
        allowance = np.where(recent[:, -1] - level > CLEAR_SHIFT * sigma, _ALLOWANCE * sigma, 0)
        return cls(level, high + allowance, highest(history), sigma)

    def score(self, value: Floats) -> Floats:
        """Score `value` against `high`, and lower the score if the series came near it before."""
        seen = self.highest_ever >= self.level + _NEAR * (value - self.level)
        return (value - self.high) / self.sigma / np.where(seen, _SEEN_DISCOUNT, 1)

    def value_with(self, score: Floats) -> Floats:
        """Return the lowest value that gets this score, which must be positive."""
        unseen, rise = self.level + (self.highest_ever - self.level) / _NEAR, score * self.sigma
        return np.clip(unseen, self.high + rise, self.high + _SEEN_DISCOUNT * rise)


def just_stepped(history: Floats, value: Floats, sigma: Floats) -> Flags:
    """Find steps too new to have moved the median, so that the newest value is the level."""
    usual, newest, previous = median(history[:, -RECENT:]), history[:, -1], history[:, -2]
    # The newest value is a new level if the run before it, or `value`, came near it too.
    with np.errstate(divide="ignore", invalid="ignore"):
        repeated = highest((np.stack([previous, value]) - usual).T / (newest - usual)[:, None])
    return np.asarray((np.abs(newest - usual) > CLEAR_SHIFT * sigma) & (repeated > _NEAR))
