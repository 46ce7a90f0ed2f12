"""`benchhouse bisect`: measuring commits in worktrees, and storing what was measured."""

import hashlib
import json
import random
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

from benchhouse import git
from benchhouse.ingest.convert.columns import as_array, decode
from benchhouse.ingest.convert.entries import gather_entries
from benchhouse.ingest.convert.filing import apply_labels
from benchhouse.ingest.convert.results import results_table
from benchhouse.ingest.convert.runs import hardware_of
from benchhouse.ingest.options import Labels
from benchhouse.ingest.runner.host import describe_host
from benchhouse.ingest.runner.process import termination_as_interrupt
from benchhouse.ingest.runner.selection import Wanted
from benchhouse.ingest.schema.messages import BenchmarkEntry, TestResults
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
from benchhouse.warehouse.core.units import percent, scaled
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.sql.files import internal
from benchhouse.warehouse.sql.session import in_session
from benchhouse.warehouse.stats.bisection import Confirmation, confirm_step
from benchhouse.warehouse.store.batches import Store
from benchhouse.workflows.command import Command, CommandResult, run_command
from benchhouse.workflows.merge import only_entries
from benchhouse.workflows.pairing import Budget, Pairs
from benchhouse.workflows.sides import Side, build, last_lines, open_side, shared_code_warning

# A commit that explains less than this share of the range's change is not its only cause.
_MAIN_CAUSE_SHARE = 0.5
# Sides that try to take turns, and cannot, are both started again.
_MOST_RUNS_IN_A_PAIR = 4
# The second worktree is given up after this many pairs in a row that lack a value.
_MOST_FAILED_PAIRS = 2
_RESTARTED = "the first result did not hold in back-to-back runs; the machine may be noisy"
_ONE_WORKTREE = (
    "two worktrees did not give the step, so the pairs were run in one; "
    "the build or the command may depend on files outside the commit"
)


@dataclass(frozen=True, kw_only=True)
class BisectOptions:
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
        """A hash of the command, build and hardware. Only runs with the same key are reused."""
        method = [self.command.arguments, self.build, self.build_mode, self.benchmark]
        place = [git.working_prefix(), self.labels.suite, self.labels.machine]
        host = describe_host()
        text = json.dumps([method, place, hardware_of(host), host.software.get("driver")])
        return hashlib.sha256(text.encode()).hexdigest()[:16]


class _Worktree:
    """A worktree that moves between commits, and is built after each move."""

    def __init__(self, side: Side, script: str | None) -> None:
        self.side, self._script = side, script
        self.built: str | None = None

    def move_to(self, commit: str) -> str | None:
        """If the commit cannot be run, returns why, with the end of the build's output."""
        if commit != self.built:
            self.built = None
            git.check_out(self.side.root, commit)
            self.side = replace(self.side, label=short_commit(commit), commit=commit)
            if problem := build(self.side, self._script):
                return problem
            self.built = commit
        return None


