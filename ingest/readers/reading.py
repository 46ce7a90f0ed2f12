"""What a reader gives back, and the two ways in which it can turn a file down."""

from dataclasses import dataclass, field


class Rejected(Exception):
    """The file should hold results but cannot be used. The text is the cause."""


class NotResults(Exception):
    """The file is plainly something else. The text says what."""


@dataclass(frozen=True)
class Run:
    """A serialized TestResults that protobuf's own parser has accepted.

    It stays in bytes because the converter decodes bytes straight into Arrow.
    """

    wire: bytes
    format: str
    message_type: str


@dataclass
class Reading:
    """`cut_short` says where a file ends that gave only its whole rows.

    `needs_suite` is true if nothing in it tells its benchmarks from another such file's.
    `is_plain_guess` is true for a table that could as well be about something else.
    `reads_neighbours` is true if other files, or their absence, went into its runs.
    """

    runs: list[Run] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    cut_short: str | None = None
    needs_suite: bool = False
    is_plain_guess: bool = False
    reads_neighbours: bool = False
