"""Where a warehouse's files lie. `Store` builds the storage rules on these few operations."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol


class Stat(NamedTuple):
    size: int
    modified: float


class Storage(Protocol):
    """Names are relative to the warehouse. An absent file is a FileNotFoundError."""

    @property
    def location(self) -> Path | str: ...

    def names(self, folder: str) -> list[str]: ...

    def stats(self, folder: str) -> dict[str, Stat]: ...

    def stat(self, name: str) -> Stat | None: ...

    def is_surely_absent(self, name: str) -> bool:
        """False also where a request that seemed to fail may yet make the file."""

    def read_bytes(self, name: str) -> bytes: ...

    def create(self, folders: Sequence[str], name: str, content: bytes) -> None:
        """Begin a warehouse with one file, which appears whole."""

    def writing(self, names: Sequence[str]) -> AbstractContextManager[list[Path]]:
        """Paths to write new files at, in order. When the block ends they are durable."""

    def move(self, name: str, new_name: str) -> None:
        """The new name appears whole and durably. The old one may go a moment later."""

    def unlink(self, name: str) -> None:
        """An absent file is no error."""

    def unwrite(self, name: str) -> None:
        """Take away what `writing` made of a file, however far it got."""

    def local(self, names: Sequence[str], *, fresh: bool = False) -> list[Path]:
        """Paths to read immutable files at. `fresh` does not trust an earlier copy."""

    def copies(self) -> list[str]:
        """The files of which `local` has made a copy."""

    def forget(self, name: str) -> None:
        """Drop such a copy."""


def aside(name: str, ending: str = "tmp") -> str:
    """A hidden name beside a file's own."""
    folder, slash, file = name.rpartition("/")
    return f"{folder}{slash}.{file.removesuffix('.parquet')}.{ending}"
