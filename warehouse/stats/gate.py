"""Whether new values are worse than their series' history. docs/method.md explains the rule."""

from dataclasses import dataclass

import numpy as np

from benchhouse.warehouse.stats import noise
from benchhouse.warehouse.stats.arrays import (
    Flags,
    Floats,
    count,
    highest,
    median,
)
from benchhouse.warehouse.stats.bars import Budget, crowd_size, normal_bars, replayed_bar
from benchhouse.warehouse.stats.noise import RECENT
from benchhouse.warehouse.stats.scores import agreed_value, majority_value, score_of, since_a_drop

# With this many runs that agree, a suspect is settled.
DECISIVE_RUNS = 3
_LEAST_SUSPECT_SCORE = 2.0
# With spikes set aside, two runs must reach this many times the bar for one.
_CALM_MARGIN = 2.0
# Normal noise may use only this much of the budget, since real noise always has heavier tails.
_NORMAL_SHARE = 0.2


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
        normal_bars(1 / budget.series_in_check, 1, estimate.uncertainty), _LEAST_SUSPECT_SCORE
    )

    def bar_for(number: int) -> Floats:
        replayed = replayed_bar(history, distances, estimate.sigma, least_rise, number, budget)
        return np.maximum(normal_bars(rarely, number, estimate.uncertainty), replayed)

    one_run_bar = np.maximum(bar_for(1), suspect_bar)
    bar = one_run_bar
    for number in np.unique(run_counts[run_counts > 1]).tolist():
        bar = np.where(run_counts == number, bar_for(number), bar)

    value = agreed_value(runs)
    score = score_of(history, value, estimate.sigma)
    # A past spike rightly keeps one run from failing the check, but must not hide a regression.
    calm = noise.without_rare_spikes(history, median(runs))
    calm_noise = noise.noise_of(noise.blips(calm)).sigma
    calm = since_a_drop(calm, calm_noise)
    calm_score = np.maximum(score, score_of(calm, value, calm_noise))
    confirming_bar = np.select(
        [run_counts == 1, run_counts < DECISIVE_RUNS],
        [np.inf, _CALM_MARGIN * one_run_bar],
        suspect_bar,
    )
    recent = history[:, -RECENT:]
    suspect = calm_score >= suspect_bar
    crowd = np.count_nonzero(suspect & (value - median(recent) >= least_rise))
    is_crowd = crowd >= crowd_size(
        history, distances, np.maximum(least_rise, suspect_bar * calm_noise)
    )
    return Scores(
        regressed=(score >= bar) | (calm_score >= confirming_bar) | (suspect & is_crowd),
        suspect=suspect | (score_of(calm, majority_value(runs), calm_noise) >= suspect_bar),
        improved=score_of(-history, agreed_value(-runs), estimate.sigma) >= bar,
        noise=estimate.sigma,
        calm_noise=calm_noise,
        detectable=highest(recent) - median(recent) + one_run_bar * estimate.sigma,
    )
