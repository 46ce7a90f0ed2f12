"""The rule for series with under eight runs of history. docs/method.md explains it."""

import numpy as np

from benchhouse.warehouse.core.policy import FEWEST_RUNS
from benchhouse.warehouse.stats.arrays import (
    Floats,
    Integers,
    count,
    highest,
    median,
    quantile,
)

_CLEAR = 3  # standard deviations
# What one past run and one new run add to a margin, as a multiple of it: for each tenfold
# increase in the number of series, at least, and at most.
_EXTRA_PER_DECADE, _LEAST_EXTRA, _MOST_EXTRA = 1.5, 0.75, 2.5
# A suite's noise is taken from at least this many series, and its outliers from at least this many.
_FEWEST_FOR_NOISE, _FEWEST_FOR_OUTLIERS = 8, 3
# The upper quartile of the difference between two normal values, in standard deviations.
_QUARTILE_OF_DIFFERENCE = 0.954


def margins(
    past: Floats, new: Floats, group: Integers, threshold: Floats, false_alarm_rate: float
) -> Floats:
    """Return the fraction by which the runs must be slower than every past run, or faster.

    Values are on a relative scale, and higher is worse.
    """
    short, runs = count(past) < FEWEST_RUNS, count(new)
    recent = past[:, -FEWEST_RUNS:]
    freedom = count(recent) - 1
    squares = np.nansum((recent - np.nanmean(recent, axis=1, keepdims=True)) ** 2, axis=1)
    noise, outlier = np.sqrt(squares / np.maximum(freedom, 1)), np.zeros(len(past))
    moves, chances = median(new) - past[:, -1], np.full(len(past), len(past))
    for number in np.unique(group[short]):
        rows = group == number
        if rows.sum() >= _FEWEST_FOR_NOISE:
            suite = _suite_noise(noise[rows & (freedom > 0)], moves[rows])
            # The suite's noise counts as much as one more run of the series' own.
            noise[rows] = np.sqrt((squares[rows] + suite**2) / (freedom[rows] + 1))
            # A suite that slowed as a whole is one event, not the worst of many series.
            chances[rows & (np.median(moves[rows]) >= np.log1p(threshold))] = 1
        outlier[rows] = _suite_outlier(past[rows], false_alarm_rate / short.sum())
    extra = np.clip(_EXTRA_PER_DECADE * np.log10(chances), _LEAST_EXTRA, _MOST_EXTRA)
    margin = np.maximum(threshold, _CLEAR * noise) * (1 + extra / (count(recent) * runs))
    # An outlier seldom repeats, so it explains only a single run.
    return np.asarray(np.where(runs == 1, np.maximum(margin, np.expm1(outlier)), margin))


def _suite_noise(known: Floats, moves: Floats) -> float:
    """Return the median of the series' noise, or failing that, estimate it from their moves."""
    if len(known) >= _FEWEST_FOR_NOISE:
        return float(np.median(known))
    # Noise moves many series each way, and a regression does not.
    low, high = np.quantile(moves, [0.25, 0.75])
    return max(float(min(-low, high)), 0) / _QUARTILE_OF_DIFFERENCE


def _suite_outlier(past: Floats, chance: float) -> float:
    """Return how far a past value rose above both of its neighbours, with this chance."""
    rises = past[:, 1:-1] - np.maximum(past[:, :-2], past[:, 2:])
    rises = rises[count(rises) > 0]
    if len(rises) < _FEWEST_FOR_OUTLIERS:
        return 0
    # One or two erratic series say nothing about the rest.
    most = np.sort(highest(rises))[-_FEWEST_FOR_OUTLIERS]
    return float(min(np.nanquantile(rises, 1 - chance), most))


def beyond(value: Floats, margin: Floats, least: Floats) -> Floats:
    """Raise a value by a margin, and by at least the fraction `least`.

    A negative value rises towards zero, so it is divided: a rate that halves is 100% slower.
    """
    fraction = np.where(value < 0, np.maximum(margin / (1 + margin), least), margin)
    with np.errstate(over="ignore"):
        return np.asarray(value + fraction * np.abs(value))


def samples_apart(old: Floats, new: Floats, value: Floats) -> Floats:
    """Return what `value` would be if its samples, `new`, lay just above the `old` ones.

    That is where their interquartile ranges no longer overlap.
    """
    top, bottom = quantile(old, 0.75), quantile(new, 0.25)
    with np.errstate(all="ignore"):
        same_sign = (top * value > 0) & (bottom * value > 0)
        return np.where(same_sign, value * (top / bottom), value + top - bottom)
