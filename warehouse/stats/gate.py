"""Whether new values are worse than their series' history. docs/method.md explains the rule."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from warehouse.stats import noise
from warehouse.stats.arrays import (
    Floats,
    Integers,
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

    noise: Floats
    worse: Floats
    better: Floats
    suspect_bar: Floats
    regressed_bar: Floats
    # How far above its usual level one run must lie to reach `regressed_bar`.
    detectable: Floats


def score_suite(history: Floats, runs: Floats, least_rise: Floats, budget: Budget) -> Scores:
    """Judge the series of one suite on one machine. Both matrices are on a relative scale."""
    distances = noise.blips(history)
    estimate = noise.noise_of(distances)
    run_counts = np.clip(count(runs), 1, DECISIVE_RUNS)
    rarely = _NORMAL_SHARE * budget.per_verdict / budget.series_in_check
    suspect_bar = np.maximum(
        _normal_bars(1 / budget.series_in_check, np.ones_like(run_counts), estimate.uncertainty),
        _LEAST_SUSPECT_SCORE,
    )

    def bar_for(counts: Integers) -> Floats:
        bars = _normal_bars(rarely, counts, estimate.uncertainty)
        for number in np.unique(counts).tolist():
            replayed = _replayed_bar(history, distances, least_rise, number, budget)
            bars[counts == number] = np.maximum(bars[counts == number], replayed)
        return np.where(counts == 1, np.maximum(bars, suspect_bar), bars)

    bars = bar_for(run_counts)
    one_run_bars = bars if (run_counts == 1).all() else bar_for(np.ones_like(run_counts))
    recent = history[:, -RECENT:]
    return Scores(
        noise=estimate.sigma,
        worse=_score(history, agreed_value(runs), estimate.sigma),
        better=_score(-history, agreed_value(-runs), estimate.sigma),
        suspect_bar=suspect_bar,
        regressed_bar=np.where(run_counts == DECISIVE_RUNS, np.minimum(bars, suspect_bar), bars),
        detectable=highest(recent) - median(recent) + one_run_bars * estimate.sigma,
    )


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


def _normal_bars(chance: float, runs: Integers, uncertainty: Floats) -> Floats:
    cases = np.column_stack([runs, np.round(uncertainty, 2)])
    distinct, which = np.unique(cases, axis=0, return_inverse=True)
    bars = np.array([normal_threshold(chance, int(n), error) for n, error in distinct.tolist()])
    chosen: Floats = bars[which.ravel()]
    return chosen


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
    return float(np.quantile(worst, 1 - allowed)) if len(worst) else 0.0
