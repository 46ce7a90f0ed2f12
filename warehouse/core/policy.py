"""What a project has decided about its benchmarks: thresholds, renames, mutes, accepted changes."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Protocol, TypeVar

from benchhouse.warehouse.core.series import Pattern, SeriesKey, wildcards
from benchhouse.warehouse.core.units import Better

# The noise of a series is estimated only if it has this many runs of history.
FEWEST_RUNS = 8


@dataclass(frozen=True)
class Rule:
    pattern: Pattern
    min_effect: float | None = None
    fallback_threshold: float | None = None
    better: Better | None = None


@dataclass(frozen=True)
class Rename:
    old: str
    new: str
    suite: str = "*"

    def applied(self, key: SeriesKey) -> SeriesKey:
        found = wildcards(self.old).fullmatch(key.benchmark)
        if not found or not Pattern(suite=self.suite).matches(key):
            return key
        # "gemm*" to "gemm_v2*" must leave the new names alone, though they match the old pattern.
        if len(self.new) > len(self.old) and wildcards(self.new).fullmatch(key.benchmark):
            return key
        pieces = zip(self.new.split("*"), [*found.groups(), ""], strict=True)
        return key._replace(benchmark="".join(text + kept for text, kept in pieces))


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


@dataclass(frozen=True, kw_only=True)
class Policy:
    min_effect: float = 0.02
    fallback_threshold: float = 0.10
    false_alarm_rate: float = 0.05
    history: int = 60
    smallest_step: float = 0.01
    rules: tuple[Rule, ...] = ()
    renames: tuple[Rename, ...] = ()
    mutes: tuple[Mute, ...] = ()
    acceptances: tuple[Acceptance, ...] = ()

    def renamed(self, key: SeriesKey) -> SeriesKey:
        for rename in self.renames:
            key = rename.applied(key)
        return key

    def new_name(self, suite: str | None, benchmark: str) -> str:
        return self.renamed(SeriesKey(suite, benchmark, "")).benchmark

    def thresholds(
        self, key: SeriesKey, better: str | None, min_effect: float | None = None
    ) -> Thresholds:
        """The thresholds and direction of a series. The last matching rule to set a value wins."""
        effect = self.min_effect if min_effect is None else min_effect
        fallback = self.fallback_threshold
        for rule in matching(self.rules, key):
            effect = effect if rule.min_effect is None else rule.min_effect
            fallback = fallback if rule.fallback_threshold is None else rule.fallback_threshold
            better = rule.better.value if rule.better else better
        return Thresholds(effect, max(fallback, effect), better)
