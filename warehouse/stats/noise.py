"""How much each series moves from run to run when nothing has changed."""

from dataclasses import dataclass

import numpy as np

from benchhouse.warehouse.stats.arrays import (
    Floats,
    count,
    following,
    narrow_median,
    preceding,
    quantile,
)

RECENT = 5
LOOK_AHEAD = 3
# No series is trusted to better than this, however constant it has been.
FLOOR = 0.001
# For normal noise: what turns the blips' RMS into a standard deviation, and the variance of its
# logarithm times the number of blips. A test holds both against a simulation.
_TO_SIGMA = 1.17
_SAMPLING_VARIANCE = 0.8
_SPIKE = 10  # times an ordinary blip
MOST_RARE_SPIKES = 3
_FEWEST_TO_POOL = 20


@dataclass(frozen=True)
class Noise:
    sigma: Floats
    # The standard error of log(sigma): a short history leaves the noise itself uncertain.
    uncertainty: Floats


def blips(history: Floats) -> Floats:
    """How far each value lies from the nearer of the levels before and after it.

    A spike counts in full. A real step does not count at all, since its values agree with one
    side. The newest value could be either, so it is left out.
    """
    before = np.abs(history - narrow_median(preceding(history, RECENT)))
    after = np.abs(history - narrow_median(following(history, LOOK_AHEAD)))
    distance: Floats = np.minimum(before, after)
    return distance


def without_rare_spikes(history: Floats, newest: Floats) -> Floats:
    """The history with each spike put back to its level, in series that have only a few.

    Higher is worse. `newest` is what came next, which tells whether a last rise was a spike.
    """
    levels = narrow_median(preceding(history, RECENT))
    followed = blips(np.column_stack([history, newest]))[:, :-1]
    # A fall that `newest` undoes is left standing: the undoing may be the regression.
    distances = np.where(history > levels, followed, blips(history))
    ordinary = np.hypot(quantile(distances, 0.8), FLOOR)[:, None]
    spikes = distances > _SPIKE * ordinary
    rare = spikes.sum(axis=1, keepdims=True) <= MOST_RARE_SPIKES
    return np.where(spikes & rare, levels, history)


def estimate(squares: Floats, counts: Floats) -> Noise:
    """From each series' sum of squared blips and their number. The first axis is the series.

    Each estimate is drawn towards the suite's as far as the series are alike: almost all the
    way if they differ no more than chance explains, and hardly at all otherwise.
    """
    known = counts > 0
    counts = np.maximum(counts, 1)
    own = np.log(np.hypot(_TO_SIGMA * np.sqrt(np.maximum(squares, 0) / counts), FLOOR))
    sampling = _SAMPLING_VARIANCE / counts
    if len(own) < _FEWEST_TO_POOL:
        return Noise(np.where(known, np.exp(own), np.nan), np.sqrt(sampling))
    chance = sampling.mean(axis=0)
    # Never zero, so that a series keeps some say of its own.
    real_spread = np.maximum(own.var(axis=0) - chance, chance / 2)
    weight = real_spread / (real_spread + sampling)
    pooled = weight * own + (1 - weight) * own.mean(axis=0)
    return Noise(np.where(known, np.exp(pooled), np.nan), np.sqrt(weight * sampling))


def noise_of(distances: Floats) -> Noise:
    return estimate(np.nansum(distances**2, axis=1), count(distances).astype(np.float64))
