"""What a check found. Every report renders these values, and the JSON has their field names."""

from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter

from benchhouse.warehouse.core.policy import SeriesKey
from benchhouse.warehouse.core.terms import Verdict
from benchhouse.warehouse.models.bound import Impact

_key_fields = attrgetter(*SeriesKey._fields)


class Method(StrEnum):
    HISTORY = "history"
    SAMPLES = "samples"
    THRESHOLD = "threshold"


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOTHING_TO_JUDGE = "nothing to judge"
    NOT_CONFIRMED = "could not confirm its suspects"


@dataclass(frozen=True, kw_only=True)
class SeriesRow:
    suite: str | None
    benchmark: str
    metric: str
    machine: str | None
    build_mode: str | None
    timing_method: str | None
    unit: str | None

    @property
    def key(self) -> SeriesKey:
        return SeriesKey._make(_key_fields(self))


@dataclass(frozen=True, kw_only=True)
class Judgement(SeriesRow):
    """One series. `change`, `noise` and `detectable` are fractions."""

    verdict: Verdict
    change: float | None = None
    base: float | None = None
    head: float | None = None
    better: str | None = None
    noise: float | None = None
    detectable: float | None = None
    history: int = 0
    runs: int = 0
    method: Method | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Series that moved together. `members` are positions in the report's list of series.

    `others` counts the benchmarks that `title` also matches, but that are not among them.
    """

    verdict: Verdict
    title: str
    metric: str
    suite: str | None
    machines: tuple[str | None, ...]
    shared: dict[str, str]
    change: float | None
    context: tuple[str, ...]
    members: tuple[int, ...]
    others: int


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """The history behind one suite on one machine. `age_s` is from its newest run to ours."""

    suite: str | None
    machine: str | None
    method: str
    commit_id: str | None
    age_s: float
    commits: int
    runs: int


@dataclass(frozen=True, kw_only=True)
class Check:
    """The verdicts on one commit. `runs` counts the runs that were judged, by run mode."""

    commit_id: str
    base_commit_id: str | None
    runs: dict[str, int]
    outcome: Outcome
    failing_verdicts: tuple[Verdict, ...]
    counts: dict[Verdict, int]
    baselines: tuple[Baseline, ...]
    notes: tuple[str, ...]
    rerun: tuple[str, ...]
    findings: tuple[Finding, ...]
    results: tuple[Judgement, ...]
    models: tuple[Impact, ...] = ()

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASSED
