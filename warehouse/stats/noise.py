"""Estimates of how much a series varies when nothing has changed.

There are three, because their users need different things:

- `noise_of` serves `check`, and `compare` when there is history. Outliers count in full, because
  the next outlier would be a false alarm.
- `noise_from_differences` serves `changes`. It ignores outliers, which the search for steps
  deals with itself, and which would otherwise hide small steps.
- `relative_spread` serves `compare` when there is no history, so the values have no order.
"""

from dataclasses import dataclass

import numpy as np

from benchhouse.warehouse.stats.arrays import (
    Floats,
    count,
    median,
    median_after,
    median_before,
    preceding,
    quantile,
)

# How many values give the level before a point, and the level after it.
RECENT, LOOK_AHEAD = 5, 3
# Outliers count as rare in a series that has at most this many.
MOST_RARE_OUTLIERS = 3
# A shift of level is clear at 5 times the ordinary move, and a value is an outlier at 10 times.
# The ordinary move is the noise or, where outliers would inflate that, this quantile of the moves.
CLEAR_SHIFT, OUTLIER, ORDINARY = 5, 10, 0.8
# However constant a series has been, its noise is at least this, for `check` and for `changes`.
_FLOOR, _FLOOR_FOR_STEPS = 0.001, 0.003
# For normal noise, these are the standard deviation over the residuals' RMS, and the variance of
# its logarithm times the number of residuals. A test checks both against a simulation.
_TO_SIGMA, _SAMPLING_VARIANCE = 1.17, 0.8
# The median distance between two normal values, and their interquartile range, in sigmas.
_MEDIAN_DISTANCE, _NORMAL_IQR = 0.954, 1.349
# A suite needs this many series for them to say something about each other.
FEWEST_ALIKE = 20
_LAGS = (1, 2, 3)


@dataclass(frozen=True)
class Noise:
    sigma: Floats
    uncertainty: Floats  # the standard error of log(sigma), which is large for a short history


def levels_around(history: Floats) -> tuple[Floats, Floats]:
    """Return the level before each value, and the level after it."""
    return median_before(history, RECENT), median_after(history, LOOK_AHEAD)


def residuals(history: Floats, levels: tuple[Floats, Floats] | None = None) -> Floats:
    """Return each value's distance from the nearer of the levels before and after it.

    An outlier is far from both. The values around a real step are close to one of the two, so a
    step adds no noise. The newest value could be either, so its residual is NaN.
    """
    before, after = levels or levels_around(history)
    back, ahead = history - before, history - after
    return np.minimum(np.abs(back, out=back), np.abs(ahead, out=ahead), out=back)


def without_rare_outliers(residuals: Floats) -> Floats:
    """Replace outliers with NaN, in the series that have only a few."""
    outliers = residuals > OUTLIER * np.hypot(quantile(residuals, ORDINARY), _FLOOR)[:, None]
    rare = outliers.sum(axis=1, keepdims=True) <= MOST_RARE_OUTLIERS
    return np.where(outliers & rare, np.nan, residuals)


def noise_of(residuals: Floats) -> Noise:
    sizes = np.fmax(residuals, 0)  # which turns NaN into 0
    return pooled_noise(np.einsum("ij,ij->i", sizes, sizes), count(residuals).astype(np.float64))


def pooled_noise(squares: Floats, counts: Floats) -> Noise:
    """Estimate noise from each series' sum of squared residuals and their number.

    Each estimate is shrunk towards the suite's mean: almost fully if the series differ no more
    than sampling error explains, and hardly at all if they differ much more.
    """
    known = counts > 0
    counts = np.maximum(counts, 1)
    sampling = _SAMPLING_VARIANCE / counts
    # The gate passes a column for each past run, so this works in place.
    logs = np.maximum(squares, 0) * (_TO_SIGMA**2 / counts)
    logs += _FLOOR**2
    np.log(logs, out=logs)
    logs /= 2
    if len(logs) >= FEWEST_ALIKE:
        mean, mean_sampling = logs.mean(axis=0), sampling.mean(axis=0)
        logs -= mean
        variance = np.einsum("i...,i...->...", logs, logs) / len(logs)
        # This is kept above zero, so that a series' own estimate always has some weight.
        between_series = np.maximum(variance - mean_sampling, mean_sampling / 2)
        weight = between_series / (between_series + sampling)
        logs *= weight
        logs += mean
        sampling = weight * sampling
    sigma = np.exp(logs, out=logs)
    return Noise(sigma if known.all() else np.where(known, sigma, np.nan), np.sqrt(sampling))


def noise_from_differences(history: Floats) -> Floats:
    """Estimate a standard deviation from the median distance between nearby values."""
    # Direct neighbours alone would understate noise that lasts for a few runs.
    earlier = preceding(history, max(_LAGS))
    distance = np.mean([median(np.abs(history - earlier[..., -lag])) for lag in _LAGS], axis=0)
    return np.asarray(np.hypot(distance / _MEDIAN_DISTANCE, _FLOOR_FOR_STEPS))


def robust_deviation(values: Floats) -> Floats:
    """Estimate a standard deviation from the interquartile range."""
    return (quantile(values, 0.75) - quantile(values, 0.25)) / _NORMAL_IQR


def relative_spread(values: Floats) -> Floats:
    """Return `robust_deviation` as a fraction of the median."""
    with np.errstate(divide="ignore", invalid="ignore"):
        width = robust_deviation(values)
        return np.where(count(values) > 1, width / np.abs(median(values)), np.nan)
