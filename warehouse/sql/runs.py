"""Whole runs: summing them up, choosing some, removing them and reading their messages."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from benchhouse.warehouse.core.errors import NotFoundError, UsageError
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.sql.lookup import resolve
from benchhouse.warehouse.sql.session import Session, in_session
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.index import current_index, read_index, stage_removal
from benchhouse.warehouse.store.tables import FORMAT_VERSION


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The runs that meet every condition given. Run ids and commits may be shortened."""

    run_ids: Sequence[str] = ()
    commit: str | None = None
    machine: str | None = None
    run_mode: str | None = None
    suite: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    before: datetime | None = None

    def __post_init__(self) -> None:
        if isinstance(self.run_ids, str):
            raise UsageError("run_ids must be a list of ids")
        if not isinstance(self.before, datetime | None):
            raise UsageError("before must be a datetime")


@dataclass(frozen=True)
class RunInfo:
    """What identifies a run to a person."""

    run_id: str
    suite: str | None
    commit_id: str | None
    machine: str | None
    run_mode: str
    start_time: datetime | None
    source: str
    message_type: str


@dataclass(frozen=True)
class Info:
    """What a warehouse holds."""

    path: str
    format_version: int
    batches: int
    bytes: int
    runs: int
    removed_runs: int
    entries: int
    results: int
    commits: int
    suites: list[str]
    machines: list[str]
    run_modes: list[str]
    first_run: datetime | None
    last_run: datetime | None


def describe(store: Store) -> Info:
    def read(session: Session) -> Info:
        size = sum(store.sizes(session.batches).values())
        totals = session.rows("info")[0]
        return Info(str(store.root), FORMAT_VERSION, len(session.batches), size, *totals)

    return in_session(store, read)


def select(store: Store, selection: Selection) -> list[RunInfo]:
    def read(session: Session) -> list[RunInfo]:
        columns = {
            "commit_id": selection.commit,
            "machine": selection.machine,
            "run_mode": selection.run_mode,
            "suite": selection.suite,
        }
        before = selection.before
        rows = session.rows(
            "select_runs",
            run_ids=[resolve(session, "run_id", text) for text in selection.run_ids],
            tag_keys=list(selection.tags),
            tag_values=list(selection.tags.values()),
            before=before and before.replace(tzinfo=before.tzinfo or UTC),
            **{
                column: None if text is None else resolve(session, column, text)
                for column, text in columns.items()
            },
        )
        return [RunInfo(*row) for row in rows]

    if runs := in_session(store, read):
        return runs
    raise NotFoundError("no run matches")


def remove(store: Store, selection: Selection, *, dry_run: bool) -> list[RunInfo]:
    conditions = vars(selection).values()
    if not any(isinstance(value, str) or value for value in conditions):
        raise UsageError("say which runs to remove: by id, commit, machine, suite, tag or date")
    runs = select(store, selection)
    named = selection.run_mode or selection.commit or selection.run_ids
    main = sum(run.run_mode == RunMode.CBUILD for run in runs)
    if selection.before and main and not named:
        raise UsageError(
            f"this would remove {counted(main, 'run')} of the main branch's history; "
            "name a run mode, such as presubmit, or cbuild if that is meant"
        )
    if not dry_run:
        store.publish(stage_removal(store, (run.run_id for run in runs), current_index(store)))
    return runs


def stored_messages(
    store: Store, batches: Sequence[str], run_ids: Sequence[str]
) -> Iterator[tuple[str, bytes]]:
    """Each run's serialized TestResults, one part of a file in memory at a time."""
    index = read_index(store, batches)
    wanted: dict[str, set[str]] = defaultdict(set)
    for run_id in run_ids:
        wanted[index[run_id].batch].add(run_id)
    for batch, remaining in wanted.items():
        for part in store.read("messages", batch):
            for run_id, message in zip(part["run_id"].to_pylist(), part["message"], strict=True):
                if run_id in remaining:
                    remaining.remove(run_id)
                    yield run_id, message.as_py()
        if remaining:
            path = store.path("messages", batch)
            raise NotFoundError(f"{path}: no message of run {min(remaining)}")
