"""`benchhouse ab` and `check --paired`: a first look by the gate, settled by the paired test."""

import os
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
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
from benchhouse.warehouse.analysis.check.gate import Gate
from benchhouse.warehouse.analysis.check.paired import PairedSeries, Settled, recent_values
from benchhouse.warehouse.analysis.check.results import Check, Judgement, Pairing
from benchhouse.warehouse.analysis.history import History
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.errors import BenchhouseError, UsageError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.selection import Selection
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.core.terms import WHOLE_COMMAND, RunMode
from benchhouse.warehouse.core.verdicts import Outcome, Verdict
from benchhouse.warehouse.sql.runs import RunRow
from benchhouse.warehouse.sql.session import Session, in_session
from benchhouse.warehouse.store.batches import Store
from benchhouse.workflows.command import Command
from benchhouse.workflows.confirm import require_checkout, runnable_targets, with_labels_of
from benchhouse.workflows.merge import add_error
from benchhouse.workflows.pairing import Budget, Pairs, benchmarks_of, has_crashed
from benchhouse.workflows.sides import Side, build, open_side, shared_code_warning

_ONLY_COMMITTED = "a git ref is run in a new worktree, which lacks the files that git ignores"
# Judges the head with the given gate, and returns the check and the head's runs.
Judge = Callable[[Session, Callable[[History], Gate]], tuple[Check, list[RunRow]]]


@dataclass(frozen=True, kw_only=True)
class PairedOptions:
    """`commands` are those of the base and of the head."""

    commands: tuple[Command, Command]
    build: str | None
    budget: Budget
    gate: Callable[..., Gate]
    progress: Callable[[str], None]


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
        pairs = _pairs(base, head, policy, labels.suite, options)
        first = _first_pair(pairs, options)
        ingest_messages(scratch, _as_history(first, pairs.sides, labels), "<ab>", Options())

        def judge(session: Session, gate: Callable[[History], Gate]) -> tuple[Check, list[RunRow]]:
            history = open_history(session, Selection())
            runs = [run for run in history.runs if run.run_mode == RunMode.PRESUBMIT]
            return gate(history).check(
                runs, history.main[0].commit_id if history.main else None
            ), runs

        check, _ = in_session(scratch, partial(judge, gate=options.gate), policy)
        settled = _settle(pairs, _rerunnable(check), {}, policy, first, first_pairs=1)
        _store(store, pairs, lambda run: apply_labels(run, labels))
        check, _ = in_session(
            scratch, partial(judge, gate=partial(options.gate, settled=settled)), policy
        )
    return _finished(
        replace(check, commit_id=head.commit or head.label, runs={}, baselines=()),
        pairs,
        first[-1:],
    )


def _first_pair(pairs: Pairs, options: PairedOptions) -> list[TestResults]:
    """Build and run both sides. If the head does not build, there is only its failed run."""
    base, head = pairs.sides
    _build_base(base, options)
    # Sides that differ only in their environment or command share one build.
    if head.folder != base.folder and (problem := _build(head, options)):
        failed = TestResults(machine_configuration=describe_host())
        add_error(failed, WHOLE_COMMAND, problem.partition("\n")[0])
        for line in problem.split("\n"):
            options.progress(line)
        return [failed]
    _warn_of_shared_code(pairs)
    options.progress("round 1: the whole suite")
    results = pairs.run(None).results
    if has_crashed(*results):
        lines = [
            f"the base, {base.label}, gave no baseline: {results[0].problems[0]}",
            *pairs.output,
        ]
        raise BenchhouseError("\n".join([*lines, _ONLY_COMMITTED] if base.commit else lines))
    for line in pairs.output if results[1].ending.problem else ():
        options.progress(line)
    return [result.run for result in results]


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


def check_paired(store: Store, policy: Policy, judge: Judge, options: PairedOptions) -> Check:
    """History chooses what to rerun. The head runs in place, and the base in a worktree."""

    def first_look(session: Session) -> tuple[Check, list[RunRow], Mapping[SeriesKey, list[float]]]:
        gates: list[Gate] = []

        def remembering(history: History) -> Gate:
            gates.append(options.gate(history))
            return gates[0]

        check, runs = judge(session, remembering)
        return check, runs, recent_values(gates[0].history, runs, check.base_commit_id)

    check, runs, recent = in_session(store, first_look, policy)
    notes: dict[str, None] = {}
    results = _rerunnable(check)
    targets = runnable_targets(store, policy, [result.key for result in results], runs, notes)
    if len(targets) > 1:
        raise UsageError(
            "one command can rerun only one suite; see --suite, --machine and --variant"
        )
    if not targets:
        outcome = Outcome.NOT_CONFIRMED if check.passed else check.outcome
        return replace(check, outcome=outcome, notes=(*check.notes, *notes))
    ((setup, target),) = targets.items()
    require_checkout(target.original.commit_id)
    here, commit = Path.cwd(), runs[-1].commit_id
    head = Side(
        label=short_commit(commit),
        root=Path(git.must("rev-parse", "--show-toplevel")),
        folder=here,
        command=options.commands[1],
        commit=commit,
        edits=target.original.commit_id.snapshot or None,
    )
    with (
        termination_as_interrupt(),
        open_side(_base_of(check, runs[-1]), options.commands[0]) as side,
    ):
        _build_base(side, options)
        pairs = _pairs(side, head, policy, setup[0], options)
        pairs.notes |= notes
        pairs.executions = sum(len(run.entries.entry) for run in target.runs)
        _warn_of_shared_code(pairs)
        # The base is not asked for a new benchmark, because some harnesses refuse unknown names.
        has_history = any(result.base is not None for result in results)
        own = [
            r for r in results if r.key.setup == setup and (r.base is not None or not has_history)
        ]
        settled = _settle(pairs, own, recent, policy, target.runs, first_pairs=0)
    gate = partial(options.gate, settled=settled)
    check, _ = in_session(store, lambda session: judge(session, gate), policy)
    _store(store, pairs, lambda run: with_labels_of(run, target.original))
    return _finished(check, pairs, target.runs)


