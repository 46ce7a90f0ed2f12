"""The interface of a reader, and the File that it is given."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from benchhouse.ingest.options import TableOptions
from benchhouse.ingest.readers.json_documents import Documents, json_documents
from benchhouse.ingest.readers.reading import Reading, Rejected
from benchhouse.ingest.readers.tables.delimited import Delimited, find_table
from benchhouse.ingest.readers.text import as_utf8
from benchhouse.ingest.schema.messages import TestResults

_LARGEST_SIDE_FILE = 256 * 2**20
_MOST_WARNINGS = 5
_SEARCHED_BYTES = 16 * 2**20
DOCUMENT_SUFFIXES = {".md", ".rst", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".py", ".sh"}


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


@dataclass
class File:
    """One text file, parsed as JSON or as a table at most once. `path` is None for a pipe.

    For a file in an archive, `archive` has the contents of the others by their paths.
    """

    text: bytes
    path: Path | None
    options: TableOptions
    reading: Reading = field(default_factory=Reading)
    name: str = ""
    archive: Mapping[Path, bytes] | None = None

    @cached_property
    def is_document(self) -> bool:
        return suffix_of(self.name) in DOCUMENT_SUFFIXES

    @cached_property
    def lowered(self) -> bytes:
        """The start in lower case, to look for a tool's words in. Empty if the file is JSON."""
        is_json = (
            self.json and not self.json.follows_text and self.text[-64:].rstrip()[-1:] in b"]}"
        )
        return b"" if is_json else self.text[:_SEARCHED_BYTES].lower()

    @cached_property
    def json(self) -> Documents | None:
        documents = json_documents(self.text)
        if documents and documents.unfinished:
            self.reading.cut_short = "cut short before the end of its JSON"
        return documents

    @property
    def top(self) -> dict[str, Any]:
        """The JSON object that the file starts with; empty if it starts with anything else."""
        return first_object(self.json.values) if self.json else {}

    @property
    def objects(self) -> list[Any]:
        """The top-level JSON values, with each list replaced by its items."""
        return self.json.objects if self.json else []

    @cached_property
    def table(self) -> Delimited | None:
        is_json = self.json and (self.json.values or not self.json.follows_text)
        return None if is_json else find_table(self.text, self.options.decimal)

    def loaded_table(self) -> Delimited:
        assert self.table, "the reader has recognised a table"
        self.table.load()
        self.reading.cut_short = self.table.cut_short
        self.reading.warnings += self.table.warnings[:_MOST_WARNINGS]
        return self.table

    def whole(self, items: Iterable[Any] | None) -> list[Any]:
        """Keep the JSON values that are complete, and drop any that a truncated file ends in."""
        unfinished = self.json.unfinished if self.json else ()
        return [item for item in items or () if id(item) not in unfinished]

    def warn(self, warning: str) -> None:
        self.reading.warn(warning)

    def beside(self, *parts: str, raw: bool = False) -> bytes | None:
        """Read another file, by its path from this file's folder. None if it cannot be used."""
        self.reading.reads_neighbours = True
        with suppress(OSError, ValueError, Rejected):
            if self.path and (data := self._content_of(self.path.parent.joinpath(*parts))):
                return data if raw else as_utf8(data)
        return None

    def _content_of(self, path: Path) -> bytes | None:
        if self.archive is not None:
            return self.archive.get(Path(os.path.normpath(path)))
        is_usable = path.is_file() and path.stat().st_size <= _LARGEST_SIDE_FILE
        return path.read_bytes() if is_usable else None


def first_object(items: Any) -> dict[str, Any]:
    """Return a JSON list's first item if that is an object, and otherwise an empty object."""
    return items[0] if isinstance(items, list) and items and isinstance(items[0], dict) else {}


@dataclass(frozen=True)
class Reader:
    """A file format. `read` may raise Rejected; a missing or mistyped field also rejects."""

    format: str
    recognises: Callable[[File], bool]
    read: Callable[[File], Iterable[TestResults]]
