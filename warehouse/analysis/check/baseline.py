"""Choosing the runs that a commit is judged against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from benchhouse.warehouse.analysis.history import History
from benchhouse.warehouse.core.commits import Ancestry, same_commit
from benchhouse.warehouse.core.errors import NotFoundError
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.sql.runs import RunRow

BY_ANCESTRY = "git ancestry"
BY_TIME = "time order"
BY_BOTH = "git ancestry, then time order where that ends"


@dataclass(frozen=True)
class BaselineRuns:
    """Main-branch runs, oldest first. `assumed` has those that were chosen by date, not by git."""

    runs: list[RunRow]
    base_commit_id: str | None
    assumed: frozenset[str]
    note: str | None = None

    def method(self, runs: Sequence[RunRow]) -> str:
        assumed = sum(run.run_id in self.assumed for run in runs)
        return BY_ANCESTRY if not assumed else BY_TIME if assumed == len(runs) else BY_BOTH


def choose_baseline(history: History, head: Sequence[RunRow], base: str | None) -> BaselineRuns:
    """The main-branch runs that lead up to `base`, or else to the head's own base."""
    own, ancestry = head[0], history.ancestry
    main = [run for run in history.main if run.revision != own.revision]
    declared = next((run.base_commit_id for run in reversed(head) if run.base_commit_id), None)
    # A pending changelist is a change on top of the commit that it names.
    start = base or declared or (own.commit_id if own.has_edits else None)
    measured = [run.point_time for run in main if start and same_commit(run.commit_id or "", start)]
    cutoff = max(measured, default=own.point_time)
    if tip := ancestry.full_id(start or own.commit_id):
        ancestors, note = ancestry.ancestors(tip), None
        own_id = ancestry.full_id(own.commit_id)
        if own_id and tip not in (own_line := ancestry.ancestors(own_id)):
            if base or not ancestors & own_line:
                note = f"{start} is not known to be an ancestor, so its own changes may show here"
            else:  # A shallow clone records the target's tip, not the merge base.
                ancestors &= own_line
        return replace(_by_ancestry(main, start, ancestors, cutoff, ancestry), note=note)
    if base and not measured:
        raise NotFoundError(f"neither git nor the main branch's runs know the base {base!r}")
    unknown = declared and not measured
    note = f"the base commit {declared} is not known, so time order was used" if unknown else None
    earlier = [run for run in main if run.point_time <= cutoff]
    chosen = BaselineRuns(earlier, start, frozenset(run.run_id for run in earlier), note)
    return chosen if measured else _without_ties(chosen, own)


def _without_ties(chosen: BaselineRuns, own: RunRow) -> BaselineRuns:
    """Leave out commits that may be later ones, unless that would leave no baseline at all."""
    tied = {run.revision for run in chosen.runs if run.tie == own.tie}
    if not tied:
        return chosen
    earlier = [run for run in chosen.runs if run.revision not in tied]
    effect = "left out of the baseline" if earlier else "ordered by name"
    others = counted(len(tied), "other commit")
    note = f"{effect}: {others} with the same times as this one; see --start-time"
    return replace(chosen, runs=earlier or chosen.runs, note=chosen.note or note)


def _by_ancestry(
    main: list[RunRow], base: str | None, ancestors: set[str], cutoff: datetime, ancestry: Ancestry
) -> BaselineRuns:
    proven = {run.run_id for run in main if ancestry.full_id(run.commit_id) in ancestors}
    assumed: set[str] = set()
    if not ancestors <= ancestry.commits.keys():
        # The recorded ancestry is incomplete, as with a shallow clone. Runs that are older than
        # every known ancestor are assumed to be ancestors too.
        times = [cutoff, *filter(None, map(ancestry.time_of, ancestors))]
        times += [run.point_time for run in main if run.run_id in proven]
        oldest = min(times)
        assumed = {run.run_id for run in main if run.point_time <= oldest} - proven
    chosen = proven | assumed
    return BaselineRuns([run for run in main if run.run_id in chosen], base, frozenset(assumed))
