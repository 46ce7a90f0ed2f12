"""Which runs a commit is judged against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from benchhouse.warehouse.analysis.series import RunRow
from benchhouse.warehouse.core.commits import Ancestry, same_commit
from benchhouse.warehouse.core.errors import NotFoundError
from benchhouse.warehouse.core.terms import RunMode

BY_ANCESTRY = "git ancestry"
BY_TIME = "time order"
BY_BOTH = "git ancestry, then time order where that ends"


@dataclass(frozen=True)
class History:
    """Main-branch runs, oldest first. `assumed` are those taken on their date alone."""

    runs: list[RunRow]
    base_commit_id: str | None
    assumed: frozenset[str]
    note: str | None = None

    def method(self, runs: Sequence[RunRow]) -> str:
        assumed = sum(run.run_id in self.assumed for run in runs)
        return BY_ANCESTRY if not assumed else BY_TIME if assumed == len(runs) else BY_BOTH


def choose_history(
    runs: Sequence[RunRow], head: Sequence[RunRow], base: str | None, ancestry: Ancestry
) -> History:
    """Earlier pushes of a proposed change are presubmit runs, so they are never among these."""
    own = head[0]
    main = [run for run in runs if run.run_mode == RunMode.CBUILD and run.point != own.point]
    declared = next((run.base_commit_id for run in reversed(head) if run.base_commit_id), None)
    # A pending changelist is a change on top of the commit that it names.
    start = base or declared or (own.commit_id if own.point != own.commit_id else None)
    measured = [run.point_time for run in main if start and same_commit(run.commit_id or "", start)]
    cutoff = max(measured, default=own.point_time)
    if tip := ancestry.full_id(start or own.commit_id):
        ancestors, note = ancestry.ancestors(tip), None
        own_id = ancestry.full_id(own.commit_id)
        if own_id and tip not in (own_line := ancestry.ancestors(own_id)):
            if base or not ancestors & own_line:
                note = f"{start} is not known to be an ancestor, so its own changes may show here"
            else:  # a shallow clone could record only the target's tip, not where they part
                ancestors &= own_line
        return replace(_by_ancestry(main, start, ancestors, cutoff, ancestry), note=note)
    if base and not measured:
        raise NotFoundError(f"neither git nor the main branch's runs know the base {base!r}")
    unknown = declared and not measured
    note = f"the base commit {declared} is not known, so time order was used" if unknown else None
    earlier = [run for run in main if run.point_time <= cutoff]
    return History(earlier, start, frozenset(run.run_id for run in earlier), note)


def _by_ancestry(
    main: list[RunRow], base: str | None, ancestors: set[str], cutoff: datetime, ancestry: Ancestry
) -> History:
    proven = {run.run_id for run in main if ancestry.full_id(run.commit_id) in ancestors}
    assumed: set[str] = set()
    if not ancestors <= ancestry.commits.keys():
        # The record breaks off, as it does behind a shallow clone. What is older than all that
        # is known is taken to lead up to it.
        times = [cutoff, *filter(None, map(ancestry.time_of, ancestors))]
        times += [run.point_time for run in main if run.run_id in proven]
        oldest = min(times)
        assumed = {run.run_id for run in main if run.point_time <= oldest} - proven
    chosen = proven | assumed
    return History([run for run in main if run.run_id in chosen], base, frozenset(assumed))
