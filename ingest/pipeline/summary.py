"""The outcome of each share of an ingest, and the summary that adds them up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from benchhouse.warehouse.core.secrets import SHORTEST_IN_A_NAME, without_secrets

NO_COMMIT = "no commit, so comparisons by commit will miss it; see --commit and --path-pattern"


@dataclass(frozen=True)
class FileNote:
    """A file that was not ingested in full or gave a warning, and the reason."""

    path: str
    cause: str

    def __post_init__(self) -> None:
        # A parser's message can quote the file, and CI keeps its logs. A short value is left, since
        # messages have phrases such as "unexpected token: entries".
        object.__setattr__(self, "cause", without_secrets(self.cause, SHORTEST_IN_A_NAME))


@dataclass
class Staged:
    """The outcome of one share."""

    batches: list[str] = field(default_factory=list)
    # The number of results of each new run, by its id.
    results: dict[str, int] = field(default_factory=dict)
    # The commits of every run that was read, new or not.
    commits: set[str] = field(default_factory=set)
    # The ids of every run that was read, new or not.
    run_ids: set[str] = field(default_factory=set)
    # The stored runs that those replace, each with its file and the reason.
    superseded: dict[str, FileNote] = field(default_factory=dict)
    already_present: int = 0
    rejected: list[FileNote] = field(default_factory=list)
    passed_over: list[FileNote] = field(default_factory=list)
    cut_short: list[FileNote] = field(default_factory=list)
    warnings: list[FileNote] = field(default_factory=list)


@dataclass(frozen=True)
class IngestSummary:
    """What an ingest did: the counts of runs, and the files that it could not read in full."""

    added: int
    already_present: int
    results_added: int
    rejected: tuple[FileNote, ...]
    passed_over: tuple[FileNote, ...]
    cut_short: tuple[FileNote, ...]
    warnings: tuple[str, ...]
    replaced: int = 0

    @property
    def ok(self) -> bool:
        """Whether there was at least one run, and no file was rejected or cut short."""
        return not (self.rejected or self.cut_short) and self.added + self.already_present > 0


def replaced_runs(outcomes: Sequence[Staged]) -> dict[str, FileNote]:
    """The runs to remove. One that some file still gives is kept."""
    current = {run_id for staged in outcomes for run_id in staged.run_ids}
    superseded = (pair for staged in outcomes for pair in staged.superseded.items())
    return {run_id: note for run_id, note in superseded if run_id not in current}


def summarize(outcomes: Sequence[Staged]) -> IngestSummary:
    """Add up the outcomes of all shares. A run that two executors both stored counts once."""
    added = {run_id: count for staged in outcomes for run_id, count in staged.results.items()}
    read = sum(staged.already_present + len(staged.results) for staged in outcomes)
    replaced = replaced_runs(outcomes)
    warnings = [note for staged in outcomes for note in staged.warnings]
    return IngestSummary(
        added=len(added),
        already_present=read - len(added),
        results_added=sum(added.values()),
        rejected=tuple(note for staged in outcomes for note in staged.rejected),
        passed_over=tuple(note for staged in outcomes for note in staged.passed_over),
        cut_short=tuple(note for staged in outcomes for note in staged.cut_short),
        warnings=_grouped_by_cause([*replaced.values(), *warnings]),
        replaced=len(replaced),
    )


def _grouped_by_cause(notes: Iterable[FileNote]) -> tuple[str, ...]:
    paths: dict[str, dict[str, None]] = defaultdict(dict)
    for note in notes:
        paths[note.cause][note.path] = None
    lines = []
    for cause in sorted(paths, key=lambda cause: cause == NO_COMMIT):
        first, *others = paths[cause]
        more = f" and {len(others)} more" if others else ""
        lines.append(f"{first}{more}: {cause}")
    return tuple(lines)
