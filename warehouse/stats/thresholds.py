"""How high a score must be, so that a whole check keeps to its false-alarm rate."""

import math
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchhouse.warehouse.stats.arrays import Floats, Integers, highest
from benchhouse.warehouse.stats.noise import RECENT
from benchhouse.warehouse.stats.past import Past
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


def past_false_alarms(past: Past, least_rise: Floats, runs: int) -> tuple[Floats, Floats]:
    """Return the score of each past false alarm, or else 0, and the noise that it was scored by.

    Each window of `runs` past values is scored as if it were new. If the series then came back
    down, that score would have been a false alarm. A rise that lasted was real.
    """
    history = past.values
    # A window can be scored if it has a full set of recent values before it, and a value after it.
    starts = slice(RECENT, max(history.shape[1] - runs, RECENT))

    def shifted(values: NDArray[Any], by: int) -> NDArray[Any]:
        return values[:, starts.start + by : starts.stop + by]

    value = reduce(np.minimum, (shifted(history, n) for n in range(runs)))
    level, later = past.before[:, starts], shifted(past.after, runs - 1)
    # The scored window is left out of its own noise estimate, and of the series' highest value.
    sigma = past.noise_without(runs)[:, starts]
    absent = np.isnan(history)
    gaps = (shifted(absent, -n) for n in range(1, RECENT + 1))
    scorable = ~reduce(np.logical_or, gaps, np.isnan(later))
    rose = np.flatnonzero(scorable & (value - level >= least_rise[:, None]))
    row, column = np.divmod(rose, max(value.shape[1], 1))
    came_down = later[row, column] < (level[row, column] + value[row, column]) / 2
    cells = row, column = row[came_down], column[came_down]
    firsts = row * history.shape[1] + column
    high = reduce(np.fmax, (history.take(firsts + n) for n in range(RECENT)))
    highest_ever = _highest_outside(history, row, column + RECENT, runs)
    scores = np.zeros(value.shape)
    scores[cells] = Baseline(level[cells], high, highest_ever, sigma[cells]).score(value[cells])
    scored = scorable.any(axis=0)
    return (scores, sigma) if scored.all() else (scores[:, scored], sigma[:, scored])


def _highest_outside(history: Floats, row: Integers, start: Integers, width: int) -> Floats:
    """Return each of these rows' highest value outside the `width` columns from its `start`."""
    found = highest(history)[row]
    inside = history[row[:, None], start[:, None] + np.arange(width)]
    own = np.flatnonzero(highest(inside) == found)
    offsets = np.arange(history.shape[1]) - start[own, None]
    found[own] = highest(np.where((offsets < 0) | (offsets >= width), history[row[own]], np.nan))
    return found


def empirical_thresholds(
    alarms: Floats, sigma: Floats, noise: Floats, together: int, chance: float
) -> Floats:
    """Return the score that `together` false alarms of one past run exceeded with this chance."""
    if not alarms.size:
        return np.zeros(len(noise))

    def exceeded(scores: Floats, chance: float) -> float:
        if together > 1:
            ordered = np.sort(np.partition(scores.T.copy(), -together)[:, -together])
        else:
            ordered = np.sort(scores.max(axis=0))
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
