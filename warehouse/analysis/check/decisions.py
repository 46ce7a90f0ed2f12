"""Applying a project's mutes, renames and accepted changes to verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from benchhouse.warehouse.analysis.check.results import Judgement
from benchhouse.warehouse.core.policy import Policy, matching
from benchhouse.warehouse.core.series import Pattern
from benchhouse.warehouse.core.verdicts import Verdict

_ACCEPTABLE = (Verdict.REGRESSED, Verdict.SUSPECT)
_MUTABLE = (*_ACCEPTABLE, Verdict.FAILED, Verdict.MISSING)


def decided(result: Judgement, policy: Policy, commits: Sequence[str], today: date) -> Judgement:
    """`commits` are the names that the commit under judgement goes by."""
    if result.verdict not in _MUTABLE:
        return result
    for mute in matching(policy.mutes, result.key):
        if today <= mute.until:
            why = f": {mute.reason}" if mute.reason else ""
            reason = f"{result.verdict}, but muted until {mute.until}{why}"
            return replace(result, verdict=Verdict.ACCEPTED, reason=reason)
    acceptances = [
        acceptance
        for acceptance in matching(policy.acceptances, result.key)
        if not acceptance.commit or any(name.startswith(acceptance.commit) for name in commits)
    ]
    if result.verdict not in _ACCEPTABLE or not acceptances:
        return result
    widest = max(acceptances, key=lambda acceptance: acceptance.up_to)
    if result.change is not None and abs(result.change) <= widest.up_to:
        return replace(result, verdict=Verdict.ACCEPTED, reason=widest.reason)
    return replace(result, reason=f"more than the {100 * widest.up_to:g}% that was accepted")


def expired_mutes(policy: Policy, today: date) -> list[str]:
    return [
        f"the mute of {mute.pattern} expired on {mute.until}"
        for mute in policy.mutes
        if today > mute.until
    ]


def idle_renames(policy: Policy, results: Sequence[Judgement]) -> list[str]:
    """Said only beside new series, as a mistyped rename leaves them."""
    if not policy.renames or all(result.verdict is not Verdict.NEW for result in results):
        return []
    return [
        f"the rename of {rename.old} to {rename.new} matches no benchmark"
        for rename in policy.renames
        if not any(Pattern(benchmark=rename.new).matches(result.key) for result in results)
    ]
