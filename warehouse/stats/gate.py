"""Whether new values are worse than their series' history. docs/method.md explains the rule."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from warehouse.stats import noise
from warehouse.stats.arrays import (
    Flags,
    Floats,
    count,
    following,
    highest,
    median,
    pick,
    preceding,
)
from warehouse.stats.noise import LOOK_AHEAD, RECENT
from warehouse.stats.thresholds import normal_threshold

# With this many runs that agree, a suspect is settled.
DECISIVE_RUNS = 3
_LEAST_SUSPECT_SCORE = 2.0
# A level counts as seen before if an earlier value rose this share of the way to it.
_SEEN_SHARE = 0.75
_SEEN_DISCOUNT = 1.5
_CALM_MARGIN = 2.0
_SMALLEST_CROWD, _CROWD_FACTOR = 20, 4
_TAIL = 5
_CLEAR_DROP, _HELD = 6, 2  # standard deviations, for this many runs
# Normal noise may use only this much of the budget, since real noise always has heavier tails.
_NORMAL_SHARE = 0.2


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


@dataclass(frozen=True)
class Scores:
    """For each series, in the units of the history given. Higher is worse."""

    regressed: Flags
    suspect: Flags
    improved: Flags
    noise: Floats
    # With rare spikes set aside.
    calm_noise: Floats
    # How far above its usual level one run must lie to be `regressed`.
    detectable: Floats


def score_suite(history: Floats, runs: Floats, least_rise: Floats, budget: Budget) -> Scores:
    """Judge the series of one suite on one machine. Both matrices are on a relative scale."""
    distances = noise.blips(history)
    estimate = noise.noise_of(distances)
    run_counts = np.clip(count(runs), 1, DECISIVE_RUNS)
    rarely = _NORMAL_SHARE * budget.per_verdict / budget.series_in_check
    suspect_bar = np.maximum(
        _normal_bars(1 / budget.series_in_check, 1, estimate.uncertainty), _LEAST_SUSPECT_SCORE
    )

    def bar_for(number: int) -> Floats:
        replayed = _replayed_bar(history, distances, least_rise, number, budget)
        return np.maximum(_normal_bars(rarely, number, estimate.uncertainty), replayed)

    one_run_bar = np.maximum(bar_for(1), suspect_bar)
    bar = one_run_bar
    for number in np.unique(run_counts[run_counts > 1]).tolist():
        bar = np.where(run_counts == number, bar_for(number), bar)

    value = agreed_value(runs)
    score = _score(history, value, estimate.sigma)
    # A past spike rightly keeps one run from failing the check, but must not hide a regression.
    calm = noise.without_rare_spikes(history, median(runs))
    calm_noise = noise.noise_of(noise.blips(calm)).sigma
    calm_score = np.maximum(score, _score(_since_a_drop(calm, calm_noise), value, calm_noise))
    confirming_bar = np.select(
        [run_counts == 1, run_counts < DECISIVE_RUNS],
        [np.inf, _CALM_MARGIN * one_run_bar],
        suspect_bar,
    )
    recent = history[:, -RECENT:]
    suspect = calm_score >= suspect_bar
    crowd = np.count_nonzero(suspect & (value - median(recent) >= least_rise))
    is_crowd = crowd >= _crowd_size(
        history, distances, np.maximum(least_rise, suspect_bar * calm_noise)
    )
    return Scores(
        regressed=(score >= bar) | (calm_score >= confirming_bar) | (suspect & is_crowd),
        suspect=suspect,
        improved=_score(-history, agreed_value(-runs), estimate.sigma) >= bar,
        noise=estimate.sigma,
        calm_noise=calm_noise,
        detectable=highest(recent) - median(recent) + one_run_bar * estimate.sigma,
    )


def _crowd_size(history: Floats, distances: Floats, least: Floats) -> int:
    """How many suspects at once are too many for chance: far more than ever spiked together."""
    spiked = (distances >= least[:, None]) & (history > median(preceding(history, RECENT)))
    return max(_SMALLEST_CROWD, _CROWD_FACTOR * int(spiked.sum(axis=0).max()))


def _since_a_drop(history: Floats, sigma: Floats) -> Floats:
    """Forget the recent values from before a clear improvement, so that undoing it shows."""
    ceiling = (highest(history[:, -_HELD:]) + _CLEAR_DROP * sigma)[:, None]
    recent = history[:, -RECENT:]
    return np.hstack([history[:, :-RECENT], np.where(recent > ceiling, np.nan, recent)])


def agreed_value(runs: Floats) -> Floats:
    """The level that the runs agree on: their lowest, or from four runs on, nearly that."""
    return pick(np.sort(runs, axis=1), (count(runs) - 1) // 3)


def _score(history: Floats, value: Floats, sigma: Floats) -> Floats:
    recent = history[:, -RECENT:]
    return _discounted(value, median(recent), highest(recent), highest(history), sigma)


def _discounted(
    value: Floats, level: Floats, high: Floats, record: Floats, sigma: Floats
) -> Floats:
    seen = record >= level + _SEEN_SHARE * (value - level)
    return (value - high) / sigma / np.where(seen, _SEEN_DISCOUNT, 1)


def _normal_bars(chance: float, runs: int, uncertainty: Floats) -> Floats:
    distinct, which = np.unique(np.round(uncertainty, 2), return_inverse=True)
    bars: Floats = np.array([normal_threshold(chance, runs, e) for e in distinct.tolist()])[which]
    return bars


def _replayed_bar(
    history: Floats, distances: Floats, least_rise: Floats, runs: int, budget: Budget
) -> float:
    """The score that this suite's own past false alarms stayed under, but for the budget.

    Each stretch of `runs` past values is scored as if it were new. If the series then came
    back down, that score would have been a false alarm. A rise that lasted was real.
    """

    def stretches(values: Floats) -> Floats:
        return sliding_window_view(values, runs, axis=1)

    value = stretches(history).min(axis=2)
    width = value.shape[1]
    before = preceding(history, RECENT)[:, :width]
    level, later = median(before), median(following(history, LOOK_AHEAD))[:, runs - 1 :]
    # A spike must not excuse itself, so the noise and the record are taken without it.
    squares = np.nan_to_num(distances**2)
    sigma = noise.estimate(
        squares.sum(axis=1, keepdims=True) - stretches(squares).sum(axis=2),
        (count(distances)[:, None] - count(stretches(distances))).astype(np.float64),
    ).sigma
    earlier = np.fmax.accumulate(preceding(history, 1)[..., 0], axis=1)[:, :width]
    afterwards = np.fmax.accumulate(following(history, 1)[:, ::-1, 0], axis=1)[:, ::-1]
    record = np.fmax(earlier, afterwards[:, runs - 1 :])
    scores = _discounted(value, level, highest(before), record, sigma)
    replayable = (count(before) == RECENT) & ~np.isnan(later)
    false_alarm = (
        replayable & (value - level >= least_rise[:, None]) & (later < (level + value) / 2)
    )
    worst = np.where(false_alarm, scores, 0).max(axis=0)[replayable.any(axis=0)]
    allowed = budget.per_verdict / budget.suites_in_check
    return _exceeded_with_chance(worst, allowed) if len(worst) else 0.0


def _exceeded_with_chance(scores: Floats, chance: float) -> float:
    """The highest of n is beaten once in n + 1. For less, the tail is taken as exponential."""
    beyond = 1 / (chance * (len(scores) + 1))
    if beyond <= 1:
        return float(np.quantile(scores, 1 - chance))
    top = np.sort(scores)[-_TAIL:]
    return float(top[-1] + (top.mean() - top[0]) * np.log(beyond))