def _base_of(check: Check, run: RunRow) -> str:
    """The base that is stated, or else where the change left the main branch.

    A main-branch commit is compared with the newest one that was measured before it.
    """
    newest = min(check.baselines, key=lambda baseline: baseline.age_s, default=None)
    commit, tip = str(run.commit_id), git.main_branch_tip(load_settings().main_branches)
    fork = tip and git.merge_base(commit, tip)
    is_proposed = run.has_edits or fork != git.resolve_ref(commit)
    stated = check.base_commit_id or (fork if is_proposed else None)
    base = stated or (newest and newest.commit_id) or f"{commit}^"
    if not git.resolve_ref(base):
        raise BenchhouseError(
            f"--paired needs the base commit {base}, and git does not have it here"
        )
    return base


def _pairs(
    base: Side, head: Side, policy: Policy, suite: str | None, options: PairedOptions
) -> Pairs:
    return Pairs(
        sides=(base, head),
        budget=options.budget,
        current_name=cache(partial(policy.new_name, suite)),
        progress=options.progress,
    )


def _build(side: Side, options: PairedOptions) -> str | None:
    if options.build:
        options.progress(f"building {side.label}")
    return build(side, options.build)


def _build_base(side: Side, options: PairedOptions) -> None:
    if problem := _build(side, options):
        raise BenchhouseError(f"the base, {side.label}, cannot be run: {problem}")


def _warn_of_shared_code(pairs: Pairs) -> None:
    if warning := shared_code_warning(*pairs.sides):
        pairs.progress(f"warning: {warning}")
        pairs.notes[warning] = None


def _rerunnable(check: Check) -> list[Judgement]:
    """The series that have a value in the head, and have not failed."""
    measured = (result for result in check.results if result.head is not None)
    return [r for r in measured if r.verdict is not Verdict.FAILED and not r.fails_on_base]


def _settle(
    pairs: Pairs,
    results: list[Judgement],
    recent: Mapping[SeriesKey, list[float]],
    policy: Policy,
    known: Sequence[TestResults],
    *,
    first_pairs: int,
) -> Settled:
    if first_pairs:  # the base has already shown that it lacks the new ones
        results = [result for result in results if result.base is not None]
    if not results:
        return Settled()
    series = PairedSeries(results, recent, policy)
    pairs.settle(series, known)
    return series.settled(first_pairs)


def _store(store: Store, pairs: Pairs, label: Callable[[TestResults], object]) -> None:
    """Keep the runs if there is a warehouse. As `culprit` runs, they never form history."""
    if not (pairs.runs and store.exists()):
        return
    test, runs = os.urandom(6).hex(), []
    for number, pair in enumerate(pairs.runs, 1):
        for name, side, run in zip(("base", "head"), pairs.sides, pair, strict=True):
            label(run)
            run.ClearField("commit_id")
            run.run_mode, run.commit_id.hash = RunMode.CULPRIT.value, side.commit or ""
            # A side with its own environment or command is not simply its commit.
            is_altered = pairs.sides[0].command != pairs.sides[1].command
            run.commit_id.snapshot = side.edits or (f"{name}-of-{test}" if is_altered else "")
            run.tags.update({"paired_test": test, "paired_side": name, "rerun": str(number)})
            runs.append(run)
    ingest_messages(store, runs, "<paired>", Options(keep_env=pairs.sides[1].command.keep_env))


def _finished(check: Check, pairs: Pairs, suite: Sequence[TestResults]) -> Check:
    size = len(benchmarks_of(suite))
    pairing = Pairing(
        base=pairs.sides[0].label,
        head=pairs.sides[1].label,
        rounds=len(pairs.runs),
        suites=pairs.executions / max(size, 1),
        seconds=time.monotonic() - pairs.began,
    )
    outcome = Outcome.NOT_CONFIRMED if check.passed and not pairs.is_complete else check.outcome
    return replace(check, outcome=outcome, pairing=pairing, notes=(*check.notes, *pairs.notes))
