"""Settling a check's suspects by running them again."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from benchhouse import git
from benchhouse.ingest.convert.runs import hardware_of, has_gpus
from benchhouse.ingest.runner.host import describe_host
from benchhouse.ingest.schema.messages import CommitId, TestResults
from benchhouse.warehouse.analysis.check.results import Check
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.errors import UsageError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import SeriesKey, group_name
from benchhouse.warehouse.core.verdicts import Outcome, Verdict
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.sql.runs import RunRow, stored_messages
from benchhouse.warehouse.store.batches import Store
from benchhouse.workflows.command import Command, only_entries, run_command

Judge = Callable[[], tuple[Check, Sequence[RunRow]]]
# A suite, a machine and a build mode.
_Place = tuple[str | None, str | None, str | None]


@dataclass
class _Target:
    """Where some benchmarks were measured: a run to file their reruns like, and their origins."""

    like: TestResults
    origins: dict[str, str] = field(default_factory=dict)


def confirm(
    store: Store,
    policy: Policy,
    judge: Judge,
    command: Command,
    reruns: int,
    ingest: Callable[[TestResults], None],
) -> Check:
    if reruns < 1:
        raise UsageError("the number of reruns must be at least 1")
    check, head = judge()
    notes: dict[str, None] = {}
    rerun: set[str] = set()
    rounds, failed = 0, False
    while rounds < reruns and not failed and check.rerun:
        targets = _runnable(_targets(store, policy, check, head), notes)
        if not targets:
            break
        for target in targets:
            _require_checkout(target.like.commit_id)
        wanted = {name: origin for t in targets for name, origin in t.origins.items()}
        gathered = run_command(command, only=wanted)
        if gathered.ending.interrupted:
            raise KeyboardInterrupt
        if not gathered.ending.started:
            raise UsageError(f"the command {gathered.ending.problem}")
        for target in targets:
            run = only_entries(gathered.run, target.origins)
            if run.entries.entry:
                ingest(_filed_like(run, target.like))
        reported = wanted.keys() & {entry.name for entry in gathered.run.entries.entry}
        rerun, rounds, before = rerun | reported, rounds + 1, _run_counts(check)
        check, head = judge()
        # Reported or not, a suspect that gained no value is no nearer to being settled.
        stuck = {key.benchmark for key, n in _run_counts(check).items() if before.get(key) == n}
        if stuck := stuck & {_name_now(policy, t, name) for t in targets for name in t.origins}:
            failed = True
            causes = gathered.problems or ["it was not reported, or not by the same timing method"]
            notes[f"the rerun gave no value for {some(sorted(stuck))}: {some(causes, 2)}"] = None
        elif gathered.problems:
            failed = not gathered.ending.exited
            notes[f"the rerun gave its values, but: {some(gathered.problems, 2)}"] = None
    done = f"reran {counted(len(rerun), 'suspect benchmark')} in {counted(rounds, 'round')}"
    lines = [f"{done}: {some(sorted(rerun))}"] if rerun else []
    outcome = Outcome.NOT_CONFIRMED if failed and check.passed else check.outcome
    return replace(check, outcome=outcome, notes=(*check.notes, *lines, *notes))


def _run_counts(check: Check) -> dict[SeriesKey, int]:
    return {r.key: r.runs for r in check.results if r.verdict is Verdict.SUSPECT and r.better}


def _require_checkout(measured: CommitId) -> None:
    """A rerun of other code would clear a real regression."""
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
        raise UsageError(
            "cannot rerun: the tree's uncommitted edits are not as when it was measured"
        )


def _name_now(policy: Policy, target: _Target, name: str) -> str:
    suite = target.like.name or target.like.target or None
    return policy.new_name(suite, name)


def _targets(
    store: Store, policy: Policy, check: Check, head: Sequence[RunRow]
) -> dict[_Place, _Target]:
    suspects = {(k.suite, k.machine, k.build_mode, k.benchmark) for k in _run_counts(check)}
    rows = {run.run_id: run for run in head}
    targets: dict[_Place, _Target] = {}
    stored = store.reading(lambda batches: list(stored_messages(store, batches, list(rows))))
    for run_id, wire in stored:
        run = TestResults.FromString(wire)
        place = *rows[run_id].group, run.build_configuration.mode or None
        target = targets.setdefault(place, _Target(run))
        for entry in run.entries.entry:
            if (*place, _name_now(policy, target, entry.name)) in suspects:
                target.origins[entry.name] = entry.origin or target.origins.get(entry.name, "")
    return {place: target for place, target in targets.items() if target.origins}


def _runnable(targets: dict[_Place, _Target], notes: dict[str, None]) -> list[_Target]:
    """Those that this host can measure, and that one command's results can be told apart for."""
    here = hardware_of(describe_host())
    owners: dict[str, list[_Place]] = defaultdict(list)
    for place, target in targets.items():
        if needed := _lacking(here, hardware_of(target.like.machine_configuration)):
            notes[f"not rerun: {group_name(*place[:2])}, since this host has no {needed}"] = None
            continue
        for name in target.origins:
            owners[name].append(place)
    if shared := sorted(name for name, places in owners.items() if len(places) > 1):
        raise UsageError(
            f"cannot tell which suite, machine or build the command measures {some(shared)} for; "
            "narrow the check with --suite or --machine"
        )
    return [targets[place] for place in dict.fromkeys(places[0] for places in owners.values())]


def _lacking(here: Sequence[str | None], measured: Sequence[str | None]) -> str | None:
    """The GPU decides, or without one the CPU. A run that names neither is taken on trust."""
    (gpus, cpu), (wanted_gpus, wanted_cpu) = here, measured
    if wanted_gpus:
        return None if has_gpus(gpus, wanted_gpus) else wanted_gpus
    return None if wanted_cpu in (None, cpu) else wanted_cpu


def _filed_like(run: TestResults, like: TestResults) -> TestResults:
    run.name, run.target, run.run_mode = like.name, like.target, like.run_mode
    run.commit_id.CopyFrom(like.commit_id)
    run.build_configuration.CopyFrom(like.build_configuration)
    machine = like.machine_configuration
    run.machine = like.machine or next(filter(None, hardware_of(machine)), machine.hostname)
    if not run.machine:  # an unnamed machine must stay unnamed, or its series would change
        run.ClearField("machine_configuration")
    run.tags.update({**like.tags, "rerun": "confirm"})
    return run
