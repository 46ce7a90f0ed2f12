"""What an ingest did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileNote:
    """A file that was not taken in, and why."""

    path: str
    cause: str


@dataclass(frozen=True)
class IngestSummary:
    """Counts of runs, and the files that gave none."""

    added: int
    already_present: int
    results_added: int
    rejected: tuple[FileNote, ...]
    passed_over: tuple[FileNote, ...]
    warnings: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether there was at least one run, and no file was rejected."""
        return not self.rejected and self.added + self.already_present > 0
