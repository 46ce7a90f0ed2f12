"""`check`, `changes` and `compare`: where the warehouse, git and result files meet."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from benchhouse import git
from benchhouse.warehouse.analysis.changes import Changes, find_changes
from benchhouse.warehouse.analysis.check.gate import Gate
from benchhouse.warehouse.analysis.check.replay import Replay, replay
from benchhouse.warehouse.analysis.check.results import Check
from benchhouse.warehouse.analysis.compare.comparison import Comparison, compare
from benchhouse.warehouse.analysis.compare.sides import (
    Side,
    Wanted,
    candidates,
    load_side,
    narrowed,
)
from benchhouse.warehouse.analysis.findings.circumstances import Circumstances
from benchhouse.warehouse.analysis.series import RunRow, runs_in_order, to_judge
from benchhouse.warehouse.core.commits import Ancestry
from benchhouse.warehouse.core.errors import BenchhouseError, NotFoundError, UsageError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import Pattern
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.sql.lookup import resolve
from benchhouse.warehouse.sql.session import Session, in_session
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.commits import read_commits

_FAIL_ON = (Verdict.SUSPECT, Verdict.MISSING, Verdict.REGRESSED)
_SIDE_FIELDS = ("commit", "machine", "run_mode", "suite")


@dataclass(frozen=True)
class Scope:
    machine: str | None = None
    suite: str | None = None
    select: Sequence[str] = ()
    fail_on: Sequence[str] = ()


def stored_commit(session: Session, text: str) -> str:
    """The commit of some run, given its id, the start of that, or a git ref."""
    try:
        return resolve(session, "commit_id", text)
    except NotFoundError:
        if not (hashed := git.resolve_ref(text)):
            raise
    with suppress(NotFoundError):
        return resolve(session, "commit_id", hashed)
    raise NotFoundError(f"the warehouse has no run of {text} ({hashed})")


def _any_commit(session: Session, text: str) -> str:
    """As `stored_commit`, for a commit that need not have been measured."""
    try:
        return stored_commit(session, text)
    except NotFoundError:
        return git.resolve_ref(text) or text


def measured_ancestor(session: Session, text: str) -> str:
    """As `stored_commit`, else the newest main-branch commit with runs that leads up to it."""
    try:
        return stored_commit(session, text)
    except NotFoundError:
        commit = git.resolve_ref(text) or text
        gate = open_gate(session, Policy(), Scope(), commit)
        tip = gate.ancestry.full_id(commit)
        line = gate.ancestry.ancestors(tip) if tip else set()
        for run in reversed(gate.runs):
            if run.run_mode == RunMode.CBUILD and gate.ancestry.full_id(run.commit_id) in line:
                return str(run.commit_id)
        raise


def open_gate(session: Session, policy: Policy, scope: Scope, base: str | None = None) -> Gate:
    if wrong := [name for name in scope.fail_on if name not in _FAIL_ON]:
        raise UsageError(f"a check can also fail on suspect or missing, not on {wrong[0]!r}")
    named = [name for (name,) in session.rows("named_commits")]
    stored = read_commits(session.store, session.batches)
    ancestry = Ancestry(stored, git.ancestry_of([*named, base]))
    machine = scope.machine and resolve(session, "machine", scope.machine)
    runs = [
        run
        for run in runs_in_order(session, ancestry)
        if machine in (None, run.machine)
        and scope.suite in (None, run.suite, run.suite_on_any_machine)
    ]
    if scope.suite is not None and not runs:
        resolve(session, "suite", scope.suite)
    return Gate(session, policy, ancestry, runs, scope.select, tuple(map(Verdict, scope.fail_on)))


def check(
    store: Store, policy: Policy, scope: Scope, commit: str, base: str | None, ci_base: str | None
) -> tuple[Check, list[RunRow]]:
    """The verdicts, and the runs that they are on."""

    def judge(session: Session) -> tuple[Check, list[RunRow]]:
        commit_id, base_id = stored_commit(session, commit), base
        if base is not None:
            base_id = _any_commit(session, base)
        gate = open_gate(session, policy, scope, base_id or ci_base)
        own = to_judge([run for run in gate.runs if run.commit_id == commit_id])
        if not own:
            raise NotFoundError(f"nothing to judge: {commit} has no run of that suite and machine")
        # Of the changes that were proposed on top of it, the one that ran last.
        point = max(own, key=lambda run: (run.point != commit_id, run.time)).point
        head = [
            run._replace(base_commit_id=run.base_commit_id or ci_base)
            for run in own
            if run.point == point
        ]
        return gate.check(head, base_id), head

    return in_session(store, judge)


def replay_gate(
    store: Store,
    policy: Policy,
    scope: Scope,
    last: int,
    progress: Callable[[int, int], None] | None,
) -> Replay:
    if last < 1:
        raise UsageError("the number of commits to replay must be at least 1")
    return in_session(
        store, lambda session: replay(open_gate(session, policy, scope), last, progress)
    )


def changes(
    store: Store, policy: Policy, scope: Scope, pattern: Pattern, since: str | None
) -> Changes:
    def search(session: Session) -> Changes:
        commit = None if since is None else _any_commit(session, since)
        gate = open_gate(session, policy, scope, commit)
        times = [run.point_time for run in gate.runs if commit and run.commit_id == commit]
        start = max(times, default=gate.ancestry.time_of(commit))
        if since is not None and start is None:
            raise NotFoundError(f"neither git nor these runs know the commit {since!r}")
        return find_changes(session, policy, gate.runs, pattern, start)

    return in_session(store, search)


def compare_sides(
    store: Store, policy: Policy, texts: tuple[str, str], ingest: Callable[[Path, str], None]
) -> Comparison:
    """`ingest` puts a result file into the warehouse at a path, or raises."""
    with tempfile.TemporaryDirectory() as scratch:
        stores = []
        for number, text in enumerate(texts):
            if _is_file(store, text):
                ingest(Path(scratch, str(number)), text)
                stores.append(Store(Path(scratch, str(number))))
            else:
                stores.append(store)
        found = [
            _find(own, text, own is not store) for own, text in zip(stores, texts, strict=True)
        ]
        sides = []
        for number, (wanted, own, runs) in enumerate(found):
            other_wanted, other, _ = found[1 - number]
            chosen = narrowed(own, wanted, other, other_wanted)
            sides.append(_load(stores[number], policy, wanted, chosen, runs))
    base, head = sides
    comparison = compare(base, head, policy)
    if stores != [store, store]:
        return comparison
    changed = in_session(store, lambda s: Circumstances(s, base.runs, head.runs).around(head.keys))
    return replace(comparison, notes=(*comparison.notes, *(f"also changed: {c}" for c in changed)))


def _is_file(store: Store, text: str) -> bool:
    """A folder named like a branch, such as `main`, is taken as a folder only with a slash."""
    path = Path(text)
    if text == "-" or (path.exists() and not path.is_dir()):
        return True
    if path.is_dir():
        return text.endswith("/") or not (store.exists() and git.resolve_ref(text))
    if "=" not in text and not store.exists():
        raise BenchhouseError(f"{text}: no such file, and no warehouse at {store.root}")
    return False


def _find(store: Store, text: str, whole: bool) -> tuple[Wanted, list[RunRow], list[RunRow]]:
    def read(session: Session) -> tuple[Wanted, list[RunRow], list[RunRow]]:
        wanted = Wanted(label=text, whole=True) if whole else _wanted(session, text)
        runs = runs_in_order(session, Ancestry({}))
        return wanted, candidates(runs, wanted), runs

    return in_session(store, read)


def _wanted(session: Session, text: str) -> Wanted:
    if "=" not in text:
        return Wanted(label=text, commit=stored_commit(session, text))
    fields: dict[str, str] = {}
    name = ""
    for part in text.split(","):
        if "=" not in part and name:  # a comma inside a value
            fields[name] += f",{part}"
            continue
        name, _, value = part.partition("=")
        name = name.strip().replace("-", "_")
        if name not in _SIDE_FIELDS or name in fields:
            raise UsageError(f"{text}: a side takes each of {', '.join(_SIDE_FIELDS)} at most once")
        fields[name] = value
    wanted = Wanted(label=text, suite=fields.get("suite"), run_mode=fields.get("run_mode"))
    if "commit" in fields:
        wanted = replace(wanted, commit=stored_commit(session, fields["commit"]))
    if "machine" in fields:
        wanted = replace(wanted, machine=resolve(session, "machine", fields["machine"]))
    return wanted


def _load(
    store: Store, policy: Policy, wanted: Wanted, chosen: list[RunRow], runs: list[RunRow]
) -> Side:
    return in_session(store, lambda session: load_side(session, policy, wanted, chosen, runs))
