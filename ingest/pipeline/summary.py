"""What an ingest did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileNote:
    """A file that was not taken in whole, and why."""

    path: str
    cause: str


@dataclass(frozen=True)
class IngestSummary:
    """Counts of runs, and the files that gave none or only some."""

    added: int
    already_present: int
    results_added: int
    rejected: tuple[FileNote, ...]
    passed_over: tuple[FileNote, ...]
    cut_short: tuple[FileNote, ...]
    warnings: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether there was at least one run, and no file was rejected or cut short."""
        return not (self.rejected or self.cut_short) and self.added + self.already_present > 0
