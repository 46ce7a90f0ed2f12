"""`benchhouse ab` and `check --paired`: a first look by the gate, settled by the paired test."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from benchhouse import git
from benchhouse.ingest.convert.filing import apply_labels
from benchhouse.ingest.convert.runs import machine_of
from benchhouse.ingest.options import Labels, Options
from benchhouse.ingest.pipeline.local import ingest_messages
from benchhouse.ingest.runner.host import describe_host
from benchhouse.ingest.runner.process import termination_as_interrupt
from benchhouse.ingest.schema.messages import TestResults
from benchhouse.questions import open_history
from benchhouse.settings import load_settings
from benchhouse.warehouse.analysis.check.baseline import choose_baseline
from benchhouse.warehouse.analysis.check.gate import Gate
from benchhouse.warehouse.analysis.check.paired import PairedSeries, Settled, recent_values
from benchhouse.warehouse.analysis.check.results import Check, Judgement, Pairing
from benchhouse.warehouse.analysis.check.stored_pairs import EXTRA, as_extras
from benchhouse.warehouse.analysis.history import History, grouped, newest_of_each_setup
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.errors import BenchhouseError, UsageError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.selection import Selection
from benchhouse.warehouse.core.series import SeriesKey, Setup
from benchhouse.warehouse.core.terms import WHOLE_COMMAND, RunMode
from benchhouse.warehouse.core.verdicts import ALWAYS_FAILING, Outcome, Verdict
from benchhouse.warehouse.sql.one_pair import OnePair
from benchhouse.warehouse.sql.runs import RunRow
from benchhouse.warehouse.sql.session import Session, in_session
from benchhouse.warehouse.store.batches import Store
from benchhouse.workflows.command import Command
from benchhouse.workflows.confirm import (
    concluded,
    require_checkout,
    runnable_targets,
    stored_runs,
    with_labels_of,
)
from benchhouse.workflows.merge import add_error, only_entries
from benchhouse.workflows.pairing import Budget, Pairs, benchmarks_of, has_crashed
from benchhouse.workflows.sides import Side, blind_spots, build, open_side

_ONLY_COMMITTED = "the base runs in a new worktree, which has only the files of its commit"
# Judges the head with the given gate, and returns the check, the head's runs and their history.
Judge = Callable[[Session, Callable[[History], Gate]], tuple[Check, list[RunRow], History]]


@dataclass(frozen=True, kw_only=True)
class PairedOptions:
    """`commands` are those of the base and of the head."""

    commands: tuple[Command, Command]
    build: str | None
    budget: Budget
    select: Sequence[str]
    fail_on: Sequence[Verdict]
    progress: Callable[[str], None]

    def gate(self, settled: Settled) -> Callable[[History], Gate]:
        return partial(Gate, select=self.select, fail_on=self.fail_on, settled=settled)


def ab(
    store: Store,
    policy: Policy,
    names: tuple[str, str | None],
    labels: Labels,
    options: PairedOptions,
) -> Check:
    """The first pair goes into a scratch warehouse, where the gate takes the base for history."""
    labels = replace(labels, suite=labels.suite or options.commands[1].suite)
    # Both runs must fall in the same series, on this machine, whatever their versions are.
    policy = replace(policy, retired=(), variant_labels=())
    with termination_as_interrupt(), ExitStack() as stack:
        base, head = map(stack.enter_context, map(open_side, names, options.commands))
        scratch = Store(Path(stack.enter_context(tempfile.TemporaryDirectory()), "first"))
        pairs = _pairs(base, head, partial(policy.new_name, labels.suite), options)

        def judge(settled: Settled) -> Check:
            history = open_history(OnePair(scratch, policy), Selection())
            runs = [run for run in history.runs if run.run_mode == RunMode.PRESUBMIT]
            base_id = history.main[0].commit_id if history.main else None
            return options.gate(settled)(history).check(runs, base_id)

        try:
            first = _first_pair(pairs, options)
            ingest_messages(scratch, _as_history(first, pairs.sides, labels), "<ab>", Options())
            check = judge(Settled())
        except KeyboardInterrupt:
            first, check = [], _nothing_known(options)
        if len(first) > 1:
            check = _settle(pairs, _rerunnable(check), {}, policy, (first[:1], first[1:]), judge)
            _store(store, pairs, check, lambda run: [_labelled(run, labels)])
        elif first:  # the gate's notes would be about a base that was never run
            check = replace(check, notes=())
    check = replace(check, commit_id=head.commit or head.label, base_commit_id=base.commit)
    size = max((len(benchmarks_of([run])) for run in first), default=0)
    return _finished(replace(check, runs={}, baselines=()), pairs, size)


def _nothing_known(options: PairedOptions) -> Check:
    return Check(
        commit_id="",
        base_commit_id=None,
        runs={},
        outcome=Outcome.NOTHING_TO_JUDGE,
        failing_verdicts=(*ALWAYS_FAILING, *options.fail_on),
        counts=dict.fromkeys(Verdict, 0),
        baselines=(),
        notes=("it was interrupted before the first pair was judged, so nothing is known yet",),
        rerun=(),
        findings=(),
        results=(),
    )


def _first_pair(pairs: Pairs, options: PairedOptions) -> list[TestResults]:
    """Build and run both sides. If the head does not build, there is only its failed run."""
    base, head = pairs.sides
    is_one_folder = head.folder.resolve() == base.folder.resolve()
    if is_one_folder and options.build and base.command.variables != head.command.variables:
        raise UsageError(
            "one folder cannot hold a build for each side's variables; "
            "give a git ref or a second folder, or build first and leave out --build"
        )
    _build_base(base, options)
    if not is_one_folder and (problem := _build(head, options)):
        failed = TestResults(machine_configuration=describe_host())
        add_error(failed, WHOLE_COMMAND, problem.partition("\n")[0])
        for line in problem.split("\n"):
            options.progress(line)
        return [failed]
    _begin(pairs)
    options.progress("round 1: the whole suite")
    results = pairs.run(None, None).results
    if has_crashed(*results):
        lines = [
            f"the base, {base.label}, gave no baseline: {results[0].problems[0]}",
            *pairs.last_output("base"),
        ]
        ending = results[0].ending
        may_lack_files = base.commit and ending.problem and (ending.exited or not ending.started)
        raise BenchhouseError("\n".join([*lines, _ONLY_COMMITTED] if may_lack_files else lines))
    if results[1].ending.problem:
        pairs.show_output("head")
    return [result.run for result in results]


def _labelled(run: TestResults, labels: Labels) -> TestResults:
    apply_labels(run, labels)
    return run


def _as_history(
    runs: Sequence[TestResults], sides: Sequence[Side], labels: Labels
) -> list[TestResults]:
    """Copies in which the base is the main branch, and the head a change on top of it."""
    *base, head = (TestResults.FromString(run.SerializeToString()) for run in runs)
    base_id = sides[0].commit or "base"
    head.commit_id.snapshot = sides[1].edits or "ab"
    apply_labels(
        head, replace(labels, commit=sides[1].commit or "head", base=base_id, run_mode="presubmit")
    )
    for run in base:
        apply_labels(run, replace(labels, commit=base_id, run_mode="cbuild"))
        run.machine = head.machine = head.machine or machine_of(head) or ""
    return [*base, head]


def check_paired(
    store: Store, policy: Policy, judge: Judge, options: PairedOptions, *, has_own_base: bool
) -> Check:
    """History chooses what to rerun. The head runs in place, and the base in a worktree.

    `has_own_base` says that the user named the base.
    """

    def first_look(
        session: Session,
    ) -> tuple[Check, list[RunRow], Mapping[SeriesKey, list[float]], list[RunRow]]:
        check, runs, history = judge(session, options.gate(Settled()))
        last = newest_of_each_setup(choose_baseline(history, runs, check.base_commit_id).runs, 1)
        return check, runs, recent_values(history, runs, check.base_commit_id), last

    def judge_again(settled: Settled) -> Check:
        return in_session(store, lambda session: judge(session, options.gate(settled))[0], policy)

    check, runs, recent, last = in_session(store, first_look, policy)
    notes: dict[str, None] = {}
    results = _rerunnable(check)
    targets = runnable_targets(store, policy, [result.key for result in results], runs, notes)
    if not targets:
        return concluded(check, notes, is_complete=False)
    for target in targets.values():
        require_checkout(target.original.commit_id)
    known = [run for target in targets.values() for run in target.runs]
    # The baseline's last runs have the names that the base gives to renamed benchmarks.
    older = stored_runs(store, [row for row in last if row.setup in targets])
    owners = {name: row.setup for row, run in older for name in benchmarks_of([run])}
    owners |= {name: setup for setup, t in targets.items() for name in benchmarks_of(t.runs)}

    def owner(name: str) -> Setup:
        return owners.get(name) or next(iter(targets))

    def by_suite(run: TestResults) -> Iterator[TestResults]:
        for setup, names in grouped(benchmarks_of([run]), owner).items():
            yield with_labels_of(only_entries(run, set(names)), targets[setup].original)

    head = Side(
        label=short_commit(runs[-1].commit_id),
        root=Path(git.must("rev-parse", "--show-toplevel")),
        folder=Path.cwd(),
        command=options.commands[1],
        commit=runs[-1].commit_id,
        edits=known[0].commit_id.snapshot or None,
    )
    name = _base_of(check, runs[-1], has_own_base=has_own_base)
    with termination_as_interrupt(), open_side(name, options.commands[0]) as base:
        pairs = _pairs(base, head, lambda name: policy.new_name(owner(name)[0], name), options)
        pairs.notes |= notes
        pairs.executions = sum(len(run.entries.entry) for run in known)
        with pairs.until_interrupted():
            _build_base(base, options)
            _begin(pairs)
        own = [result for result in results if result.key.setup in targets]
        check = _settle(pairs, own, recent, policy, ([run for _, run in older], known), judge_again)
    _store(store, pairs, check, by_suite)
    return _finished(check, pairs, len(benchmarks_of(known)))


def _base_of(check: Check, run: RunRow, *, has_own_base: bool) -> str:
    """The base that is stated, or else where the change left the main branch.

    A main-branch commit is compared with the newest one that was measured before it. Its parent
    may not have been measured, and may already have the slowdown.
    """
    newest = min(check.baselines, key=lambda baseline: baseline.age_s, default=None)
    commit, tip = str(run.commit_id), git.main_branch_tip(load_settings().main_branches)
    fork = tip and git.merge_base(commit, tip)
    is_proposed = run.has_edits or fork != git.resolve_ref(commit)
    stated = check.base_commit_id or (fork if is_proposed else None)
    measured = newest and newest.commit_id
    is_on_main = run.run_mode == RunMode.CBUILD and not has_own_base
    base = (is_on_main and measured) or stated or measured or f"{commit}^"
    if not git.resolve_ref(base):
        raise BenchhouseError(
            f"--paired needs the base commit {base}, and git does not have it here"
        )
    return base


def _pairs(
    base: Side, head: Side, current_name: Callable[[str], str], options: PairedOptions
) -> Pairs:
    return Pairs(
        sides=(base, head),
        budget=options.budget,
        current_name=cache(current_name),
        progress=options.progress,
    )


def _build(side: Side, options: PairedOptions) -> str | None:
    if options.build:
        options.progress(f"building {side.label}")
    return build(side, options.build)


def _build_base(side: Side, options: PairedOptions) -> None:
    if problem := _build(side, options):
        raise BenchhouseError(f"the base, {side.label}, cannot be run: {problem}")


def _begin(pairs: Pairs) -> None:
    """Warn of what would hide a change, and start the clock, so that builds spend no budget."""
    for warning in blind_spots(*pairs.sides):
        pairs.progress(f"warning: {warning}")
        pairs.notes[warning] = None
    pairs.began = time.monotonic()


def _rerunnable(check: Check) -> list[Judgement]:
    """The series that have a value in the head, and have not failed."""
    measured = (result for result in check.results if result.head is not None)
    return [r for r in measured if r.verdict is not Verdict.FAILED and not r.fails_on_base]


def _settle(
    pairs: Pairs,
    results: list[Judgement],
    recent: Mapping[SeriesKey, list[float]],
    policy: Policy,
    known: tuple[Sequence[TestResults], Sequence[TestResults]],
    judge: Callable[[Settled], Check],
) -> Check:
    """`known` has the base's and the head's earlier runs of the whole suite."""
    first_pairs = len(pairs.runs)
    # The base is not asked for a benchmark that it is known to lack, as some harnesses refuse that.
    has_baseline = {result.key.setup for result in results if result.base is not None}
    results = [
        r for r in results if r.base is not None or not (first_pairs or r.key.setup in has_baseline)
    ]
    if not results:
        return judge(Settled())
    series = PairedSeries(results, recent, policy)
    pairs.settle(series, *known, lambda: judge(series.settled(0)).counts[Verdict.REGRESSED] > 0)
    return judge(series.settled(first_pairs))


def _store(
    store: Store,
    pairs: Pairs,
    check: Check,
    labelled: Callable[[TestResults], Iterable[TestResults]],
) -> None:
    """Keep the runs if there is a warehouse. As `culprit` runs, they never form history."""
    test, runs = os.urandom(6).hex(), []
    # A side with its own environment or command is not simply its commit.
    is_altered = pairs.sides[0].command != pairs.sides[1].command
    for number, pair in enumerate(pairs.runs, 1):
        for name, side, whole in zip(("base", "head"), pairs.sides, pair, strict=True):
            for run in labelled(whole):
                run.ClearField("commit_id")
                run.run_mode, run.commit_id.hash = RunMode.CULPRIT.value, side.commit or ""
                run.commit_id.snapshot = side.edits or (f"{name}-of-{test}" if is_altered else "")
                run.tags.update({"paired_test": test, "paired_side": name, "rerun": str(number)})
                runs.append(run)
    verdicts = as_extras(check.results)
    for run in (run for run in reversed(runs) if run.tags["paired_side"] == "head"):
        for entry in run.entries.entry:
            if text := verdicts.pop(pairs.current_name(entry.name), None):
                entry.extras[EXTRA].string_value = text
    try:
        if runs and store.exists():
            options = Options(keep_env=pairs.sides[1].command.keep_env)
            pairs.notes |= dict.fromkeys(ingest_messages(store, runs, "<paired>", options))
    except (BenchhouseError, OSError) as error:  # the verdicts do not depend on it
        pairs.notes[f"the runs were not stored: {error}"] = None


def _finished(check: Check, pairs: Pairs, size: int) -> Check:
    """`size` is the number of benchmarks in the suite."""
    pairing = Pairing(
        base=pairs.sides[0].label,
        head=pairs.sides[1].label,
        rounds=len(pairs.runs),
        suites=pairs.executions / max(size, 1),
        seconds=time.monotonic() - pairs.began,
    )
    return concluded(replace(check, pairing=pairing), pairs.notes, is_complete=pairs.is_complete)
