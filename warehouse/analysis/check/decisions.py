"""Applying a project's mutes, renames and accepted changes to verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from benchhouse.warehouse.analysis.check.results import Judgement
from benchhouse.warehouse.core.commits import may_mean
from benchhouse.warehouse.core.policy import Policy, matching
from benchhouse.warehouse.core.series import Pattern
from benchhouse.warehouse.core.verdicts import Verdict

_ACCEPTABLE = (Verdict.REGRESSED, Verdict.SUSPECT)
_MUTABLE = (*_ACCEPTABLE, Verdict.FAILED, Verdict.MISSING)


def decided(result: Judgement, policy: Policy, commits: Sequence[str], today: date) -> Judgement:
    """Apply mutes and acceptances. `commits` has the ids of the commit that is being judged."""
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
        if not acceptance.commit or any(may_mean(acceptance.commit, name) for name in commits)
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
    """Name the renames that match nothing, if there are new series that a typo might explain."""
    if not policy.renames or all(result.verdict is not Verdict.NEW for result in results):
        return []
    return [
        f"the rename of {rename.old} to {rename.new} matches no benchmark"
        for rename in policy.renames
        if not any(Pattern(benchmark=rename.new).matches(result.key) for result in results)
    ]
