"""Rerunning the suspect benchmarks of a check, to confirm or clear them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from benchhouse import git
from benchhouse.ingest.convert.runs import hardware_of, has_gpus, machine_of
from benchhouse.ingest.runner.host import describe_for_measuring
from benchhouse.ingest.schema.messages import CommitId, TestResults
from benchhouse.warehouse.analysis.check.results import Check
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.errors import UsageError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import SeriesKey, Setup, group_name
from benchhouse.warehouse.core.verdicts import Outcome, Verdict
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.sql.runs import RunRow, stored_messages
from benchhouse.warehouse.store.batches import Store
from benchhouse.workflows.command import Command, run_command
from benchhouse.workflows.harnesses import wanted_of
from benchhouse.workflows.merge import only_entries

Judge = Callable[[], tuple[Check, Sequence[RunRow]]]


@dataclass
class Target:
    """The judged runs of one setup, and its benchmarks to rerun, each with its origin."""

    runs: list[TestResults] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)

    @property
    def original(self) -> TestResults:
        """The run whose labels reruns copy."""
        return self.runs[0]


def confirm(
    store: Store,
    policy: Policy,
    judge: Judge,
    command: Command,
    reruns: int,
    ingest: Callable[[TestResults], Iterable[str]],
) -> Check:
    """Judge a commit, then rerun its suspects and judge it again, up to `reruns` times."""
    if reruns < 1:
        raise UsageError("the number of reruns must be at least 1")
    check, head = judge()
    notes: dict[str, None] = {}
    rerun: set[str] = set()
    rounds, failed = 0, False
    while rounds < reruns and not failed and check.rerun:
        targets = runnable_targets(store, policy, _run_counts(check), head, notes).values()
        if not targets:
            break
        for target in targets:
            require_checkout(target.original.commit_id)
        wanted = {name: origin for t in targets for name, origin in t.origins.items()}
        only = wanted_of([run for target in targets for run in target.runs], wanted)
        result = run_command(command, only=only)
        result.ending.raise_if_interrupted()
        if not result.ending.started:
            raise UsageError(f"the command {result.ending.problem}")
        for target in targets:
            run = only_entries(result.run, target.origins)
            if run.entries.entry:
                notes |= dict.fromkeys(ingest(with_labels_of(run, target.original)))
        reported = wanted.keys() & {entry.name for entry in result.run.entries.entry}
        rerun, rounds, before = rerun | reported, rounds + 1, _run_counts(check)
        check, head = judge()
        # More rounds cannot decide a suspect that gained no value, even if it was reported.
        stuck = {key.benchmark for key, n in _run_counts(check).items() if before.get(key) == n}
        if stuck := stuck & {_current_name(policy, t, name) for t in targets for name in t.origins}:
            failed = True
            causes = result.problems or ["it was not reported, or not in the same series"]
            notes[f"the rerun gave no value for {some(sorted(stuck))}: {some(causes, 2)}"] = None
        elif result.problems:
            failed = not result.ending.exited
            notes[f"the rerun gave its values, but: {some(result.problems, 2)}"] = None
    done = f"reran {counted(len(rerun), 'suspect benchmark')} in {counted(rounds, 'round')}"
    lines = [f"{done}: {some(sorted(rerun))}"] if rerun else []
    return concluded(check, [*lines, *notes], is_complete=not failed)


def concluded(check: Check, notes: Iterable[str], *, is_complete: bool) -> Check:
    """Add the notes of the reruns. If those could not be completed, the check does not pass."""
    outcome = Outcome.NOT_CONFIRMED if check.passed and not is_complete else check.outcome
    return replace(check, outcome=outcome, notes=(*check.notes, *notes))


def _run_counts(check: Check) -> dict[SeriesKey, int]:
    """The number of runs of each suspect that a rerun can decide."""
    return {r.key: r.runs for r in check.results if r.verdict is Verdict.SUSPECT and r.better}


def require_checkout(measured: CommitId) -> None:
    """Refuse to rerun other code than was measured, which could clear a real regression."""
    judged, here = git.resolve_ref(measured.hash), git.resolve_ref("HEAD")
    if not judged:
        return
    if judged != here:
        raise UsageError(
            f"cannot rerun {short_commit(judged)} while {short_commit(here)} is checked out"
        )
    edits = git.local_edits()
    if measured.snapshot.startswith(git.EDITS):
        same = edits == measured.snapshot
    else:
        same = bool(edits) == bool(measured.dirty or measured.snapshot)
    if not same:
        raise UsageError("cannot rerun: the uncommitted edits differ from those that were measured")


def _current_name(policy: Policy, target: Target, name: str) -> str:
    suite = target.original.name or target.original.target or None
    return policy.new_name(suite, name)


def runnable_targets(
    store: Store,
    policy: Policy,
    keys: Iterable[SeriesKey],
    head: Sequence[RunRow],
    notes: dict[str, None],
) -> dict[Setup, Target]:
    """What to rerun for these series. `notes` gains a line for each that needs other hardware."""
    suspects = {(*key.setup, key.benchmark) for key in keys}
    targets: dict[Setup, Target] = {}
    for row, run in stored_runs(store, head):
        setup = row.setup
        target = targets.setdefault(setup, Target())
        target.runs.append(run)
        for entry in run.entries.entry:
            if (*setup, _current_name(policy, target, entry.name)) in suspects:
                target.origins[entry.name] = entry.origin or target.origins.get(entry.name, "")
    return _runnable({setup: own for setup, own in targets.items() if own.origins}, notes)


def stored_runs(store: Store, rows: Sequence[RunRow]) -> list[tuple[RunRow, TestResults]]:
    by_id = {row.run_id: row for row in rows}
    stored = store.reading(lambda batches: list(stored_messages(store, batches, list(by_id))))
    return [(by_id[run_id], TestResults.FromString(wire)) for run_id, wire in stored]


def _runnable(targets: dict[Setup, Target], notes: dict[str, None]) -> dict[Setup, Target]:
    """Keep the targets that this host can measure. Raise if two of them share a benchmark."""
    here = hardware_of(describe_for_measuring())
    owners: dict[str, list[Setup]] = defaultdict(list)
    for setup, target in targets.items():
        if needed := _missing_hardware(here, hardware_of(target.original.machine_configuration)):
            notes[f"not rerun: {group_name(*setup[:2])}, since this host has no {needed}"] = None
            continue
        for name in target.origins:
            owners[name].append(setup)
    if shared := sorted(name for name, setups in owners.items() if len(setups) > 1):
        raise UsageError(
            f"cannot tell which suite, machine, build or variant the command measures "
            f"{some(shared)} for; narrow the check with --suite, --machine or --variant"
        )
    return {setup: targets[setup] for setup, *_ in owners.values()}


def _missing_hardware(here: Sequence[str | None], measured: Sequence[str | None]) -> str | None:
    """Name the GPU, or without one the CPU, that the measured run had and this host lacks."""
    (gpus, cpu), (wanted_gpus, wanted_cpu) = here, measured
    if wanted_gpus:
        return None if has_gpus(gpus, wanted_gpus) else wanted_gpus
    return None if wanted_cpu in (None, cpu) else wanted_cpu


def with_labels_of(run: TestResults, original: TestResults) -> TestResults:
    run.name, run.target, run.run_mode = original.name, original.target, original.run_mode
    run.commit_id.CopyFrom(original.commit_id)
    run.build_configuration.CopyFrom(original.build_configuration)
    machine = original.machine_configuration
    run.machine = machine_of(original) or ""
    if not run.machine:  # an unnamed machine must stay unnamed, or its series would change
        run.ClearField("machine_configuration")
    for name, version in machine.software.items():  # the rerun must stay in the same variant
        run.machine_configuration.software.setdefault(name, version)
    run.tags.update({**original.tags, "rerun": "confirm"})
    return run
