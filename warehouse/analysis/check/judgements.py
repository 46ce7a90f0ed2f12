"""A verdict for each series that a commit measured or should have measured."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchhouse.warehouse.analysis.check.outlier_runs import (
    find_outlier_runs,
    set_aside,
)
from benchhouse.warehouse.analysis.check.results import Judgement, Method
from benchhouse.warehouse.analysis.history import (
    by_point,
    newest_points,
    numbered,
    numbered_by_point,
)
from benchhouse.warehouse.analysis.series import SeriesData, finite, load_samples, load_series
from benchhouse.warehouse.core.policy import FEWEST_RUNS, Policy
from benchhouse.warehouse.core.series import Group, Pattern, SeriesKey
from benchhouse.warehouse.core.units import worse_sign
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.sql.runs import RunRow
from benchhouse.warehouse.sql.session import Session
from benchhouse.warehouse.stats import verdicts
from benchhouse.warehouse.stats.arrays import Flags, Floats, change, count, highest, lowest, median
from benchhouse.warehouse.stats.noise import RECENT

UNKNOWN_DIRECTION = "it moved, and which way is better is not known; set `better` in a [[rule]]"
RUNS_DISAGREE = "its runs disagree, so the move was not confirmed"
_BY_THE_BASELINE = "the baseline's direction was used, and `better` in a [[rule]] overrides it"
# How much further back to look for a benchmark that runs on few commits.
_DEEPER = 10
_DISAGREEMENT = 4  # standard deviations


def judge_series(
    session: Session,
    histories: Mapping[Group, Sequence[RunRow]],
    head: Sequence[RunRow],
    selected: Sequence[Pattern],
) -> tuple[list[Judgement], list[str]]:
    """The verdicts, and notes on them. Of several nights in `head`, a series' last one counts."""
    policy = session.policy
    for depth in (policy.history, policy.history * _DEEPER):
        past = [run for runs in histories.values() for run in newest_points(runs, depth)]
        data = load_series(session, numbered([*past, *head]), policy, head_from=len(past))
        history = data.matrix(data.place < len(past), policy.history)
        runs = data.matrix(_in_last_night(data, len(past), head))
        short = (count(runs) > 0) & (count(history) < FEWEST_RUNS)
        if not short.any() or len(past) == sum(map(len, histories.values())):
            break
    heads, run_counts = median(runs), count(runs)
    outliers = find_outlier_runs(data, past, history, heads, policy)
    if (unwanted := set_aside(outliers, data, past, history)).any():
        history = data.matrix((data.place < len(past)) & ~unwanted, policy.history)
    is_selected = np.array([any(p.matches(key) for p in selected) for key in data.keys], bool)
    wanted = is_selected & np.array(list(map(policy.judges, data.keys)), bool)
    measured, known = wanted & (run_counts > 0), count(history) > 0
    rows = np.flatnonzero(measured & known)
    keys = [data.keys[row] for row in rows]
    samples = [np.full((len(rows), 1), np.nan)] * 2
    if (short & known).any():
        recent = [run for runs in histories.values() for run in newest_points(runs, RECENT)]
        samples = [load_samples(session, s, policy, keys) for s in (recent, head)]
    results = _compared(
        keys, [data.better[r] for r in rows], history[rows], runs[rows], samples, policy
    )
    results += [
        Judgement(
            **data.keys[row]._asdict(),
            verdict=Verdict.NEW,
            head=float(heads[row]),
            better=policy.thresholds(data.keys[row], data.better[row]).better,
            runs=int(run_counts[row]),
        )
        for row in np.flatnonzero(measured & ~known)
    ]
    results += [
        Judgement(**data.keys[row]._asdict(), verdict=Verdict.MISSING, base=float(history[row, -1]))
        for row in _in_newest_commit(data, past, histories)
        if wanted[row] and not measured[row]
    ]
    notes = [outlier.note for outlier in outliers]
    if untracked := np.count_nonzero(is_selected & ~wanted & (run_counts > 0)):
        series = counted(int(untracked), "series", "series")
        notes.append(f"{series} tracked but not judged, by a rule with `judge = false`")
    judged = set(keys)
    if flipped := [
        k for k in data.flipped if k in judged and not policy.thresholds(k, None).better
    ]:
        names = sorted({f"{key.benchmark} {key.metric}" for key in flipped})
        notes.append(f"this commit flips which way is better for {some(names)}; {_BY_THE_BASELINE}")
    return results, notes


