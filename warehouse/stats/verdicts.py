"""Turning scores into verdicts, for all the series of a check at once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from benchhouse.warehouse.core.policy import FEWEST_RUNS
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.stats import gate, short_history
from benchhouse.warehouse.stats.arrays import (
    Flags,
    Floats,
    Integers,
    change,
    count,
    from_relative_scale,
    highest,
    median,
    relative_scale,
)
from benchhouse.warehouse.stats.noise import RECENT
from benchhouse.warehouse.stats.past import Past
from benchhouse.warehouse.stats.scores import agreed_value, majority_value

FEWEST_SAMPLES = 4


@dataclass(frozen=True)
class Evidence:
    """What a check knows, with one row for each series."""

    history: Floats
    runs: Floats
    history_samples: Floats
    run_samples: Floats
    sign: Floats  # 1 where higher is worse, and -1 where lower is
    group: Integers  # the same number for the series of one suite on one machine
    min_effect: Floats
    fallback_threshold: Floats


@dataclass(frozen=True)
class Judged:
    """Each series' verdict, with the values that it rests on."""

    verdict: NDArray[np.object_]
    base: Floats
    head: Floats
    noise: Floats
    detectable: Floats  # the smallest change from `base` that this many runs show as `regressed`
    by_history: Flags  # whether the history was long enough to estimate noise
    by_samples: Flags  # whether a short history was backed by the runs' samples


def judge(evidence: Evidence, false_alarm_rate: float) -> Judged:
    """Give each series a verdict. Each needs at least one value in its history, and one run."""
    scaled = evidence.sign[:, None] * relative_scale(np.hstack([evidence.history, evidence.runs]))
    by_history = count(evidence.history) >= FEWEST_RUNS
    members = (by_history & (evidence.group == n) for n in np.unique(evidence.group[by_history]))
    suites = [(rows, Past.of(scaled[rows, : evidence.history.shape[1]])) for rows in members]
    check = gate.WholeCheck(false_alarm_rate, int(by_history.sum()), len(suites))
    worse = _judge_worse(evidence, scaled, suites, check, gate.score_suite)
    # An improvement is what would be a regression if the other direction were the bad one.
    mirrored = ((rows, past.mirrored()) for rows, past in suites)
    opposite = replace(evidence, sign=-evidence.sign)
    better = _judge_worse(opposite, -scaled, mirrored, check, gate.find_regressed)
    worse.verdict[better.verdict == Verdict.REGRESSED] = Verdict.IMPROVED
    return worse


def _judge_worse(
    evidence: Evidence,
    scaled: Floats,
    suites: Iterable[tuple[Flags, Past]],
    check: gate.WholeCheck,
    score: Callable[[Past, Floats, Floats, gate.WholeCheck], gate.Scores],
) -> Judged:
    """Look only for changes for the worse. `suites` has the series that have enough history."""
    history, runs, sign = evidence.history, evidence.runs, evidence.sign[:, None]
    base, head = median(history[:, -RECENT:]), median(runs)
    old, new = np.hsplit(scaled, [history.shape[1]])
    by_history = count(history) >= FEWEST_RUNS
    verdict, by_samples = np.empty(len(base), object), np.zeros(len(base), bool)
    noise, detectable = np.full((2, len(base)), np.nan)
    if not by_history.all():
        # Every series gets the verdict for a short history. Longer ones then overwrite it.
        margin = short_history.margins(
            old, new, evidence.group, evidence.fallback_threshold, check.false_alarm_rate
        )
        verdict, detectable, by_samples = _by_threshold(evidence, base, margin)
    for rows, past in suites:
        least = evidence.min_effect[rows]
        scores = score(past, new[rows], np.log1p(least), check)
        base[rows] = np.where(scores.stepped, history[rows, -1], base[rows])
        side = evidence.sign[rows]
        agreed, majority = (
            change(side * base[rows], value(sign[rows] * runs[rows])) >= least
            for value in (agreed_value, majority_value)
        )
        verdict[rows] = _verdicts(agreed & scores.regressed, majority & scores.suspect)
        noise[rows] = scores.noise
        limit = side * (median(past.values[:, -RECENT:]) + scores.detectable)
        limit = from_relative_scale(limit, np.hstack([history[rows], runs[rows]]))
        detectable[rows] = np.maximum(change(side * base[rows], side * limit), least)
    return Judged(verdict, base, head, noise, detectable, by_history, by_samples & ~by_history)


def _verdicts(regressed: Flags, suspect: Flags) -> NDArray[np.object_]:
    choices = np.array([Verdict.REGRESSED, Verdict.SUSPECT, Verdict.UNCHANGED], object)
    return np.take(choices, np.select([regressed, suspect], [0, 1], 2))


def _by_threshold(
    evidence: Evidence, base: Floats, margin: Floats
) -> tuple[NDArray[np.object_], Floats, Flags]:
    """Return the verdicts for short histories, what they could detect, and which had samples."""
    sign, threshold = evidence.sign[:, None], evidence.fallback_threshold
    recent, runs = sign * evidence.history[:, -FEWEST_RUNS:], sign * evidence.runs
    old, new = sign * evidence.history_samples, sign * evidence.run_samples
    sampled = np.minimum(count(old), count(new)) >= FEWEST_SAMPLES
    level, value, worst = evidence.sign * base, agreed_value(runs), highest(recent)
    clear = short_history.beyond(worst, margin, threshold)
    clear = np.where(sampled, np.fmax(clear, short_history.samples_apart(old, new, value)), clear)
    suspect = (change(level, value) >= threshold) & (value > worst)
    limit = np.where(count(runs) >= gate.DECISIVE_RUNS, worst, clear)
    verdict = _verdicts(suspect & (value > limit), suspect)
    return verdict, np.maximum(change(level, limit), threshold), sampled
