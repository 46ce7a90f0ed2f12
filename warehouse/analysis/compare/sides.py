"""The two sides of a comparison: which runs each stands for, and their values."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchhouse.warehouse.analysis.check.results import Judgement
from benchhouse.warehouse.analysis.failures import with_failures
from benchhouse.warehouse.analysis.series import (
    RunRow,
    by_group,
    load_samples,
    load_series,
    newest_points,
    numbered,
)
from benchhouse.warehouse.core.errors import NotFoundError
from benchhouse.warehouse.core.policy import FEWEST_RUNS, Policy
from benchhouse.warehouse.core.series import Pattern, SeriesKey
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.sql.session import Session
from benchhouse.warehouse.stats import noise
from benchhouse.warehouse.stats.arrays import Floats, count, relative_scale

_MODE_PREFERENCE = (RunMode.CBUILD, RunMode.PRESUBMIT)


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """A side as the user gave it. `whole` is for a result file: all of its runs."""

    label: str
    commit: str | None = None
    machine: str | None = None
    run_mode: str | None = None
    suite: str | None = None
    whole: bool = False


@dataclass(frozen=True)
class Side:
    """The arrays have a row for each key. Noise is NaN where there is too little history."""

    wanted: Wanted
    runs: Sequence[RunRow]
    keys: list[SeriesKey]
    better: list[str | None]
    values: Floats
    samples: Floats
    noise: Floats
    noise_uncertainty: Floats
    failures: list[Judgement]


def candidates(runs: Sequence[RunRow], wanted: Wanted) -> list[RunRow]:
    mode = wanted.run_mode or (None if wanted.commit or wanted.whole else RunMode.CBUILD)
    found = [
        run
        for run in runs
        if wanted.commit in (None, run.commit_id)
        and wanted.machine in (None, run.machine)
        and wanted.suite in (None, run.suite, run.suite_on_any_machine)
        and mode in (None, run.run_mode)
    ]
    if not found:
        raise NotFoundError(f"no run matches {wanted.label}")
    return found


def narrowed(
    own: Sequence[RunRow], wanted: Wanted, other: Sequence[RunRow], other_wanted: Wanted
) -> list[RunRow]:
    """For each suite, the newest commit that the other side has too, else the newest."""
    if wanted.whole:
        return list(own)
    # Against one machine or suite, a side that has it too and names none means the same one.
    for field in ("machine", "suite"):
        names = {getattr(run, field) for run in other}
        if getattr(other_wanted, field) and not getattr(wanted, field):
            own = [run for run in own if getattr(run, field) in names] or own
    theirs = {(run.suite_on_any_machine, run.point) for run in other}
    suites: dict[str | None, list[RunRow]] = defaultdict(list)
    for run in own:
        suites[run.suite_on_any_machine].append(run)
    chosen = []
    for suite, runs in suites.items():
        shared = [run for run in runs if (suite, run.point) in theirs]
        for group in by_group(newest_points(shared or runs, 1)).values():
            modes = {run.run_mode for run in group}
            mode = next((mode for mode in _MODE_PREFERENCE if mode in modes), None)
            chosen += [run for run in group if wanted.run_mode or mode in (None, run.run_mode)]
    return chosen


def load_side(
    session: Session,
    policy: Policy,
    wanted: Wanted,
    chosen: Sequence[RunRow],
    runs: Sequence[RunRow],
) -> Side:
    data = load_series(session, numbered(chosen), policy)
    sigma, uncertainty = np.full((2, len(data.keys)), np.nan)
    rows = {key: row for row, key in enumerate(data.keys)}
    main = by_group(run for run in runs if run.run_mode == RunMode.CBUILD and not wanted.whole)
    for group in by_group(chosen).keys() & main.keys():
        past = load_series(session, numbered(newest_points(main[group], policy.history)), policy)
        history = past.matrix(last=policy.history)
        usable = (count(history) >= FEWEST_RUNS) & np.array([k in rows for k in past.keys], bool)
        estimate = noise.noise_of(noise.residuals(relative_scale(history[usable])))
        positions = [rows[past.keys[row]] for row in np.flatnonzero(usable)]
        sigma[positions], uncertainty[positions] = estimate.sigma, estimate.uncertainty
    samples = load_samples(session, chosen, policy, data.keys)
    failures, _ = with_failures(session, chosen, [], policy, [Pattern()])
    arrays = data.matrix(), samples, sigma, uncertainty
    return Side(wanted, chosen, data.keys, data.better, *arrays, failures)
