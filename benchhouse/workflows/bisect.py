"""`benchhouse bisect`: measuring commits in a worktree, and storing what was measured."""

import hashlib
import json
import math
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO

from benchhouse import git
from benchhouse.ingest.convert.filing import apply_labels
from benchhouse.ingest.convert.runs import hardware_of
from benchhouse.ingest.options import Labels
from benchhouse.ingest.runner.host import describe_host
from benchhouse.ingest.runner.process import Ending, execute, termination_as_interrupt
from benchhouse.ingest.schema.messages import BenchmarkEntry, MetricEntry, TestResults
from benchhouse.warehouse.analysis.bisection import (
    Bisection,
    Finish,
    Located,
    median_change,
    search,
)
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.errors import BenchhouseError, UsageError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.core.units import STANDARD_METRICS, percent, scaled, stored_unit
from benchhouse.warehouse.core.words import some
from benchhouse.warehouse.sql.files import internal
from benchhouse.warehouse.sql.session import in_session
from benchhouse.warehouse.store.batches import Store
from benchhouse.workflows.command import Command, Gathered, only_entries, run_command
from benchhouse.workflows.worktree import Worktree, worktree

_LOG_LINES = 15
# A commit that explains less of the range's change than this is not the whole story.
_MOST_OF_IT = 0.5


@dataclass(frozen=True, kw_only=True)
class Hunt:
    benchmark: str
    metric: str
    command: Command
    build: str | None
    build_mode: str | None
    labels: Labels
    max_runs: int
    resume: bool

    @property
    def key(self) -> str:
        """Runs are reused only if they were made in the same way, on the same kind of machine."""
        way = [self.command.arguments, self.build, self.build_mode, self.benchmark]
        place = [git.must("rev-parse", "--show-prefix"), self.labels.suite, self.labels.machine]
        host = describe_host()
        text = json.dumps([way, place, hardware_of(host), host.software.get("driver")])
        return hashlib.sha256(text.encode()).hexdigest()[:16]


