"""Applying a project's mutes and accepted changes to verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from benchhouse.warehouse.analysis.check.baseline import BaselineRuns
from benchhouse.warehouse.analysis.check.results import Judgement
from benchhouse.warehouse.analysis.history import History
from benchhouse.warehouse.core.commits import is_among
from benchhouse.warehouse.core.policy import NO_REASON, Acceptance, matching
from benchhouse.warehouse.core.series import Group, Pattern
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.sql.runs import RunRow

_ACCEPTABLE = (Verdict.REGRESSED, Verdict.SUSPECT)
_MUTABLE = (*_ACCEPTABLE, Verdict.FAILED, Verdict.MISSING)
_USED_UP = "its acceptance applies once, and this is not the change that brought it"
_CANNOT_TELL = "its acceptance applies once, and git needs the base commit to tell if it is new"


class Decisions:
    """The decisions that apply to the revision of `run`."""

    def __init__(self, history: History, run: RunRow, baseline: BaselineRuns) -> None:
        self._policy, self._today = history.policy, datetime.now(UTC).date()
        self._names = [run.revision, run.commit_id, history.ancestry.full_id(run.commit_id)]
        self._newest = {own.group: own.commit_id for own in baseline.runs}
        self._base = baseline.base_commit_id
        self._brought = cache(lambda newest: history.brings and history.brings(run, newest))

    def applied(self, result: Judgement) -> Judgement:
        if result.verdict not in _MUTABLE:
            return result
        for mute in matching(self._policy.mutes, result.key):
            if self._today <= mute.until:
                why = f": {mute.reason}" if mute.reason else ""
                reason = f"{result.verdict}, but muted until {mute.until}{why}"
                return replace(result, verdict=Verdict.ACCEPTED, reason=reason)
        acceptances = [
            acceptance
            for acceptance in matching(self._policy.acceptances, result.key)
            if not acceptance.commit or is_among(acceptance.commit, self._names)
        ]
        if result.verdict not in _ACCEPTABLE or not acceptances:
            return result
        obstacles = [self._obstacle(acceptance, result.key.group) for acceptance in acceptances]
        if all(obstacles):
            return replace(result, reason=obstacles[-1])
        usable = (a for a, obstacle in zip(acceptances, obstacles, strict=True) if not obstacle)
        widest = max(usable, key=lambda acceptance: acceptance.up_to)
        if result.change is None and result.reason:  # its reason says why it has no size
            return result
        if result.change is not None and abs(result.change) <= widest.up_to:
            return replace(result, verdict=Verdict.ACCEPTED, reason=widest.reason)
        return replace(result, reason=f"more than the {100 * widest.up_to:g}% that was accepted")

    def _obstacle(self, acceptance: Acceptance, group: Group) -> str | None:
        """Why an acceptance that applies once does not apply here."""
        if not acceptance.once:
            return None
        if (brought := self._brought(self._newest.get(group))) is not None:
            return None if acceptance in brought else _USED_UP
        if not acceptance.base:
            return _CANNOT_TELL
        # Without git, the change is recognised by the commit that it was proposed on.
        bases = [self._base] if self._base else []
        return None if is_among(acceptance.base, bases or [*self._newest.values()]) else _USED_UP

    def notes(self, results: Sequence[Judgement]) -> Iterator[str]:
        for mute in self._policy.mutes:
            if self._today > mute.until:
                yield f"the mute of {mute.pattern} expired on {mute.until}"
        if any(acceptance.reason == NO_REASON for acceptance in self._policy.acceptances):
            yield f'an acceptance in the settings still has the reason "{NO_REASON}"'
        # A mistyped rename leaves new series, so only then is an idle one worth naming.
        if any(result.verdict is Verdict.NEW for result in results):
            for rename in self._policy.renames:
                wanted = Pattern(benchmark=rename.new)
                if rename.field == "benchmark" and not any(wanted.matches(r.key) for r in results):
                    yield f"the rename of {rename.old} to {rename.new} matches no benchmark"