class _Measurer:
    """Measures the commits that the search asks for, and stores each run in the warehouse."""

    def __init__(
        self,
        options: BisectOptions,
        open_worktree: Callable[[Command], Side],
        ingest: Callable[[TestResults], Sequence[str]],
        progress: Callable[[str], None],
    ) -> None:
        self._options, self._ingest, self._progress = options, ingest, progress
        command = replace(options.command, on_start=self._count_run)
        self._new_worktree: Callable[[], _Worktree] = lambda: _Worktree(
            open_worktree(command), options.build
        )
        self._tree = self._new_worktree()
        self._key = options.key
        self._values: dict[str, list[float]] = defaultdict(list)
        self._only: Wanted = {options.benchmark: ""}
        self._timings: dict[tuple[str | None, str | None], str] = {}
        self.skipped: dict[str, str] = {}
        self.skipped_earlier: set[str] = set()
        self.notes: dict[str, None] = {}
        self.runs = self.reused = 0
        self.unit: str | None = None
        self.better: str | None = None

    @cached_property
    def _second_tree(self) -> _Worktree:
        return self._new_worktree()

    def _count_run(self) -> None:
        self.runs += 1

    def load_earlier_runs(self, store: Store) -> None:
        sql, given = internal("bisection_runs"), {"key": self._key, "metric": self._options.metric}
        rows = in_session(store, lambda session: session.run(sql, given).fetchall(), Policy())
        for commit, value, unit, better, method, message in rows:
            if value is None:
                self.skipped[commit] = message or "it gave no value"
            else:
                self.unit, self.better, self.reused = unit, better, self.reused + 1
                self._add(commit, value, method)
        self.skipped = {c: why for c, why in self.skipped.items() if not self._values[c]}
        self.skipped_earlier = set(self.skipped)

    def _add(self, commit: str, value: float, method: str | None) -> None:
        self._timings.setdefault((method or None, self.unit), commit)
        if len(self._timings) > 1:
            timings = (
                f"{short_commit(name)} has {timing or 'no timing method'}, in {unit or 'no unit'}"
                for (timing, unit), name in self._timings.items()
            )
            raise BenchhouseError(f"these commits cannot be compared: {'; '.join(timings)}")
        self._values[commit].append(value)

    @property
    def runs_left(self) -> int:
        return max(self._options.max_runs - self.runs, 0)

    def values(self, commit: str) -> list[float]:
        return self._values.get(commit, [])

    def forget(self, commits: Sequence[str]) -> None:
        self._progress("pairs of runs do not show the step; restarting the search")
        self.notes[_RESTARTED] = None
        for commit in commits:
            self._values.pop(commit, None)

    def is_skipped(self, commit: str) -> bool:
        return commit in self.skipped

    def is_ready(self, commit: str) -> bool:
        return self._options.build is not None and commit == self._tree.built

    def measure(self, commit: str, *, required: bool = False) -> None:
        if failure := self._tree.move_to(commit):
            self._count_run()
            problem, *output = failure.split("\n")
            suite = self._options.command.suite
            run, value = TestResults(name=suite, machine_configuration=describe_host()), None
        else:
            side = self._tree.side
            with tempfile.TemporaryFile() as log:
                result = run_command(side.command, only=self._only, folder=side.folder, log=log)
                output = last_lines(log)
            result.ending.raise_if_interrupted()
            run, value, problem = self._read(result)
        name = short_commit(commit)
        if value is not None:
            self._keep(commit, run, value)
        if self.values(commit):  # it has worked at least once, so it is not skipped
            self._show(commit, value, problem)
        elif required:
            lines = [f"{name} must be measured, but {problem}", *output]
            hint = "commands run in a new worktree, which has only the committed files"
            raise BenchhouseError("\n".join([*lines, hint]))
        else:
            self.skipped[commit] = problem
            del run.entries.entry[:]
            entry = run.entries.entry.add(name=self._options.benchmark, status_message=problem)
            entry.status = BenchmarkEntry.SKIPPED
            self._store(commit, run)
            self._progress(f"{name}: skipped: {problem}")

    def confirm(self, before: str, after: str, step: tuple[float, float]) -> Confirmation:
        if self.runs_left < 2:
            return Confirmation()
        self._progress(f"confirming {short_commit(after)} against {short_commit(before)} in pairs")
        script = self._options.build
        sides = None if _ONE_WORKTREE in self.notes else self._sides(before, after)
        # A build that installs to one place leaves both worktrees running the same code.
        if sides and not (script and shared_code_warning(*sides)):
            tested = self._confirm_side_by_side(sides, step)
            if tested.holds or self.runs_left < 2 or (tested.holds is False and not script):
                return tested
        self._progress("running the pairs in one worktree, in case the two affect each other")
        self._tree.built = None
        tested = confirm_step(step, self._pairs_in_one_worktree(before, after))
        if tested.holds:
            self.notes[_ONE_WORKTREE] = None
        return tested

    def warn_of_shared_code(self, before: str, after: str) -> None:
        sides = self._sides(before, after)
        if warning := sides and shared_code_warning(*sides, "PYTHONPATH=src in the environment"):
            self._progress(f"warning: {warning}")
            self.notes[warning] = None

    def _sides(self, before: str, after: str) -> tuple[Side, Side] | None:
        """Give each commit a worktree, and keep a build that is there. None if a build fails."""
        base, head = self._tree, self._second_tree
        if base.built == after or head.built == before:
            base, head = head, base
        return None if base.move_to(before) or head.move_to(after) else (base.side, head.side)

    def _confirm_side_by_side(
        self, sides: tuple[Side, Side], step: tuple[float, float]
    ) -> Confirmation:
        """With a build, only a step that shows proves that each run was of its own commit."""
        held_back: list[tuple[str, TestResults, float]] = []
        keep = (lambda *run: held_back.append(run)) if self._options.build else self._keep
        tested = confirm_step(step, self._pairs_side_by_side(sides, keep))
        for run in held_back if tested.stands else ():
            self._keep(*run)
        return tested

    def _pairs_side_by_side(
        self, sides: tuple[Side, Side], keep: Callable[[str, TestResults, float], None]
    ) -> Iterator[tuple[float, float]]:
        options, failures = self._options, 0
        budget = Budget(rounds=options.max_runs, seconds=None)
        pairs = Pairs(sides=sides, budget=budget, current_name=str, progress=self._progress)
        while self.runs_left >= 2 and failures < _MOST_FAILED_PAIRS:
            turns = pairs.run(self._only, self._only, whole=self.runs_left < _MOST_RUNS_IN_A_PAIR)
            self.notes |= pairs.notes
            values = []
            for side, result in zip(sides, turns.results, strict=True):
                run, value, problem = self._read(result)
                self._show(str(side.commit), value, problem)
                if value is not None:
                    keep(str(side.commit), run, value)
                    values.append(value)
            failures = 0 if len(values) == 2 else failures + 1
            if not failures:
                ratio = options.metric == "wall_time" and turns.ratios.get(options.benchmark)
                yield values[0], values[0] * ratio if ratio else values[1]

    def _pairs_in_one_worktree(self, before: str, after: str) -> Iterator[tuple[float, float]]:
        while self.runs_left >= 2:
            counts = {commit: len(self.values(commit)) for commit in (before, after)}
            for commit in random.SystemRandom().sample([before, after], 2):
                self.measure(commit)
            if all(len(self.values(commit)) > count for commit, count in counts.items()):
                yield self.values(before)[-1], self.values(after)[-1]

    def _keep(self, commit: str, run: TestResults, value: float) -> None:
        self._add(commit, value, run.entries.entry[0].timing_method)
        self.skipped.pop(commit, None)
        self._store(commit, run)

    def _show(self, commit: str, value: float | None, problem: str) -> None:
        text = f"failed this time: {problem}" if value is None else scaled([value], self.unit)[0]
        self._progress(f"{short_commit(commit)}: {text}")

    def _read(self, result: CommandResult) -> tuple[TestResults, float | None, str]:
        """The benchmark's part of a run, and its value or why it has none."""
        options = self._options
        run = only_entries(result.run, [options.benchmark])
        entries = run.entries.entry
        if entries and all(entry.status == BenchmarkEntry.OK for entry in entries):
            self._only = result.wanted([options.benchmark])
            if (value := self._value_of(entries[0])) is not None:
                return run, value, ""
        return run, None, _why_no_value(options, result, run)

    def _value_of(self, entry: BenchmarkEntry) -> float | None:
        """Convert the entry as ingest would, and return the first finite value of the metric."""
        run = TestResults(entries={"entry": [entry]})
        columns = decode(as_array([run.SerializeToString()]))
        results, _ = results_table(gather_entries(columns, [""]))
        for row in results.to_pylist():
            if row["metric"] == self._options.metric and row["value"] is not None:
                self.unit, self.better = row["unit"], row["better"]
                return float(row["value"])
        return None

    def _store(self, commit: str, run: TestResults) -> None:
        run.commit_id.commit_time = git.commit_time(commit)
        run.build_configuration.mode = self._options.build_mode or ""
        ours = Labels(commit=commit, run_mode=RunMode.CULPRIT.value, tags={"bisection": self._key})
        apply_labels(run, ours.over(self._options.labels))
        self.notes |= dict.fromkeys(self._ingest(run))


