"""Turning scores into verdicts, for all the series of a check at once."""

from dataclasses import dataclass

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
from benchhouse.warehouse.stats.scores import agreed_value, majority_value

FEWEST_SAMPLES = 4
_CLEAR_STEP = 4  # standard deviations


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
    history, runs, sign = evidence.history, evidence.runs, evidence.sign[:, None]
    base, head = median(history[:, -RECENT:]), median(runs)
    values = np.hstack([history, runs])
    past, new = np.hsplit(sign * relative_scale(values), [history.shape[1]])
    margin = short_history.margins(
        past, new, evidence.group, evidence.fallback_threshold, false_alarm_rate
    )
    # Every series starts with the verdict for a short history. Longer ones then overwrite it.
    verdict, detectable, by_samples = _by_threshold(evidence, base, margin)
    noise = np.full(len(base), np.nan)
    by_history = count(history) >= FEWEST_RUNS
    groups = np.unique(evidence.group[by_history])
    check = gate.WholeCheck(false_alarm_rate, int(by_history.sum()), len(groups))
    for group in groups:
        rows = by_history & (evidence.group == group)
        least = evidence.min_effect[rows]
        scores = gate.score_suite(past[rows], new[rows], np.log1p(least), check)
        stepped = _newest_is_the_level(past[rows], new[rows], scores.trimmed_noise)
        base[rows] = np.where(stepped, history[rows, -1], base[rows])
        worse, better = (size >= least for size in _sizes(base[rows], runs[rows], sign[rows]))
        majority = change(sign[rows, 0] * base[rows], majority_value(sign[rows] * runs[rows]))
        verdict[rows] = _verdicts(
            regressed=worse & scores.regressed,
            suspect=(majority >= least) & scores.suspect,
            improved=better & scores.improved,
        )
        noise[rows] = scores.noise
        side = evidence.sign[rows]
        limit = side * (median(past[rows, -RECENT:]) + scores.detectable)
        limit = from_relative_scale(limit, values[rows])
        detectable[rows] = np.maximum(change(side * base[rows], side * limit), least)
    return Judged(verdict, base, head, noise, detectable, by_history, by_samples & ~by_history)


def _verdicts(regressed: Flags, suspect: Flags, improved: Flags) -> NDArray[np.object_]:
    """Give each series the first of these verdicts that holds for it, or else `unchanged`."""
    choices = [Verdict.REGRESSED, Verdict.SUSPECT, Verdict.IMPROVED, Verdict.UNCHANGED]
    first_that_holds = np.select([regressed, suspect, improved], [0, 1, 2], 3)
    return np.take(np.array(choices, object), first_that_holds)


def _newest_is_the_level(past: Floats, new: Floats, noise: Floats) -> Flags:
    """Find steps too new to have moved the median, so that the head is not blamed for them."""
    usual, newest, value = median(past[:, -RECENT:]), past[:, -1], median(new)
    stands_out = np.abs(newest - usual) > _CLEAR_STEP * noise
    # The newest value is a new level if the run before it, or the head, is near it too.
    held = np.abs(newest - past[:, -2]) < np.abs(usual - past[:, -2])
    with np.errstate(divide="ignore", invalid="ignore"):
        reached_again = (value - usual) / (newest - usual) > 0.75
    return np.asarray(stands_out & (held | reached_again))


def _sizes(base: Floats, runs: Floats, sign: Floats) -> tuple[Floats, Floats]:
    """Return the fractions by which the runs agree on being worse than `base`, and better."""
    worse, better = (change(s[:, 0] * base, agreed_value(s * runs)) for s in (sign, -sign))
    return worse, better


def _by_threshold(
    evidence: Evidence, base: Floats, margin: Floats
) -> tuple[NDArray[np.object_], Floats, Flags]:
    """Return the verdicts for short histories, what they could detect, and which had samples."""
    sign, threshold = evidence.sign[:, None], evidence.fallback_threshold
    recent, runs = sign * evidence.history[:, -FEWEST_RUNS:], sign * evidence.runs
    old, new = sign * evidence.history_samples, sign * evidence.run_samples
    sampled = np.minimum(count(old), count(new)) >= FEWEST_SAMPLES

    def clearly_above(side: int) -> Floats:
        past = short_history.beyond(highest(side * recent), margin, threshold)
        apart = short_history.samples_apart(side * old, side * new, agreed_value(side * runs))
        return np.where(sampled, np.fmax(past, apart), past)

    level, value = evidence.sign * base, agreed_value(runs)
    suspect = (change(level, value) >= threshold) & (value > highest(recent))
    limit = np.where(count(runs) >= gate.DECISIVE_RUNS, highest(recent), clearly_above(1))
    verdict = _verdicts(suspect & (value > limit), suspect, agreed_value(-runs) > clearly_above(-1))
    return verdict, np.maximum(change(level, limit), threshold), sampled