def _in_last_night(data: SeriesData, first: int, head: Sequence[RunRow]) -> Flags:
    """Flag the head's values, except those of a series that was measured again on a later night."""
    nights = numbered_by_point(by_point(head).values())
    night = np.array([*[-1] * first, *(nights[run.run_id] for run in head)])[data.place]
    last = np.zeros(len(data.keys), np.int64)
    np.maximum.at(last, data.row, night)
    flags: Flags = night == last[data.row]
    return flags


def _in_newest_commit(
    data: SeriesData, past: Sequence[RunRow], histories: Mapping[Group, Sequence[RunRow]]
) -> list[int]:
    """The series of each suite's newest commit, and of its newest one that ran the full suite.

    A benchmark that disappeared earlier than that is not reported as missing.
    """
    rows: list[int] = []
    places = numbered(past)
    for runs in histories.values():
        points = by_point(newest_points(runs, RECENT)).values()
        at = ([places[run.run_id] for run in own] for own in points)
        measured = [np.unique(data.row[np.isin(data.place, own)]) for own in at]
        whole = next(own for own in reversed(measured) if 2 * len(own) >= max(map(len, measured)))
        rows += np.union1d(whole, measured[-1]).tolist()
    return rows


def _compared(
    keys: Sequence[SeriesKey],
    directions: Sequence[str | None],
    history: Floats,
    runs: Floats,
    samples: Sequence[Floats],
    policy: Policy,
) -> list[Judgement]:
    if not keys:
        return []
    limits = list(map(policy.thresholds, keys, directions))
    groups: dict[Group, int] = {}
    evidence = verdicts.Evidence(
        history,
        runs,
        samples[0],
        samples[1],
        sign=np.array([worse_sign(limit.better) for limit in limits], np.float64),
        group=np.array([groups.setdefault(k.group, len(groups)) for k in keys]),
        min_effect=np.array([limit.min_effect for limit in limits]),
        fallback_threshold=np.array([limit.fallback_threshold for limit in limits]),
    )
    judged = verdicts.judge(evidence, policy.false_alarm_rate)
    changes, history_counts, run_counts = (
        change(judged.base, judged.head),
        count(history),
        count(runs),
    )
    disagree = change(lowest(runs), highest(runs)) > _DISAGREEMENT * judged.noise
    results = []
    for row, (key, limit) in enumerate(zip(keys, limits, strict=True)):
        verdict, reason = judged.verdict[row], None
        if limit.better is None and verdict is not Verdict.UNCHANGED:
            # Without a direction this cannot fail the check, so only a clear change is reported.
            clear = verdict is not Verdict.SUSPECT
            verdict, reason = (
                (Verdict.SUSPECT, UNKNOWN_DIRECTION) if clear else (Verdict.UNCHANGED, None)
            )
        elif verdict is Verdict.UNCHANGED and disagree[row]:
            reason = RUNS_DISAGREE
        fallback = Method.SAMPLES if judged.by_samples[row] else Method.THRESHOLD
        results.append(
            Judgement(
                **key._asdict(),
                verdict=verdict,
                change=finite(changes[row]),
                base=float(judged.base[row]),
                head=float(judged.head[row]),
                better=limit.better,
                noise=finite(judged.noise[row]),
                detectable=finite(judged.detectable[row]),
                history=int(history_counts[row]),
                runs=int(run_counts[row]),
                method=Method.HISTORY if judged.by_history[row] else fallback,
                reason=reason,
            )
        )
    return results
