"""The verdict on one series, and the outcome of a whole check."""

from collections.abc import Collection, Iterable
from enum import StrEnum

from benchhouse.warehouse.core.units import worse_sign


class Verdict(StrEnum):
    """What a command says of one series. Reports show verdicts in this order."""

    FAILED = "failed"
    REGRESSED = "regressed"
    SUSPECT = "suspect"
    MISSING = "missing"
    ACCEPTED = "accepted"
    IMPROVED = "improved"
    NEW = "new"
    UNCHANGED = "unchanged"


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOTHING_TO_JUDGE = "nothing to judge"
    NOT_CONFIRMED = "could not confirm its suspects"


ALWAYS_FAILING = (Verdict.FAILED, Verdict.REGRESSED)


def outcome_of(found: Iterable[Verdict], failing: Collection[Verdict], *, judged: bool) -> Outcome:
    """`judged` says whether any series had a baseline. Without one, a check cannot pass."""
    if any(verdict in failing for verdict in found):
        return Outcome.FAILED
    return Outcome.PASSED if judged else Outcome.NOTHING_TO_JUDGE


def verdict_of_change(change: float, better: str | None) -> Verdict:
    """The verdict on a change that is known to be real."""
    if better is None:
        return Verdict.SUSPECT
    return Verdict.REGRESSED if worse_sign(better) * change > 0 else Verdict.IMPROVED
