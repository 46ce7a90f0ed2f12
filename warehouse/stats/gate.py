"""Whether new values are worse than their series' history. docs/method.md explains the rule."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchhouse.warehouse.stats import thresholds
from benchhouse.warehouse.stats.arrays import Flags, Floats, count, highest, median
from benchhouse.warehouse.stats.noise import OUTLIER, RECENT
from benchhouse.warehouse.stats.past import Past
from benchhouse.warehouse.stats.scores import Baseline, agreed_value, just_stepped, majority_value

# A suspect is `regressed` once this many runs agree on it.
DECISIVE_RUNS = 3
_LEAST_SUSPECT_SCORE = 2.0
# Besides single series, groups of 4, 16, 64 and so on that rise together have thresholds.
_GROUP_STEP = 4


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
    noise: Floats
    stepped: Flags  # whether the newest value in the history is a new level
    detectable: Floats  # how far above its usual level the runs must lie to be `regressed`


def score_suite(past: Past, runs: Floats, least_rise: Floats, check: WholeCheck) -> Scores:
    """Judge one suite on one machine. Values are on a relative scale, and higher is worse."""
    return _scores(
        past, runs, least_rise, check, partial(thresholds.past_false_alarms, past, least_rise)
    )


def find_regressed(past: Past, runs: Floats, least_rise: Floats, check: WholeCheck) -> Scores:
    """As `score_suite`, but only `regressed` and `stepped` are sure to be the same.

    Past false alarms are slow to find and only raise the thresholds, so they are left out if
    nothing is `regressed` without them.
    """
    none = np.empty((len(runs), 0))
    scores = _scores(past, runs, least_rise, check, lambda _: (none, none))
    return score_suite(past, runs, least_rise, check) if scores.regressed.any() else scores


def _scores(
    past: Past,
    runs: Floats,
    least_rise: Floats,
    check: WholeCheck,
    false_alarms_of: Callable[[int], tuple[Floats, Floats]],
) -> Scores:
    noise, trimmed_noise = past.noise, past.trimmed_noise
    # Of the values before the recent ones, a baseline needs only the highest.
    history = np.array([highest(past.values[:, :-RECENT]), *past.values[:, -RECENT:].T]).T
    whole = Baseline.of(history, noise.sigma)
    run_counts = np.clip(count(runs), 1, DECISIVE_RUNS)
    false_alarms = {n: false_alarms_of(n) for n in np.unique(run_counts).tolist()}
    once_in_a_check = thresholds.normal_thresholds(1 / check.series, 1, noise.uncertainty)
    suspect_threshold = np.maximum(once_in_a_check, _LEAST_SUSPECT_SCORE)
    # A check can fail twice: on the first run, and on the run that confirms a suspect.
    rate = check.false_alarm_rate / 2

    def threshold_for(together: int) -> Floats:
        """Return the score that this many series must reach, each with its number of runs."""
        per_series = thresholds.MINOR_SHARE * rate * together / check.series
        per_suite = rate / check.suites * (1 if together == 1 else thresholds.MINOR_SHARE)
        found = np.zeros(len(history))
        for n, alarms in false_alarms.items():
            own = np.maximum(
                thresholds.normal_thresholds(per_series, n, noise.uncertainty),
                thresholds.empirical_thresholds(*alarms, noise.sigma, together, per_suite),
            )
            found = np.where(run_counts == n, own, found)
        # Only a series whose own runs agree can be `regressed` at less than a suspect's score.
        repeated = (together == 1) & (run_counts > 1)
        return np.where(repeated, found, np.maximum(found, suspect_threshold))

    def trimmed(value: Floats) -> Baseline:
        """Leave out the recent values that lie far above the present level."""
        level = np.where(just_stepped(history, value, trimmed_noise), history[:, -1], whole.level)
        older, recent = np.hsplit(history, [-RECENT])
        kept = np.where(recent > (level + OUTLIER * trimmed_noise)[:, None], np.nan, recent)
        return Baseline.of(np.hstack([older, kept]), trimmed_noise)

    # A past outlier rightly keeps one run from failing the check, but it must not hide a rise that
    # other runs or series confirm. So the runs are also scored against a trimmed history.
    head, value = median(runs), agreed_value(runs)
    without_outliers = trimmed(head)

    def higher_score(value: Floats) -> Floats:
        return np.maximum(whole.score(value), without_outliers.score(value))

    score, threshold = whole.score(value), threshold_for(1)
    confirming = np.where(run_counts < DECISIVE_RUNS, np.inf, suspect_threshold)
    limit = whole.value_with(np.minimum(threshold, confirming))
    limit = np.fmin(limit, trimmed(limit).value_with(confirming))
    risen = (value - whole.level >= least_rise) & (score >= suspect_threshold)
    together = _GROUP_STEP
    while together <= np.count_nonzero(risen):
        lower = threshold_for(together)
        # A few series that are `regressed` by themselves are no evidence against the others.
        members = risen & (score >= lower) & ((together > _GROUP_STEP) | (score < threshold))
        if np.count_nonzero(members) >= together:
            confirming = np.minimum(confirming, lower)
        together *= _GROUP_STEP
    return Scores(
        regressed=(score >= threshold) | (higher_score(value) >= confirming),
        suspect=higher_score(majority_value(runs)) >= suspect_threshold,
        noise=noise.sigma,
        stepped=just_stepped(history, head, trimmed_noise),
        detectable=limit - whole.level,
    )
