"""The two sides of a comparison: which runs each stands for, and their values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchhouse.warehouse.analysis.check.results import Judgement
from benchhouse.warehouse.analysis.failures import with_failures
from benchhouse.warehouse.analysis.history import (
    History,
    by_group,
    grouped,
    newest_of_each_setup,
    newest_points,
    numbered,
)
from benchhouse.warehouse.analysis.series import load_samples, load_series
from benchhouse.warehouse.core.errors import NotFoundError
from benchhouse.warehouse.core.policy import FEWEST_RUNS
from benchhouse.warehouse.core.selection import Selection
from benchhouse.warehouse.core.series import Pattern, SeriesKey
from benchhouse.warehouse.core.terms import RunMode, preferred
from benchhouse.warehouse.sql.runs import RunRow, select_runs
from benchhouse.warehouse.stats import noise
from benchhouse.warehouse.stats.arrays import Floats, count, relative_scale


@dataclass(frozen=True)
class Candidates:
    """The runs that a side may stand for. `selection` is None for a result file."""

    label: str
    selection: Selection | None
    history: History
    runs: list[RunRow]

    def names(self, field: str) -> str | None:
        """The machine, suite or variant that the user gave for this side."""
        return getattr(self.selection, field, None)


@dataclass(frozen=True)
class Side:
    """The arrays have a row for each key. Noise is NaN where there is too little history."""

    given: Candidates
    runs: Sequence[RunRow]
    keys: list[SeriesKey]
    better: list[str | None]
    values: Floats
    samples: Floats
    noise: Floats
    noise_uncertainty: Floats
    failures: list[Judgement]


def find_candidates(history: History, label: str, selection: Selection | None) -> Candidates:
    """A selection with neither a commit nor a run mode stands for the main branch."""
    wanted = selection or Selection()
    if selection and not (wanted.commit or wanted.run_mode):
        wanted = replace(wanted, run_mode=RunMode.CBUILD)
    if not (runs := select_runs(history.session, wanted)):
        raise NotFoundError(f"no run matches {label}")
    if wanted.commit and wanted.run_mode != RunMode.PRESUBMIT:
        runs = [run for run in runs if not run.has_edits] or runs
    return Candidates(label, selection, history, runs)


def _narrowed(side: Candidates, other: Candidates) -> list[RunRow]:
    """For each suite, the newest commit that the other side has too, or else the newest."""
    own = side.runs
    if side.selection is None:
        return own
    # If only the other side names a machine or a suite, this side means the same one.
    for field in ("machine", "suite", "variant"):
        if other.names(field) and not side.names(field):
            names = {getattr(run, field) for run in other.runs}
            own = [run for run in own if getattr(run, field) in names] or own
    theirs = {(run.suite_on_any_machine, run.revision) for run in other.runs}
    chosen = []
    for suite, runs in grouped(own, lambda run: run.suite_on_any_machine).items():
        shared = [run for run in runs if (suite, run.revision) in theirs]
        revision = (shared or runs)[-1].revision
        for group in by_group(run for run in runs if run.revision == revision).values():
            modes = preferred({run.run_mode for run in group})
            chosen += newest_of_each_setup(run for run in group if run.run_mode in modes)
    return chosen


def load_side(side: Candidates, other: Candidates) -> Side:
    session, policy, chosen = side.history.session, side.history.policy, _narrowed(side, other)
    data = load_series(session, numbered(chosen), policy)
    sigma, uncertainty = np.full((2, len(data.keys)), np.nan)
    rows = {key: row for row, key in enumerate(data.keys)}
    main = by_group(side.history.main) if side.selection else {}
    for group in by_group(chosen).keys() & main.keys():
        past = load_series(session, numbered(newest_points(main[group], policy.history)), policy)
        history = past.matrix(last=policy.history)
        usable = (count(history) >= FEWEST_RUNS) & np.array([k in rows for k in past.keys], bool)
        estimate = noise.noise_of(noise.residuals(relative_scale(history[usable])))
        positions = [rows[past.keys[row]] for row in np.flatnonzero(usable)]
        sigma[positions], uncertainty[positions] = estimate.sigma, estimate.uncertainty
    samples = load_samples(session, chosen, policy, data.keys)
    failures = with_failures(session, chosen, [], [Pattern()]).results
    arrays = data.matrix(), samples, sigma, uncertainty
    return Side(side, chosen, data.keys, data.better, *arrays, failures)
