"""Benchmarks that errored, were skipped, broke a bound or gave no number."""

import math
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from benchhouse.warehouse.analysis.check.results import Judgement
from benchhouse.warehouse.analysis.history import grouped, numbered
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import Pattern, SeriesKey
from benchhouse.warehouse.core.terms import WHOLE_COMMAND, Status, is_broken_value
from benchhouse.warehouse.core.units import STANDARD_METRICS, Better, is_rate
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.sql.files import internal
from benchhouse.warehouse.sql.runs import RunRow
from benchhouse.warehouse.sql.session import Session

_HEADLINE = "wall_time"
_OTHER_SHARD = "a later run got through, but benchmarks are still missing (see --select)"
_IS_TROUBLED: WeakKeyDictionary[Session, dict[str, bool]] = WeakKeyDictionary()


class Failures(NamedTuple):
    """`recovered` names the benchmarks that failed and later passed. `errored` has the keys of
    those that reported an error, as opposed to a bad value. `skipped` has the messages of skips.
    `voided` has the failures that the skips of a zero or NaN are, if the baseline had a value.
    """

    results: list[Judgement]
    recovered: list[str]
    errored: set[SeriesKey]
    skipped: dict[SeriesKey, str]
    voided: dict[SeriesKey, Judgement]


def without_inherited(
    head: Failures, base: Failures, by_value: Sequence[Judgement]
) -> list[Judgement]:
    """Excuse what fails on the base in the same way. `by_value` has the earlier verdicts."""
    bad_values = {result.key for result in base.results}
    # If the base had this series, another value of the benchmark was void there.
    lost = {r.key.of_whole_benchmark() for r in by_value if r.verdict is Verdict.MISSING}
    voided = base.voided.keys() - lost
    regressed = {result.key: result for result in by_value if result.verdict is Verdict.REGRESSED}
    incomplete = {
        r.key.group for r in head.results if r.verdict is Verdict.MISSING and not r.reason
    }

    def excused(result: Judgement) -> Judgement:
        whole = result.key.of_whole_benchmark()
        if whole not in head.errored:
            is_inherited = result.key in bad_values or whole in base.errored or whole in voided
        else:
            # A crash that cost benchmarks which the base measured is a different crash.
            is_new_crash = result.benchmark == WHOLE_COMMAND and result.key.group in incomplete
            is_inherited = whole in base.errored and not is_new_crash
        if not is_inherited:
            return result
        reason = f"fails on the base too: {result.reason}"
        inherited = replace(result, verdict=Verdict.ACCEPTED, reason=reason, fails_on_base=True)
        return regressed.get(result.key, inherited) if whole not in head.errored else inherited

    return [excused(r) if r.verdict is Verdict.FAILED else r for r in head.results]


def with_failures(
    session: Session,
    head: Sequence[RunRow],
    results: Sequence[Judgement],
    selected: Sequence[Pattern],
) -> Failures:
    """Add to `results` what failed in the last of these runs that tried it."""
    return _failures(session.policy, _troubles(session, head, by_point=False), results, selected)


def with_lost_values(
    session: Session, head: Sequence[RunRow], baseline: Sequence[RunRow], found: Failures
) -> Failures:
    """Fail the benchmarks that ran, and gave zero or nothing where the baseline had a value."""
    doubted = (r for r in found.results if r.verdict is Verdict.MISSING or r.head == 0)
    if not (found.voided or any(doubted)):
        return found
    benchmarks = grouped(found.results, lambda result: result.key.of_whole_benchmark())
    emptied = {key for key, own in benchmarks.items() if _lacks_its_main_value(own)}
    present = _sound(session, head, emptied - found.skipped.keys())

    def judged(result: Judgement) -> Judgement:
        whole, is_missing = result.key.of_whole_benchmark(), result.verdict is Verdict.MISSING
        if is_missing and whole in found.voided:
            reason = found.voided[whole].reason
        elif is_missing and whole in present:
            reason = f"it ran, but its {result.metric} is 0 or unset"
        elif _fell_to_zero(result):
            reason = f"its {result.metric} is 0"
        else:
            return result
        return replace(result, verdict=Verdict.FAILED, reason=reason)

    results = list(map(judged, found.results))
    # One that broke before the baseline's newest commit is not among the missing.
    failed = {r.key.of_whole_benchmark() for r in results if r.verdict is Verdict.FAILED}
    earlier = _sound(session, baseline, found.voided.keys() - failed)
    results += [found.voided[key] for key in sorted(earlier, key=SeriesKey.order)]
    return found._replace(results=results)


def _lacks_its_main_value(results: Sequence[Judgement]) -> bool:
    """Whether a benchmark's values are all missing, or one is that TensorFlow leaves unset at 0."""
    missing = [result.metric for result in results if result.verdict is Verdict.MISSING]
    is_renamed = any(result.verdict is Verdict.NEW for result in results)
    has_main = _HEADLINE in missing or "throughput" in missing
    return not is_renamed and (has_main or len(missing) == len(results))


def _fell_to_zero(result: Judgement) -> bool:
    is_work = result.better == Better.HIGHER and is_rate(result.unit or result.metric)
    has_moved = result.verdict in (Verdict.REGRESSED, Verdict.SUSPECT, Verdict.IMPROVED)
    return result.head == 0 and has_moved and (is_work or result.unit == "s")