class _Bench:
    def __init__(
        self,
        hunt: Hunt,
        tree: Worktree,
        ingest: Callable[[TestResults], None],
        progress: Callable[[str], None],
    ) -> None:
        self._hunt, self._tree, self._ingest, self._progress = hunt, tree, ingest, progress
        self._key = hunt.key
        self._values: dict[str, list[float]] = defaultdict(list)
        self._checked_out: str | None = None
        self._origin = ""
        self._ways: dict[tuple[str | None, str | None], str] = {}
        self.skipped: dict[str, str] = {}
        self.skipped_earlier: set[str] = set()
        self.runs = self.reused = 0
        self.unit: str | None = None
        self.better: str | None = None

    def recall(self, store: Store) -> None:
        given = {"key": self._key, "metric": self._hunt.metric}
        rows = in_session(
            store, lambda session: session.run(internal("bisection_runs"), given).fetchall()
        )
        for commit, value, unit, better, method, message in rows:
            if value is None:
                self.skipped[commit] = message or "it gave no value"
            else:
                self.unit, self.better, self.reused = unit, better, self.reused + 1
                self._add(commit, value, method)
        self.skipped = {c: why for c, why in self.skipped.items() if not self._values[c]}
        self.skipped_earlier = set(self.skipped)

    def _add(self, commit: str, value: float, method: str | None) -> None:
        self._ways.setdefault((method or None, self.unit), commit)
        if len(self._ways) > 1:
            ways = (
                f"{short_commit(name)} has {way or 'no timing method'}, in {unit or 'no unit'}"
                for (way, unit), name in self._ways.items()
            )
            raise BenchhouseError(f"these commits cannot be compared: {'; '.join(ways)}")
        self._values[commit].append(value)

    @property
    def exhausted(self) -> bool:
        return self.runs >= self._hunt.max_runs

    def values(self, commit: str) -> list[float]:
        return self._values.get(commit, [])

    def forget(self, commits: Sequence[str]) -> None:
        self._progress("back-to-back runs do not show the step; beginning again")
        for commit in commits:
            self._values.pop(commit, None)

    def is_skipped(self, commit: str) -> bool:
        return commit in self.skipped

    def is_ready(self, commit: str) -> bool:
        return self._hunt.build is not None and commit == self._checked_out

    def measure(self, commit: str, *, required: bool = False) -> None:
        self.runs += 1
        with tempfile.TemporaryFile() as log:
            run, value, problem = self._attempt(commit, log)
            log.seek(0)
            output = log.read().decode(errors="replace").splitlines()[-_LOG_LINES:]
        name = short_commit(commit)
        if value is not None:
            self._add(commit, value, run.entries.entry[0].timing_method)
            self.skipped.pop(commit, None)
            self._store(commit, run)
            self._progress(f"{name}: {scaled([value], self.unit)[0]}")
        elif self.values(commit):  # it has worked before, so this was bad luck
            self._progress(f"{name}: failed this time: {problem}")
        elif required:
            lines = [f"{name} must be measured, but {problem}", *(f"  {line}" for line in output)]
            hint = "commands run in a new worktree, which has only the committed files"
            raise BenchhouseError("\n".join([*lines, hint]))
        else:
            self.skipped[commit] = problem
            del run.entries.entry[:]
            status = BenchmarkEntry.SKIPPED
            run.entries.entry.add(name=self._hunt.benchmark, status=status, status_message=problem)
            self._store(commit, run)
            self._progress(f"{name}: skipped: {problem}")

    def _attempt(self, commit: str, log: IO[bytes]) -> tuple[TestResults, float | None, str]:
        hunt, folder = self._hunt, self._tree.folder
        if commit != self._checked_out:
            self._checked_out = None
            self._tree.check_out(commit)
            if not folder.is_dir():
                return self._no_run(), None, f"it has no folder {self._tree.prefix}"
            built = (
                execute(["sh", "-c", hunt.build], folder=folder, log=log) if hunt.build else None
            )
            if built and _unless_interrupted(built).problem:
                return self._no_run(), None, f"the build {built.problem}"
            self._checked_out = commit
        only = {hunt.benchmark: self._origin}
        gathered = run_command(hunt.command, only=only, folder=folder, log=log)
        _unless_interrupted(gathered.ending)
        run = only_entries(gathered.run, only)
        entries = run.entries.entry
        if entries and all(entry.status == BenchmarkEntry.OK for entry in entries):
            self._origin = entries[0].origin
            if (value := self._value_of(entries[0])) is not None:
                return run, value, ""
        return run, None, _why_no_value(hunt, gathered, run)

    def _no_run(self) -> TestResults:
        return TestResults(name=self._hunt.command.suite, machine_configuration=describe_host())

    def _value_of(self, entry: BenchmarkEntry) -> float | None:
        name = self._hunt.metric
        standard = STANDARD_METRICS.get(name)
        own = [MetricEntry(name=name, value=getattr(entry, name))] if standard else []
        for metric in [*own, *entry.metrics]:
            if metric.name == name and math.isfinite(metric.value):
                if standard and metric.value <= 0:
                    continue
                self.unit, factor = stored_unit(name, metric.unit)
                stated = metric.better and MetricEntry.Better.Name(metric.better).lower()
                self.better = stated or (standard.better.value if standard else None)
                return metric.value * factor.numerator / factor.denominator
        return None

    def _store(self, commit: str, run: TestResults) -> None:
        run.commit_id.commit_time = git.commit_time(commit)
        run.build_configuration.mode = self._hunt.build_mode or ""
        ours = Labels(commit=commit, run_mode=RunMode.CULPRIT.value, tags={"bisection": self._key})
        apply_labels(run, ours.over(self._hunt.labels))
        self._ingest(run)


def _unless_interrupted(ending: Ending) -> Ending:
    if ending.interrupted:
        raise KeyboardInterrupt
    return ending


