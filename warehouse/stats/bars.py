"""How high a score must be, so that a whole check keeps to its false-alarm rate."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchhouse.warehouse.stats import noise
from benchhouse.warehouse.stats.arrays import (
    Floats,
    count,
    following,
    highest,
    narrow_median,
    preceding,
)
from benchhouse.warehouse.stats.noise import LOOK_AHEAD, RECENT
from benchhouse.warehouse.stats.scores import discounted
from benchhouse.warehouse.stats.thresholds import normal_threshold

_SMALLEST_CROWD = 20
_CROWD_FACTOR = 4
# The worst past false alarm counts for at most this many times the next.
_FREAK = 2
# How many of the worst give the shape of the tail.
_TAIL = 5
# Series with at most this many times the median noise may earn a lower bar, if there are enough
# of them to judge by, on this share of the budget.
_QUIET, _FEWEST_QUIET, _QUIET_SHARE = 2, 100, 0.2


@dataclass(frozen=True)
class Budget:
    """What one suite on one machine may spend of a check's false alarms."""

    false_alarm_rate: float
    series_in_check: int
    suites_in_check: int

    @property
    def per_verdict(self) -> float:
        """A check can go red twice: on the first run, and on the run that confirms a suspect."""
        return self.false_alarm_rate / 2


def normal_bars(chance: float, runs: int, uncertainty: Floats) -> Floats:
    distinct, which = np.unique(np.round(uncertainty, 2), return_inverse=True)
    bars: Floats = np.array([normal_threshold(chance, runs, e) for e in distinct.tolist()])[which]
    return bars


def replayed_bar(
    history: Floats,
    distances: Floats,
    own_noise: Floats,
    least_rise: Floats,
    runs: int,
    budget: Budget,
) -> Floats:
    """The score that this suite's own past false alarms stayed under, but for the budget.

    Each stretch of `runs` past values is scored as if it were new. If the series then came
    back down, that score would have been a false alarm. A rise that lasted was real.
    """

    def stretches(values: Floats) -> Floats:
        return sliding_window_view(values, runs, axis=1)

    value = stretches(history).min(axis=2)
    width = value.shape[1]
    before = preceding(history, RECENT)[:, :width]
    level, later = (
        narrow_median(before),
        narrow_median(following(history, LOOK_AHEAD))[:, runs - 1 :],
    )
    # A spike must not excuse itself, so the noise and the record are taken without it.
    squares = np.nan_to_num(distances**2)
    sigma = noise.estimate(
        squares.sum(axis=1, keepdims=True) - stretches(squares).sum(axis=2),
        (count(distances)[:, None] - count(stretches(distances))).astype(np.float64),
    ).sigma
    earlier = np.fmax.accumulate(preceding(history, 1)[..., 0], axis=1)[:, :width]
    afterwards = np.fmax.accumulate(following(history, 1)[:, ::-1, 0], axis=1)[:, ::-1]
    record = np.fmax(earlier, afterwards[:, runs - 1 :])
    scores = discounted(value, level, highest(before), record, sigma)
    replayable = (count(before) == RECENT) & ~np.isnan(later)
    false_alarm = (
        replayable & (value - level >= least_rise[:, None]) & (later < (level + value) / 2)
    )
    alarms = np.where(false_alarm, scores, 0)
    allowed, replayed = budget.per_verdict / budget.suites_in_check, replayable.any(axis=0)
    if not replayed.any():
        return np.zeros(len(history))
    bar = _exceeded_with_chance(alarms.max(axis=0)[replayed], allowed)
    # A few wild series must not dull the rest. Noise is again taken without the spike.
    limit = _QUIET * np.nanmedian(own_noise)
    if np.count_nonzero(own_noise <= limit) < _FEWEST_QUIET:
        return np.full(len(history), bar)
    among_quiet = np.where(sigma <= limit, alarms, 0).max(axis=0)[replayed]
    quiet_bar = _exceeded_with_chance(among_quiet, _QUIET_SHARE * allowed)
    return np.where(own_noise <= limit, min(bar, quiet_bar), bar)


def _exceeded_with_chance(scores: Floats, chance: float) -> float:
    """The highest of n is beaten once in n + 1. For less, the tail is taken as exponential."""
    scores = np.sort(scores)
    # One freak event, such as a runner's bad night, must not deafen a suite for weeks.
    scores[-1] = min(scores[-1], _FREAK * scores[-2:][0])
    beyond = 1 / (chance * (len(scores) + 1))
    if beyond <= 1:
        return float(np.quantile(scores, 1 - chance))
    top = scores[-_TAIL:]
    return float(top[-1] + (top.mean() - top[0]) * np.log(beyond))


def crowd_size(history: Floats, distances: Floats, least: Floats) -> int:
    """How many suspects at once are too many for chance: far more than ever spiked together."""
    spiked = (distances >= least[:, None]) & (history > narrow_median(preceding(history, RECENT)))
    return max(_SMALLEST_CROWD, _CROWD_FACTOR * int(spiked.sum(axis=0).max()))