def _why_no_value(options: BisectOptions, result: CommandResult, own: TestResults) -> str:
    if stopped := [entry for entry in own.entries.entry if entry.status != BenchmarkEntry.OK]:
        return f"{options.benchmark} gave no value: {stopped[0].status_message or 'it did not run'}"
    if own.entries.entry:
        return f"{options.benchmark} has no finite {options.metric}"
    if result.problems:
        return f"{options.benchmark} was not reported: {result.problems[0]}"
    names = sorted({entry.name for entry in result.run.entries.entry})
    return f"the command reported {some(names)}, and no {options.benchmark}"


def bisect(
    store: Store,
    policy: Policy,
    ends: tuple[str, str],
    options: BisectOptions,
    ingest: Callable[[TestResults], Sequence[str]],
    progress: Callable[[str], None],
) -> Bisection:
    """Find the commit between the two `ends` at which a benchmark changed."""
    if options.max_runs < 2:
        raise UsageError("the number of runs must be at least 2")
    line = git.line_between(*ends)
    labels = options.labels
    suite = labels.suite or options.command.suite
    key = SeriesKey(suite, options.benchmark, options.metric, labels.machine)
    min_effect = policy.thresholds(key, None).min_effect
    with termination_as_interrupt(), ExitStack() as stack:

        def open_worktree(command: Command) -> Side:
            return stack.enter_context(open_side(line[0], command))

        measurer = _Measurer(options, open_worktree, ingest, progress)
        if options.resume and store.exists():
            measurer.load_earlier_runs(store)
        if not options.build:
            measurer.warn_of_shared_code(line[0], line[-1])
        located, notes = _search_into_merges(line, measurer, min_effect)
        # A build may install each commit in turn, so one copy is a fault only if nothing moved.
        if options.build and located.finish is Finish.NO_DIFFERENCE:
            measurer.warn_of_shared_code(line[0], line[-1])
    before, after, moved = median_change(measurer, located.last_before, located.candidates[-1])
    total = median_change(measurer, line[0], line[-1])[2]
    found = located.candidates[0] if located.finish is Finish.FOUND else None
    tested = located.confirmation
    if tested.pairs and not tested.holds:
        pairs = counted(tested.pairs, "pair")
        notes.append(f"the limit on runs ended the confirmation after {pairs}, so it is less sure")
    if found and not _explains(moved, total):
        notes.append(f"the whole range moved by {percent(total)}, so other commits contribute")
    return Bisection(
        outcome=located.finish,
        benchmark=options.benchmark,
        metric=options.metric,
        unit=measurer.unit,
        better=policy.thresholds(key, measurer.better).better,
        commit_id=found,
        subject=found and git.subject(found),
        candidates=() if located.finish is Finish.NO_DIFFERENCE else located.candidates,
        probability=located.probability and float(located.probability),
        before=before,
        after=after,
        change=moved,
        total_change=total,
        runs=measurer.runs,
        reused_runs=measurer.reused,
        skipped=measurer.skipped,
        notes=(*notes, *measurer.notes),
        pairs=tested.pairs,
        low=tested.low,
        high=tested.high,
    )


