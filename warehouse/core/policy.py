"""What a project has decided about its benchmarks: thresholds, renames, mutes, accepted changes."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from benchhouse.warehouse.core.series import Pattern, SeriesKey, wildcards
from benchhouse.warehouse.core.units import Better

# The noise of a series is estimated only if it has this many runs of history.
FEWEST_RUNS = 8
# The reason in the acceptances that a report proposes, which the user is to replace.
NO_REASON = "SAY WHY"
# The fields of a series that an entry decides, and that a rename can join.
ENTRY_FIELDS = ("benchmark", "timing_method")


@dataclass(frozen=True)
class Rule:
    pattern: Pattern
    min_effect: float | None = None
    fallback_threshold: float | None = None
    better: Better | None = None
    judge: bool | None = None


@dataclass(frozen=True)
class Rename:
    """Joins two values of one field of a series. `scope` limits it to some series."""

    old: str
    new: str
    scope: Pattern
    field: str = "benchmark"

    def applied(self, key: SeriesKey) -> SeriesKey:
        name = getattr(key, self.field) or ""
        found = wildcards(self.old).fullmatch(name)
        if not found or not self.scope.matches(key):
            return key
        # "gemm*" to "gemm_v2*" must leave the new names alone, though they match the old pattern.
        if len(self.new) > len(self.old) and wildcards(self.new).fullmatch(name):
            return key
        first, *rest = self.new.split("*")
        new = first + "".join(kept + text for kept, text in zip(found.groups(), rest, strict=False))
        return key._replace(**{self.field: new})


@dataclass(frozen=True)
class Mute:
    pattern: Pattern
    until: date
    reason: str | None = None


@dataclass(frozen=True)
class Acceptance:
    pattern: Pattern
    up_to: float
    reason: str
    commit: str | None = None
    # With `once`, it applies only to the change that adds it. Where git cannot tell which that is,
    # it is the change on top of `base`.
    once: bool = False
    base: str | None = None


class _HasPattern(Protocol):
    @property
    def pattern(self) -> Pattern: ...


Item = TypeVar("Item", bound=_HasPattern)


def matching(items: Iterable[Item], key: SeriesKey) -> list[Item]:
    return [item for item in items if item.pattern.matches(key)]


class Thresholds(NamedTuple):
    min_effect: float
    fallback_threshold: float
    better: str | None
    judge: bool


@dataclass(frozen=True, kw_only=True)
class Policy:
    min_effect: float = 0.02
    fallback_threshold: float = 0.10
    false_alarm_rate: float = 0.05
    paired_false_alarm_rate: float = 0.01
    history: int = 60
    smallest_step: float = 0.01
    rules: tuple[Rule, ...] = ()
    renames: tuple[Rename, ...] = ()
    mutes: tuple[Mute, ...] = ()
    acceptances: tuple[Acceptance, ...] = ()
    # The machines that are retired.
    retired: tuple[Pattern, ...] = ()
    # The labels that make the variant, or None to infer them.
    variant_labels: tuple[str, ...] | None = None
    # Settings that are valid, but are probably not what was meant.
    doubts: tuple[str, ...] = ()
    path: Path | None = field(default=None, compare=False)

    def renamed(self, key: SeriesKey, fields: Container[str] = ENTRY_FIELDS) -> SeriesKey:
        """The views have already renamed machines and variants, so by default this does not."""
        for rename in self.renames:
            if rename.field in fields:
                key = rename.applied(key)
        return key

    def judges(self, key: SeriesKey) -> bool:
        return not self.rules or self.thresholds(key, None).judge

    def new_name(self, suite: str | None, benchmark: str) -> str:
        return self.renamed(SeriesKey(suite, benchmark, "")).benchmark

    def thresholds(
        self, key: SeriesKey, better: str | None, min_effect: float | None = None
    ) -> Thresholds:
        """The thresholds and direction of a series. The last matching rule to set a value wins."""
        effect = self.min_effect if min_effect is None else min_effect
        fallback, judge = self.fallback_threshold, True
        for rule in self.rules and matching(self.rules, key):
            effect = effect if rule.min_effect is None else rule.min_effect
            fallback = fallback if rule.fallback_threshold is None else rule.fallback_threshold
            better = rule.better.value if rule.better else better
            judge = judge if rule.judge is None else rule.judge
        return Thresholds(effect, max(fallback, effect), better, judge)