def _why_no_value(hunt: Hunt, gathered: Gathered, own: TestResults) -> str:
    if stopped := [entry for entry in own.entries.entry if entry.status != BenchmarkEntry.OK]:
        return f"{hunt.benchmark} gave no value: {stopped[0].status_message or 'it did not run'}"
    if own.entries.entry:
        return f"{hunt.benchmark} has no finite {hunt.metric}"
    if gathered.problems:
        return f"{hunt.benchmark} was not reported: {gathered.problems[0]}"
    names = sorted({entry.name for entry in gathered.run.entries.entry})
    return f"the command reported {some(names)}, and no {hunt.benchmark}"


def bisect(
    store: Store,
    policy: Policy,
    ends: tuple[str, str],
    hunt: Hunt,
    ingest: Callable[[TestResults], None],
    progress: Callable[[str], None],
) -> Bisection:
    if hunt.max_runs < 2:
        raise UsageError("the number of runs must be at least 2")
    line = git.line_between(*ends)
    labels = hunt.labels
    suite = labels.suite or hunt.command.suite
    key = SeriesKey(suite, hunt.benchmark, hunt.metric, labels.machine)
    min_effect = policy.thresholds(key, None).min_effect
    with termination_as_interrupt(), worktree(line[0]) as tree:
        bench = _Bench(hunt, tree, ingest, progress)
        if hunt.resume and store.exists():
            bench.recall(store)
        located, notes = _search_into_merges(line, bench, min_effect)
    before, after, moved = median_change(bench, located.last_before, located.candidates[-1])
    total = median_change(bench, line[0], line[-1])[2]
    found = located.candidates[0] if located.finish is Finish.FOUND else None
    if located.began_again:
        notes.append("a first answer failed in back-to-back runs; the machine's speed may vary")
    if found and not _explains(moved, total):
        notes.append(f"the whole range moved by {percent(total)}, so other commits have a part")
    return Bisection(
        outcome=located.finish,
        benchmark=hunt.benchmark,
        metric=hunt.metric,
        unit=bench.unit,
        better=policy.thresholds(key, bench.better).better,
        commit_id=found,
        subject=found and git.subject(found),
        candidates=() if located.finish is Finish.NO_DIFFERENCE else located.candidates,
        probability=located.probability and float(located.probability),
        before=before,
        after=after,
        change=moved,
        total_change=total,
        runs=bench.runs,
        reused_runs=bench.reused,
        skipped=bench.skipped,
        notes=tuple(notes),
    )


def _explains(part: float | None, whole: float | None) -> bool:
    return part is None or not whole or part / whole >= _MOST_OF_IT


def _search_into_merges(
    line: list[str], bench: _Bench, min_effect: float
) -> tuple[Located, list[str]]:
    located = search(line, bench, min_effect)
    # What stopped a build last time may have passed.
    while located.finish is Finish.SKIPPED and bench.skipped_earlier & set(located.candidates):
        for commit in bench.skipped_earlier & set(located.candidates):
            bench.skipped_earlier.remove(commit)
            bench.skipped.pop(commit, None)
        located = search(line, bench, min_effect)
    merge = located.candidates[0]
    parents = git.parents_of(merge) if located.finish is Finish.FOUND else ()
    for tip in (parent for parent in parents if parent != located.last_before):
        fork = git.merge_base(located.last_before, tip)
        if fork in (None, tip):
            continue
        try:
            inner, notes = _search_into_merges(git.line_between(fork, tip), bench, min_effect)
        except BenchhouseError as error:
            cause = str(error).partition("\n")[0]
            return located, [f"this is a merge, and its branch could not be searched: {cause}"]
        whole = median_change(bench, located.last_before, merge)[2]
        part = median_change(bench, inner.last_before, inner.candidates[-1])[2]
        if inner.finish is not Finish.NO_DIFFERENCE and _explains(part, whole):
            return inner, [*notes, f"it came in with the merge {short_commit(merge)}"]
    merged = len(parents) > 1
    return located, [
        "this is a merge, and its branch alone does not show the change"
    ] if merged else []
