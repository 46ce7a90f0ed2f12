"""The notes of a check: what its reader should know that the verdicts do not say."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from benchhouse.warehouse.analysis.check.judgements import RUNS_DISAGREE
from benchhouse.warehouse.analysis.check.results import Judgement, Method
from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.core.policy import FEWEST_RUNS, Policy
from benchhouse.warehouse.core.series import group_name
from benchhouse.warehouse.core.units import percent, worse_sign
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.core.words import counted, some

_FEWEST_FOR_A_COMMON_SHIFT = 10
_LARGE_MOVE = 0.25


def caveats(results: Sequence[Judgement], policy: Policy) -> Iterator[str]:
    methods = Counter(result.method for result in results)
    for method, how in (
        (Method.SAMPLES, "a plain threshold and their samples"),
        (Method.THRESHOLD, "a plain threshold"),
    ):
        if methods[method]:
            yield (
                f"too little history (under {FEWEST_RUNS} runs) to know the noise of "
                f"{counted(methods[method], 'series', 'series')}; judged by {how}"
            )
    large = [
        f"{r.benchmark} {r.metric}{f' on {r.machine}' if r.machine else ''} ({percent(r.change)})"
        for r in results
        if r.verdict is Verdict.UNCHANGED
        and r.better
        and (worse_by := _worse_by(r)) >= _LARGE_MOVE
        and worse_by >= policy.thresholds(r.key, None).min_effect
    ]
    if large:
        yield f"much worse, but within their noise or not confirmed by every run: {some(large)}"
    if split := sorted({r.benchmark for r in results if _one_run_would_fail(r)}):
        yield f"much worse in one run of this commit, but not in another: {some(split)}"
    if restarted := _restarted(results):
        yield (
            "measured in another build mode, timing method or unit than before, "
            f"so not compared: {some(restarted)}"
        )
    if unknown := sorted({r.metric for r in results if r.method and r.better is None}):
        yield f"which way is better is not known, so these metrics cannot regress: {some(unknown)}"
    for group, own in grouped(results, lambda result: result.key.group).items():
        changes = [r.change for r in own if r.metric == "wall_time" and r.change is not None]
        if len(changes) >= _FEWEST_FOR_A_COMMON_SHIFT:
            low, shift, high = statistics.quantiles(changes)
            if low >= policy.min_effect or high <= -policy.min_effect:
                yield f"{group_name(*group)} moved as a whole: its median wall_time by {shift:+.1%}"


def _worse_by(result: Judgement) -> float:
    return worse_sign(result.better) * (result.change or 0)


def _one_run_would_fail(result: Judgement) -> bool:
    """When one of two runs is normal, the other has twice the change of their median."""
    return result.reason == RUNS_DISAGREE and 2 * _worse_by(result) >= (result.detectable or 0)


def _restarted(results: Sequence[Judgement]) -> list[str]:
    new, missing = (
        {(r.benchmark, r.suite, r.machine, r.metric) for r in results if r.verdict is verdict}
        for verdict in (Verdict.NEW, Verdict.MISSING)
    )
    return sorted({benchmark for benchmark, *_ in new & missing})
