"""What a check found. Every report renders these values, and the JSON has their field names."""

from dataclasses import dataclass
from enum import StrEnum

from benchhouse.warehouse.core.series import SeriesRow
from benchhouse.warehouse.core.verdicts import Outcome, Verdict


class Method(StrEnum):
    HISTORY = "history"
    SAMPLES = "samples"
    THRESHOLD = "threshold"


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
class LayerChange:
    """All the layers of one key. `share` is what they add to the bound's change, as a fraction."""

    names: tuple[str, ...]
    op: str
    op_key: str
    base_s: float
    head_s: float
    change: float
    share: float


@dataclass(frozen=True, kw_only=True)
class Impact:
    """Both sums are over the layers that both sides have alike."""

    model: str
    machine: str | None
    base_s: float
    head_s: float
    change: float
    unmatched: int
    layers: tuple[LayerChange, ...]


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
