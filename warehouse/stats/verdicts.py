"""Turning scores into verdicts, for all the series of a check at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchhouse.warehouse.core.policy import FEWEST_RUNS
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.stats import gate
from benchhouse.warehouse.stats.arrays import (
    Flags,
    Floats,
    Integers,
    change,
    count,
    highest,
    lowest,
    median,
    quantile,
    relative_scale,
)
from benchhouse.warehouse.stats.noise import RECENT
from benchhouse.warehouse.stats.scores import agreed_value, majority_value

FEWEST_SAMPLES = 4
_CLEAR_RANGES = 2  # times the range of a short history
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
    detectable: Floats  # the smallest change that one run could show as `regressed`
    by_history: Flags  # whether the history was long enough to estimate noise
    by_samples: Flags  # whether a short history was backed by the runs' samples


def judge(evidence: Evidence, false_alarm_rate: float) -> Judged:
    """Give each series a verdict. Each needs at least one value in its history, and one run."""
    history, runs, sign = evidence.history, evidence.runs, evidence.sign[:, None]
    base, head = median(history[:, -RECENT:]), median(runs)
    # Every series starts with the verdict for a short history. Longer ones then overwrite it.
    verdict, by_samples = _by_threshold(evidence, base)
    noise, detectable = np.full(len(base), np.nan), evidence.fallback_threshold.copy()
    by_history = count(history) >= FEWEST_RUNS
    groups = np.unique(evidence.group[by_history])
    check = gate.WholeCheck(false_alarm_rate, int(by_history.sum()), len(groups))
    past, new = np.hsplit(sign * relative_scale(np.hstack([history, runs])), [history.shape[1]])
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
        with np.errstate(over="ignore"):  # In a very noisy series, no change is detectable.
            fraction = np.abs(np.expm1(sign[rows, 0] * scores.detectable))
        detectable[rows] = np.maximum(fraction, least)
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


def _by_threshold(evidence: Evidence, base: Floats) -> tuple[NDArray[np.object_], Flags]:
    """Judge by a fixed threshold and any samples, for histories too short to estimate noise."""
    sign, threshold = evidence.sign[:, None], evidence.fallback_threshold
    recent = sign * evidence.history[:, -FEWEST_RUNS:]
    worse, _ = _sizes(base, evidence.runs, sign)
    beyond_worst, _ = _sizes(sign[:, 0] * highest(recent), evidence.runs, sign)
    _, beyond_best = _sizes(sign[:, 0] * lowest(recent), evidence.runs, sign)
    # Even a few runs show when a series is far noisier than the threshold.
    clear = np.maximum(threshold, _CLEAR_RANGES * change(lowest(recent), highest(recent)))
    old, new = sign * evidence.history_samples, sign * evidence.run_samples
    sampled = np.minimum(count(old), count(new)) >= FEWEST_SAMPLES
    # The interquartile ranges of the two sets of samples must not overlap.
    apart_above = ~sampled | (quantile(new, 0.25) > quantile(old, 0.75))
    apart_below = ~sampled | (quantile(new, 0.75) < quantile(old, 0.25))
    suspect = (worse >= threshold) & (beyond_worst > 0)
    repeated = count(evidence.runs) >= gate.DECISIVE_RUNS
    regressed = suspect & (repeated | (beyond_worst >= clear) & apart_above)
    return _verdicts(regressed, suspect, (beyond_best >= clear) & apart_below), sampled
