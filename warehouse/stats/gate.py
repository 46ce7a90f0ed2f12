"""Whether new values are worse than their series' history. docs/method.md explains the rule."""

from dataclasses import dataclass

import numpy as np

from benchhouse.warehouse.stats import thresholds
from benchhouse.warehouse.stats.arrays import Flags, Floats, count, median
from benchhouse.warehouse.stats.noise import RECENT, noise_of, residuals, without_rare_outliers
from benchhouse.warehouse.stats.scores import (
    agreed_value,
    majority_value,
    score_of,
    since_improvement,
    value_with_score,
)

# A suspect is `regressed` once this many runs agree on it.
DECISIVE_RUNS = 3
_LEAST_SUSPECT_SCORE = 2.0
# Against a history without outliers, two runs must reach this many times the threshold for one.
_TWO_RUN_MARGIN = 2.0
# Normal noise may use only this share of the false-alarm rate, since real noise has heavier tails.
_NORMAL_SHARE = 0.2


@dataclass(frozen=True)
class WholeCheck:
    """The false-alarm rate of a check, and the numbers of series and suites that share it."""

    false_alarm_rate: float
    series: int
    suites: int


@dataclass(frozen=True)
class Scores:
    """The outcome for each series. Sizes are in the units of the history that was scored."""

    regressed: Flags
    suspect: Flags
    improved: Flags
    noise: Floats
    trimmed_noise: Floats  # without rare outliers
    detectable: Floats  # how far above its usual level the runs must lie to be `regressed`


def score_suite(history: Floats, runs: Floats, least_rise: Floats, check: WholeCheck) -> Scores:
    """Judge one suite on one machine. Values are on a relative scale, and higher is worse."""
    errors = residuals(history)
    noise = noise_of(errors)
    run_counts = np.clip(count(runs), 1, DECISIVE_RUNS)
    # A check can fail twice: on the first run, and on the run that confirms a suspect.
    rate = check.false_alarm_rate / 2
    per_series, per_suite = _NORMAL_SHARE * rate / check.series, rate / check.suites
    once_in_a_check = thresholds.normal_thresholds(1 / check.series, 1, noise.uncertainty)
    suspect_threshold = np.maximum(once_in_a_check, _LEAST_SUSPECT_SCORE)

    def threshold_for(n: int) -> Floats:
        return np.maximum(
            thresholds.normal_thresholds(per_series, n, noise.uncertainty),
            thresholds.empirical_thresholds(history, errors, noise.sigma, least_rise, n, per_suite),
        )

    threshold = one_run_threshold = np.maximum(threshold_for(1), suspect_threshold)
    for number in np.unique(run_counts[run_counts > 1]).tolist():
        threshold = np.where(run_counts == number, threshold_for(number), threshold)

    value = agreed_value(runs)
    score = score_of(history, value, noise.sigma)
    # A past outlier rightly keeps one run from failing the check, but it must not hide a
    # regression that repeats. So the runs are also scored against a history without outliers.
    trimmed, trimmed_noise = _trimmed(history, median(runs))
    trimmed_score = np.maximum(score, score_of(trimmed, value, trimmed_noise))
    majority_score = score_of(trimmed, majority_value(runs), trimmed_noise)
    confirming = np.select(
        [run_counts == 1, run_counts < DECISIVE_RUNS],
        [np.inf, _TWO_RUN_MARGIN * one_run_threshold],
        suspect_threshold,
    )
    limit = value_with_score(history, np.minimum(threshold, confirming), noise.sigma)
    if (run_counts > 1).any():
        slower, slower_noise = _trimmed(history, limit)
        limit = np.fmin(limit, value_with_score(slower, confirming, slower_noise))
    recent = history[:, -RECENT:]
    suspect = trimmed_score >= suspect_threshold
    # Far more suspects than the suite has ever had outliers at once need no second run.
    suspects = np.count_nonzero(suspect & (value - median(recent) >= least_rise))
    least_outlier = np.maximum(least_rise, suspect_threshold * trimmed_noise)
    widespread = suspects >= thresholds.widespread_count(history, errors, least_outlier)
    return Scores(
        regressed=(score >= threshold) | (trimmed_score >= confirming) | (suspect & widespread),
        suspect=suspect | (majority_score >= suspect_threshold),
        improved=score_of(-history, agreed_value(-runs), noise.sigma) >= threshold,
        noise=noise.sigma,
        trimmed_noise=trimmed_noise,
        detectable=limit - median(recent),
    )


def _trimmed(history: Floats, newest: Floats) -> tuple[Floats, Floats]:
    """Return the history without rare outliers or runs from before a speed-up, and its noise."""
    trimmed = without_rare_outliers(history, newest)
    noise = noise_of(residuals(trimmed)).sigma
    return since_improvement(trimmed, noise), noise
