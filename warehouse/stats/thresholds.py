"""How high a score must be, so that a whole check keeps to its false-alarm rate."""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchhouse.warehouse.stats.arrays import (
    Floats,
    count,
    following,
    highest,
    narrow_median,
    preceding,
)
from benchhouse.warehouse.stats.noise import LOOK_AHEAD, RECENT, pooled_noise
from benchhouse.warehouse.stats.scores import Baseline

# The normal distribution's upper tail, and the grids that `normal_threshold` integrates over.
_GRID = np.linspace(-12, 12, 2401)
_LOG_TAIL = np.log([math.erfc(x / math.sqrt(2)) / 2 for x in _GRID])
_HIGHS = np.linspace(-4, 6, 101)
_ERRORS = np.linspace(-6, 6, 49)

_OUTLIER_CAP = 2  # times the second highest false alarm
_SCORES_IN_TAIL = 5
# A series is quiet if it has at most twice the suite's median noise. If 100 are, they get a
# threshold of their own.
_QUIET, _FEWEST_QUIET = 2, 100
# Each threshold other than a suite's main empirical one gets this share of the false-alarm rate.
MINOR_SHARE = 0.2


def _tail(values: Floats) -> Floats:
    return np.asarray(np.exp(np.interp(values, _GRID, _LOG_TAIL)))


@cache
def normal_threshold(chance: float, runs: int, uncertainty: float) -> float:
    """Return the score that `runs` new values all exceed with this chance, in normal noise.

    A score is the distance above the highest recent value, in estimated standard deviations.
    So this integrates over where that value may lie, and over the error of the estimate.
    """
    highs = np.exp(-(_HIGHS**2) / 2) * (1 - _tail(_HIGHS)) ** (RECENT - 1)
    errors = np.exp(-(_ERRORS**2) / 2)
    high_weights, error_weights = highs / highs.sum(), errors / errors.sum()
    ratios = np.exp(uncertainty * _ERRORS)
    low, high = 0.0, 100.0
    for _ in range(16):
        score = (low + high) / 2
        exceeded = high_weights @ _tail(_HIGHS[:, None] + score * ratios) ** runs @ error_weights
        low, high = (score, high) if exceeded > chance else (low, score)
    return high


def normal_thresholds(chance: float, runs: int, uncertainty: Floats) -> Floats:
    distinct, which = np.unique(np.round(uncertainty, 2), return_inverse=True)
    return np.take([normal_threshold(chance, runs, error) for error in distinct.tolist()], which)


def past_false_alarms(
    history: Floats, residuals: Floats, least_rise: Floats, runs: int
) -> tuple[Floats, Floats]:
    """Return the score of each past false alarm, or else 0, and the noise that it was scored by.

    Each window of `runs` past values is scored as if it were new. If the series then came back
    down, that score would have been a false alarm. A rise that lasted was real.
    """

    def windows(values: Floats) -> Floats:
        return sliding_window_view(values, runs, axis=1)

    value = windows(history).min(axis=2)
    width = value.shape[1]
    before = preceding(history, RECENT)[:, :width]
    level = narrow_median(before)
    later = narrow_median(following(history, LOOK_AHEAD))[:, runs - 1 :]
    # The scored window is left out of its own noise estimate, and of the series' highest value.
    squares = np.nan_to_num(residuals**2)
    sigma = pooled_noise(
        squares.sum(axis=1, keepdims=True) - windows(squares).sum(axis=2),
        (count(residuals)[:, None] - count(windows(residuals))).astype(np.float64),
    ).sigma
    earlier = np.fmax.accumulate(preceding(history, 1)[..., 0], axis=1)[:, :width]
    afterwards = np.fmax.accumulate(following(history, 1)[:, ::-1, 0], axis=1)[:, ::-1]
    highest_ever = np.fmax(earlier, afterwards[:, runs - 1 :])
    scores = Baseline(level, highest(before), highest_ever, sigma).score(value)
    scorable = (count(before) == RECENT) & ~np.isnan(later)
    false_alarm = scorable & (value - level >= least_rise[:, None]) & (later < (level + value) / 2)
    scored = scorable.any(axis=0)
    return np.where(false_alarm, scores, 0)[:, scored], sigma[:, scored]


def empirical_thresholds(
    alarms: Floats, sigma: Floats, noise: Floats, together: int, chance: float
) -> Floats:
    """Return the score that `together` false alarms of one past run exceeded with this chance."""
    if not alarms.size:
        return np.zeros(len(noise))

    def exceeded(scores: Floats, chance: float) -> float:
        ordered = np.sort(np.partition(scores, -together, axis=0)[-together])
        if together == 1:
            # One series' outlier is capped, so that it cannot inflate the threshold for weeks.
            ordered[-1] = min(ordered[-1], _OUTLIER_CAP * ordered[-2:][0])
        return _exceeded_with_chance(ordered, chance)

    threshold = exceeded(alarms, chance)
    # A few very noisy series should not raise the threshold of all the quiet ones.
    limit = _QUIET * np.nanmedian(noise)
    if np.count_nonzero(noise <= limit) < _FEWEST_QUIET:
        return np.full(len(noise), threshold)
    quiet_threshold = exceeded(np.where(sigma <= limit, alarms, 0), MINOR_SHARE * chance)
    return np.where(noise <= limit, min(threshold, quiet_threshold), threshold)


def _exceeded_with_chance(scores: Floats, chance: float) -> float:
    """Return a quantile of sorted scores, extrapolated with an exponential tail if they are few."""
    # The highest of n scores is exceeded once in n + 1 tries.
    times_rarer = 1 / (chance * (len(scores) + 1))
    if times_rarer <= 1:
        return float(np.quantile(scores, 1 - chance))
    top = scores[-_SCORES_IN_TAIL:]
    return float(top[-1] + (top.mean() - top[0]) * np.log(times_rarer))
