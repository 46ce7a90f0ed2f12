"""What a reader is given: one file, parsed at most once, and what it has to say about it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from benchhouse.ingest.options import TableOptions
from benchhouse.ingest.readers.json_documents import Documents, json_documents
from benchhouse.ingest.readers.reading import Reading, Rejected
from benchhouse.ingest.readers.tables.delimited import Table, find_table
from benchhouse.ingest.readers.text import as_utf8
from benchhouse.ingest.schema.messages import TestResults

_LARGEST_SIDE_FILE = 256 * 2**20
_MOST_WARNINGS = 5


@dataclass
class File:
    """`path` is None for a pipe, which has no neighbours."""

    text: bytes
    path: Path | None
    options: TableOptions
    reading: Reading = field(default_factory=Reading)

    @cached_property
    def json(self) -> Documents | None:
        documents = json_documents(self.text)
        if documents and documents.unfinished:
            self.reading.cut_short = "cut short before the end of its JSON"
        return documents

    @property
    def top(self) -> dict[str, Any]:
        """The JSON object that the file starts with; empty if it starts with anything else."""
        first = self.json.values[0] if self.json and self.json.values else None
        return first if isinstance(first, dict) else {}

    @property
    def objects(self) -> list[Any]:
        """The JSON values, with a list's items in its place."""
        return self.json.objects if self.json else []

    @cached_property
    def table(self) -> Table | None:
        is_json = self.json and (self.json.values or not self.json.follows_text)
        return None if is_json else find_table(self.text, self.options.decimal)

    def loaded_table(self) -> Table:
        if self.table is None:
            raise Rejected("not a table")
        self.table.load()
        self.reading.cut_short = self.table.cut_short
        self.reading.warnings += self.table.warnings[:_MOST_WARNINGS]
        return self.table

    def whole(self, items: Iterable[Any] | None) -> list[Any]:
        """Those of some JSON values that the file did not end inside."""
        unfinished = self.json.unfinished if self.json else ()
        return [item for item in items or () if id(item) not in unfinished]

    def warn(self, warning: str) -> None:
        if warning not in self.reading.warnings:
            self.reading.warnings.append(warning)

    def beside(self, *parts: str, raw: bool = False) -> bytes | None:
        """Another file's content, by its path from this one's folder. None if it is not usable."""
        self.reading.reads_neighbours = True
        with suppress(OSError, ValueError, Rejected):
            path = self.path and self.path.parent.joinpath(*parts)
            if path and path.is_file() and path.stat().st_size <= _LARGEST_SIDE_FILE:
                return path.read_bytes() if raw else as_utf8(path.read_bytes())
        return None


@dataclass(frozen=True)
class Reader:
    """`read` may raise Rejected. If it trips over a missing or mistyped field, that is one too."""

    format: str
    recognises: Callable[[File], bool]
    read: Callable[[File], Iterable[TestResults]]
