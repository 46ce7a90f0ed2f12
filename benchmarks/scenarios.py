"""Simulated situations that the rules of `check` are there for, judged on arrays in memory.

A scenario returns the logarithms of an unchanged suite's times, and a slowdown for each series.
The last three columns are runs of the new commit, and the others are its history.
"""

import numpy as np

from benchhouse.warehouse.analysis.check.outlier_runs import outlying_points
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.stats.verdicts import Evidence, judge

RUNS = 3


def normal(rng, spread=0.01, series=100, history=60):
    return rng.normal(size=(series, history + RUNS)) * np.reshape(spread, (-1, 1))


def slowing(values, factor, slowed=1):
    return values, np.where(np.arange(len(values)) < slowed, np.log(factor), 0)


def plain(rng):
    return slowing(normal(rng), 1.07)


def ten_runs(rng):
    return slowing(normal(rng, history=10), 1.07)


def after_a_step(rng):
    values = normal(rng)
    values[:, -RUNS - 1 :] += 0.2
    return slowing(values, 1.1)


def undone_improvement(rng):
    values = normal(rng)
    values[0, -RUNS - 2 :] -= np.log(1.3)
    return slowing(values, 1.3)


def own_outlier(rng):
    values = normal(rng)
    values[0, -RUNS - rng.integers(1, 10)] += 1
    return slowing(values, 1.1)


def another_series_outlier(rng):
    values = normal(rng, series=30, history=30)
    values[-1, 15] += 1
    return slowing(values, 1.1)


def hot_night(rng):
    values = normal(rng)
    values[:, rng.integers(10, 58)] += 0.15
    return slowing(values, 1.07)


def hot_spell(rng):
    values, start = normal(rng), rng.integers(10, 54)
    values[:, start : start + rng.integers(2, 6)] += 0.15
    return slowing(values, 1.07)


def frequent_hot_nights(rng):
    values = normal(rng)
    return slowing(values + 0.1 * (rng.random(values.shape[1]) < 0.1), 1.3)


def wild_series(rng):
    values = normal(rng, np.repeat([0.005, 0.05], [140, 10]), 150)
    values[140:] += rng.random(values[140:].shape) < 0.02
    return slowing(values, 1.05)


def many_at_once(rng):
    values = normal(rng)
    return slowing(values + 0.3 * (rng.random(values.shape) < 0.003), 1.1, 30)


def two_levels(rng):
    values = normal(rng)
    return slowing(values + 0.15 * (rng.random(values.shape) < 0.3), 1.5)


def heavy_tails(rng, slowed=1):
    spread = np.repeat([0.005, 0.02, 0.05], [140, 50, 10])[:, None]
    return slowing(spread * rng.standard_t(4, (200, 60 + RUNS)), 1.05, slowed)


SCENARIOS = {
    "normal noise, 7% slower": plain,
    "ten runs of history, 7% slower": ten_runs,
    "just after a step, 10% slower": after_a_step,
    "undoing an improvement, 30% slower": undone_improvement,
    "after its own outlier, 10% slower": own_outlier,
    "after another's outlier, 10% slower": another_series_outlier,
    "after a hot night, 7% slower": hot_night,
    "after 2 to 5 hot nights, 7% slower": hot_spell,
    "frequent hot nights, 30% slower": frequent_hot_nights,
    "beside wild series, 5% slower": wild_series,
    "outliers, 30 series 10% slower": many_at_once,
    "two levels, 50% slower": two_levels,
    "heavy tails, 5% slower": heavy_tails,
    "heavy tails, 8 series 5% slower": lambda rng: heavy_tails(rng, 8),
}


def verdicts(history, runs):
    """Judge logarithms of times as `check` does with its default settings."""
    policy, size = Policy(), len(history)
    values = np.column_stack([history, np.median(runs, axis=1)])
    outliers = outlying_points(values, np.indices(history.shape)[1], policy.min_effect)
    history = np.delete(
        history, [n for spell, _, unlike in outliers if unlike for n in spell], axis=1
    )
    rest = (np.full(size, each) for each in (1.0, 0, policy.min_effect, policy.fallback_threshold))
    no_samples = np.full((size, 1), np.nan)
    evidence = Evidence(np.exp(history), np.exp(runs), no_samples, no_samples, *rest)
    return judge(evidence, policy.false_alarm_rate).verdict


def outcomes(values, slowdown):
    """Return the shares that `OUTCOMES` names, for one suite."""
    history, runs = np.hsplit(values, [-RUNS])
    one, two, three = (verdicts(history, runs[:, :n] + slowdown[:, None]) for n in (1, 2, 3))
    slowed = slowdown > 0
    return [
        *(any(verdicts(history, runs[:, :n]) == "regressed") for n in (1, 3)),
        np.mean((one[slowed] == "regressed") | (one[slowed] == "suspect")),
        *(np.mean(found[slowed] == "regressed") for found in (one, two, three)),
    ]


OUTCOMES = (
    "unchanged red, 1 run",
    "unchanged red, 3 runs",
    "at least suspect, 1 run",
    "regressed, 1 run",
    "regressed, 2 runs",
    "regressed, 3 runs",
)
