"""Finding the labels that tell the jobs of a CI matrix apart. docs/series.md explains the rules.

A label is a software version or a tag. The functions here look at the runs of one suite on one
machine in one build mode.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

# A tag with such a name numbers reruns or shards, or says where a job ran.
_NEVER_A_VARIANT = re.compile(
    r"([a-z]+_)*(attempt|bisection|host|hostname|pid|rep|repeat|repetition|rerun|retries|retry|round"
    r"|runner|shard|trial|try|uuid)(_(id|index|idx|name|no|num|number|count|of))*"
)
# A tag with one of these words is taken for an id, until its values are seen to repeat.
_PROBABLY_AN_ID = frozenset(
    ["build", "date", "id", "job", "number", "pipeline", "run", "time", "timestamp", "url"]
)
_VERSION = re.compile(r"v?\d+\.\d")
# A value that ran beside another in this many jobs in a row belongs to a matrix.
_JOBS_IN_A_ROW = 5
# Values that are measured on different nights must share this many commits, or alternate this
# often on one commit.
_REPEATS = 3
_JOBS_TO_INSPECT = 3


class LabelledRun(NamedTuple):
    """`job` is the same for the runs of one commit on one night."""

    run_id: str
    commit: Hashable
    job: Hashable
    software: Mapping[str, str]
    tags: Mapping[str, str]

    def value(self, label: str) -> str | None:
        return self.tags.get(label, self.software.get(label))


class Axis(NamedTuple):
    """A label whose values run side by side. `names` maps each of those values to its variant.

    `samples` has a few groups of runs that differ in it, and `rank` is lower for a label that
    tells more runs apart, or else that is upgraded less often.
    """

    label: str
    names: dict[str, str]
    samples: list[list[LabelledRun]]
    rank: tuple[int, int, int, bool, str]

    def name_of(self, run: LabelledRun) -> str | None:
        return self.names.get(run.value(self.label) or "")


# Given some runs, returns each set of them that measured the same benchmark.
Overlaps = Callable[[Collection[str]], Iterable[Collection[str]]]


def stated_axes(runs: Sequence[LabelledRun], labels: Iterable[str]) -> list[Axis]:
    """The axes of the labels that the settings name. Every value of these is a variant."""
    return [_Label(label, runs).axis(every_value=True) for label in labels]


def inferred_axes(runs: Sequence[LabelledRun], overlaps: Overlaps) -> list[Axis]:
    """The fewest labels that tell apart the runs which measure one benchmark side by side.

    Each label is judged among the runs that the labels before it leave together. So a library
    whose version follows from Python's, or a driver that differs between hosts, adds nothing.
    """
    names = {name for run in runs for name in (*run.software, *run.tags)}
    candidates = {name for name in names if _Label(name, runs).can_be_a_variant()}
    chosen = []
    while candidates:
        axes = [axis for name in candidates if (axis := _Label(name, runs).axis()).names]
        axes.sort(key=lambda axis: axis.rank)
        while axes and not _separates_rivals(axes[0], overlaps):
            del axes[0]
        if not axes:
            break
        chosen.append(best := axes[0])
        candidates = {axis.label for axis in axes[1:]}
        runs = [
            run._replace(commit=(run.commit, best.name_of(run)), job=(run.job, best.name_of(run)))
            for run in runs
        ]
    return chosen


def _separates_rivals(axis: Axis, overlaps: Overlaps) -> bool:
    """Shards differ in a label too, but they measure different benchmarks."""
    together = list(map(set, overlaps({run.run_id for own in axis.samples for run in own})))
    return any(
        len({axis.name_of(run) for run in own if run.run_id in run_ids}) > 1
        for own in axis.samples
        for run_ids in together
    )


class _Label:
    """The values that one label took, job by job."""

    def __init__(self, name: str, runs: Sequence[LabelledRun]) -> None:
        self._name = name
        self._is_tag = any(name in run.tags for run in runs)
        # A run without a tag differs from one with it. A missing version was just not recorded.
        self._runs = [run for run in runs if self._is_tag or name in run.software]
        self._jobs: dict[Hashable, list[LabelledRun]] = defaultdict(list)
        for run in self._runs:
            self._jobs[run.job].append(run)
        self._beside = self._runs_side_by_side()
        self._depth = self._version_depth()
        self._replaced: dict[str, str] = {}
        self._follow_upgrades()

    def _values(self, runs: Iterable[LabelledRun]) -> frozenset[str]:
        return frozenset(run.value(self._name) or "" for run in runs)

    def _runs_side_by_side(self) -> dict[Hashable, list[LabelledRun]]:
        """For each job, its own runs, or all those of its commit if the matrix spans nights."""
        commits: dict[Hashable, list[LabelledRun]] = defaultdict(list)
        for run in self._runs:
            commits[run.commit].append(run)
        values = {commit: self._values(own) for commit, own in commits.items()}
        repeats = Counter(values.values())
        spanning = {
            commit
            for commit, own in commits.items()
            if max(repeats[values[commit]], self._returns(own)) >= _REPEATS
        }
        return {
            job: commits[own[0].commit] if own[0].commit in spanning else own
            for job, own in self._jobs.items()
        }

    def _returns(self, runs: Sequence[LabelledRun]) -> int:
        """How often a value came back after another had taken its place."""
        turns = [value for value, _ in groupby(run.value(self._name) for run in runs)]
        return len(turns) - len(set(turns))

    def _version_depth(self) -> int | None:
        """How many parts of a version tell the jobs apart. The rest may change by an upgrade."""
        needed = []
        for values in map(self._values, self._beside.values()):
            if len(values) > 1:
                depth = 1
                while len({_shortened(value, depth) for value in values}) < len(values):
                    depth += 1
                needed.append(depth)
        # A retry that overlapped an upgrade needs more parts once or twice, and is ignored later.
        return max(needed[-1], *sorted(needed)[-3:][:1]) if needed else None

    def _follow_upgrades(self) -> None:
        """Note each version that took the place of another in a matrix, and never ran beside it."""
        matrices = [lines for own in self._beside.values() if len(lines := self._lines(own)) > 1]
        distinct = set(map(frozenset, matrices))
        for before, after in pairwise(matrices):
            if len(before - after) != 1 or len(after - before) != 1:
                continue
            (old,), (new,) = before - after, after - before
            # 3.11 and 3.12 becoming 3.12 and 3.13 is one job less and one more, not an upgrade.
            in_order = (sorted(lines, key=_numbers) for lines in (before, after))
            places = {lines.index(own) for lines, own in zip(in_order, (old, new), strict=True)}
            first = self._replaced.get(old, old)
            line = {first, *(name for name, own in self._replaced.items() if own == first)}
            have_met = any(new in lines and lines & line for lines in distinct)
            is_known = new in (*self._replaced, *self._replaced.values())
            if len(places) == 1 and _numbers(old) and _numbers(new) and not (have_met or is_known):
                self._replaced[new] = first

    def _line(self, value: str) -> str:
        """The name that a value shares with those that it upgraded, or that upgraded it."""
        short = _shortened(value, self._depth)
        return self._replaced.get(short, short)

    def _lines(self, runs: Iterable[LabelledRun]) -> set[str]:
        return set(map(self._line, self._values(runs)))

    def can_be_a_variant(self) -> bool:
        words = re.findall("[a-z]+", self._name.lower()) if self._is_tag else []
        if self._depth is None or _NEVER_A_VARIANT.fullmatch("_".join(words)):
            return False
        in_jobs = [lines for own in self._jobs.values() if (lines := self._lines(own) - {""})]
        if len(in_jobs) == 1:
            return _PROBABLY_AN_ID.isdisjoint(words)
        # Most values of an id are seen in one job only.
        jobs = Counter(line for lines in in_jobs for line in lines)
        return 2 * sum(count for count in jobs.values() if count > 1) >= jobs.total()

    def _spelling(self, values: Sequence[str]) -> str:
        first, *later = sorted({_shortened(value, self._depth) for value in values}, key=_numbers)
        return values[0] if len(values) == 1 else f"{first}..{later[-1]}" if later else f"{first}.*"

    def axis(self, *, every_value: bool = False) -> Axis:
        has_company: dict[str, list[bool]] = defaultdict(list)
        mixed = []
        for job, own in self._jobs.items():
            is_mixed = len(self._lines(self._beside[job])) > 1
            for line in self._lines(own):
                has_company[line].append(is_mixed)
            if is_mixed:
                mixed.append(self._beside[job])
        values: dict[str, list[str]] = defaultdict(list)
        for value in self._values(self._runs) - {""}:
            values[self._line(value)].append(value)
        names = {
            value: f"{self._name}={self._spelling(own)}"
            for line, own in values.items()
            if every_value or _is_in_a_matrix(has_company[line], self._name)
            for value in own
        }
        # The first job is inspected too, in case the matrix was different then.
        samples = [*mixed[:1], *mixed[-_JOBS_TO_INSPECT:]]
        told_apart = sum(len(self._lines(own)) - 1 for own in mixed)
        rank = -told_apart, len(values), len(names), not self._is_tag, self._name
        return Axis(self._name, names, samples, rank)


def _shortened(value: str, depth: int | None) -> str:
    return ".".join(value.split(".")[:depth]) if _VERSION.match(value) else value


def _numbers(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d{1,18}", version))) if _VERSION.match(version) else []


def _is_in_a_matrix(has_company: Sequence[bool], label: str) -> bool:
    """A version that overlapped its successor once or twice was upgraded, and is no variant."""
    if label == "driver" and sum(has_company) < 2:  # it belongs to the host, and not to the job
        return False
    streaks = (len(list(streak)) for is_mixed, streak in groupby(has_company) if is_mixed)
    return 2 * sum(has_company) > len(has_company) or max(streaks, default=0) >= _JOBS_IN_A_ROW