def _explains(part: float | None, whole: float | None) -> bool:
    return part is None or not whole or part / whole >= _MAIN_CAUSE_SHARE


def _search_into_merges(
    line: list[str], measurer: _Measurer, min_effect: float
) -> tuple[Located, list[str]]:
    merge_notes: dict[str, list[str]] = {}

    def is_provisional(located: Located) -> bool:
        if located.finish is Finish.SKIPPED:
            return bool(measurer.skipped_earlier & set(located.candidates))
        commit = located.candidates[0]
        is_new = located.finish is Finish.FOUND and commit not in merge_notes
        return is_new and measurer.runs_left >= 2 and len(git.parents_of(commit)) > 1

    while is_provisional(located := search(line, measurer, min_effect, is_provisional)):
        if located.finish is Finish.FOUND:
            inner, notes = _search_branches(located, measurer, min_effect)
            if inner:
                return inner, notes
            merge_notes[located.candidates[0]] = notes
        # Retry the commits that an earlier bisection skipped, in case the failure was temporary.
        for commit in measurer.skipped_earlier & set(located.candidates):
            measurer.skipped_earlier.remove(commit)
            measurer.skipped.pop(commit, None)
    is_found = located.finish is Finish.FOUND
    return located, merge_notes.get(located.candidates[0], []) if is_found else []


def _search_branches(
    located: Located, measurer: _Measurer, min_effect: float
) -> tuple[Located | None, list[str]]:
    """Look for the step of a merge in what it merged. The result is None if it is not there."""
    merge = located.candidates[0]
    for tip in (parent for parent in git.parents_of(merge) if parent != located.last_before):
        fork = git.merge_base(located.last_before, tip)
        if fork in (None, tip) or measurer.runs_left < 2:
            continue
        try:
            inner, notes = _search_into_merges(git.line_between(fork, tip), measurer, min_effect)
        except BenchhouseError as error:
            cause = str(error).partition("\n")[0]
            return None, [f"this is a merge, and its branch could not be searched: {cause}"]
        whole = median_change(measurer, located.last_before, merge)[2]
        part = median_change(measurer, inner.last_before, inner.candidates[-1])[2]
        if inner.finish is not Finish.NO_DIFFERENCE and _explains(part, whole):
            return inner, [*notes, f"it came in with the merge {short_commit(merge)}"]
    return None, ["this is a merge, and its branch alone does not show the change"]
