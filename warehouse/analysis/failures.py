"""Benchmarks that errored, were skipped, broke a bound or gave no number."""

import math
from collections.abc import Sequence
from dataclasses import replace

from benchhouse.warehouse.analysis.check.results import Judgement
from benchhouse.warehouse.analysis.series import RunRow, over_runs
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import Pattern, SeriesKey
from benchhouse.warehouse.core.terms import Status
from benchhouse.warehouse.core.units import STANDARD_METRICS
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.sql.session import Session

_HEADLINE = "wall_time"
_OTHER_SHARD = "a later run got through, but benchmarks are still missing (see --select)"


def with_failures(
    session: Session,
    head: Sequence[RunRow],
    results: Sequence[Judgement],
    policy: Policy,
    selected: Sequence[Pattern],
) -> tuple[list[Judgement], list[str]]:
    """The results with what went wrong put in, and the benchmarks that a later run mended."""
    # Runs that began together have one place: of those, a failure cannot be the earlier.
    times = {time: place for place, time in enumerate(sorted({run.time for run in head}))}
    troubles = over_runs(session, "troubles", {run.run_id: times[run.time] for run in head})
    by_key = {result.key: result for result in results}
    errored: dict[tuple[str | None, ...], Judgement] = {}
    skipped: dict[tuple[str | None, ...], str] = {}
    mended = []
    # Errors that are excused unless they may be why a benchmark is missing.
    doubtful: dict[tuple[str | None, ...], Judgement] = {}
    for *parts, last, unproven, status, message, value, low, high in troubles.fetchall():
        key = policy.renamed(SeriesKey(*parts))
        if status != Status.OK:
            key = key._replace(metric=_HEADLINE, unit=STANDARD_METRICS[_HEADLINE].unit)
        is_selected = any(pattern.matches(key) for pattern in selected)
        blank = Judgement(**key._asdict(), verdict=Verdict.FAILED)
        error = message or "it reported an error"
        if unproven:
            doubtful[benchmark_of(key)] = replace(blank, reason=f"{error}; {_OTHER_SHARD}")
        elif last and status == Status.ERROR and not is_selected:
            doubtful[benchmark_of(key)] = replace(blank, reason=error)
        if not is_selected:
            continue
        if status == Status.SKIPPED:
            skipped[benchmark_of(key)] = f"skipped: {message}" if message else "skipped"
        elif not last:
            mended.append(key.benchmark)
        elif status == Status.ERROR:
            errored[benchmark_of(key)] = replace(blank, reason=error)
        else:
            reason = _broken(value, low, high)
            by_key[key] = replace(by_key.get(key, blank), verdict=Verdict.FAILED, reason=reason)
    # One error is one row, however many metrics it cost.
    kept = [
        replace(result, reason=skipped.get(benchmark_of(key)))
        if result.verdict is Verdict.MISSING
        else result
        for key, result in by_key.items()
        if benchmark_of(key) not in errored
    ]
    holed = {(r.suite, r.machine) for r in kept if r.verdict is Verdict.MISSING and not r.reason}
    errored = {name: r for name, r in doubtful.items() if (r.suite, r.machine) in holed} | errored
    failing = {
        result.benchmark
        for result in [*kept, *errored.values()]
        if result.verdict is Verdict.FAILED
    }
    return [*kept, *errored.values()], sorted(set(mended) - failing)


def benchmark_of(key: SeriesKey) -> tuple[str | None, ...]:
    return key.suite, key.machine, key.build_mode, key.benchmark


def _broken(value: float, low: float | None, high: float | None) -> str:
    if not math.isfinite(value):
        return f"its value is {value}"
    if low is not None and value < low:
        return f"{value:.6g} is under its bound of {low:.6g}"
    return f"{value:.6g} is over its bound of {high:.6g}"