def _sound(session: Session, runs: Sequence[RunRow], wanted: Set[SeriesKey]) -> set[SeriesKey]:
    """Those of the wanted benchmarks that one of the runs has with no error and no skip."""
    if not (runs and wanted):
        return set()
    rows = session.run(internal("sound_benchmarks"), runs=numbered(runs)).fetchall()
    return {session.policy.renamed(SeriesKey(*row)).of_whole_benchmark() for row in rows} & wanted


def failures_by_point(session: Session, runs: Sequence[RunRow]) -> dict[tuple[str, str], Failures]:
    """What failed or was skipped in each run mode at each point, where anything did."""
    points = {run.run_id: (run.run_mode, run.point) for run in runs}
    if not (wanted := {points[run_id] for run_id in troubled_runs(session, runs)}):
        return {}
    rows = _troubles(session, [run for run in runs if points[run.run_id] in wanted], by_point=True)
    return {
        point: _failures(session.policy, own, [], [Pattern()])
        for point, own in grouped(rows, lambda row: points[row[-1]]).items()
    }


def troubled_runs(session: Session, runs: Sequence[RunRow]) -> set[str]:
    """The ids of the runs that have an error, a skip or a bad value. Each is looked at once."""
    known = _IS_TROUBLED.setdefault(session, {})
    if unknown := numbered(run for run in runs if run.run_id not in known):
        found = session.run(internal("troubled_runs"), runs=unknown).fetchall()
        known.update(dict.fromkeys(unknown, False) | {run_id: True for (run_id,) in found})
    return {run.run_id for run in runs if known[run.run_id]}


def _troubles(session: Session, runs: Sequence[RunRow], *, by_point: bool) -> list[tuple[Any, ...]]:
    if not troubled_runs(session, runs):  # That query is much quicker to plan.
        return []
    # Runs that began at the same time share a place, so neither clears a failure in the other.
    moments = {run.run_id: (run.point_time, run.time) for run in runs}
    order = {moment: place for place, moment in enumerate(sorted(set(moments.values())))}
    places = {run_id: order[moment] for run_id, moment in moments.items()}
    return session.run(internal("troubles"), {"by_point": by_point}, runs=places).fetchall()


def _failures(
    policy: Policy,
    troubles: Sequence[tuple[Any, ...]],
    results: Sequence[Judgement],
    selected: Sequence[Pattern],
) -> Failures:
    if not troubles:
        return Failures(list(results), [], set(), {}, {})
    by_key = {result.key: result for result in results}
    errored: dict[SeriesKey, Judgement] = {}
    skipped: dict[SeriesKey, str] = {}
    voided: dict[SeriesKey, Judgement] = {}
    recovered = []
    # These errors count only if a benchmark is missing, which they may have caused.
    doubtful: dict[SeriesKey, Judgement] = {}
    for *parts, last, unproven, status, message, value, low, high, _ in troubles:
        key = policy.renamed(SeriesKey(*parts))
        if status != Status.OK:
            key = key._replace(metric=_HEADLINE, unit=STANDARD_METRICS[_HEADLINE].unit)
        if not policy.judges(key):
            continue
        whole = key.of_whole_benchmark()
        is_selected = any(pattern.matches(key) for pattern in selected)
        blank = Judgement(**key._asdict(), verdict=Verdict.FAILED)
        error = message or "it reported an error"
        if unproven:
            doubtful[whole] = replace(blank, reason=f"{error}; {_OTHER_SHARD}")
        elif last and status == Status.ERROR and not is_selected:
            doubtful[whole] = replace(blank, reason=error)
        if not is_selected:
            continue
        if status == Status.SKIPPED:
            skipped[whole] = message or ""
            # `last` is NULL if no run of these measured the benchmark.
            if last is not False and is_broken_value(message or ""):
                voided[whole] = replace(blank, reason=message)
        elif not last:
            recovered.append(key.benchmark)
        elif status == Status.ERROR:
            errored[whole] = replace(blank, reason=error)
        else:
            reason = _broken(value, low, high)
            by_key[key] = replace(by_key.get(key, blank), verdict=Verdict.FAILED, reason=reason)
    # A benchmark that errored gets one row, not one for each of its metrics.
    reasons = {whole: f"skipped: {text}" if text else "skipped" for whole, text in skipped.items()}
    kept = [
        replace(result, reason=reasons.get(key.of_whole_benchmark()))
        if result.verdict is Verdict.MISSING
        else result
        for key, result in by_key.items()
        if key.of_whole_benchmark() not in errored
    ]
    incomplete = {r.key.group for r in kept if r.verdict is Verdict.MISSING and not r.reason}
    errored = {name: r for name, r in doubtful.items() if r.key.group in incomplete} | errored
    failing = {
        result.benchmark
        for result in [*kept, *errored.values()]
        if result.verdict is Verdict.FAILED
    }
    passed_later = sorted(set(recovered) - failing)
    return Failures([*kept, *errored.values()], passed_later, set(errored), skipped, voided)


def _broken(value: float, low: float | None, high: float | None) -> str:
    if not math.isfinite(value):
        return f"its value is {value}"
    if low is not None and value < low:
        return f"{value:.6g} is under its bound of {low:.6g}"
    return f"{value:.6g} is over its bound of {high:.6g}"
