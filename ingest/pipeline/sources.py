"""Finding input files and loading their bytes. Inputs are never modified."""

import gzip
import io
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from benchhouse.ingest.readers.reading import NotResults, Rejected, Unrecognised
from benchhouse.warehouse.store.batches import MARKER
from benchhouse.warehouse.store.tables import SCHEMAS

STDIN = "-"
_GZIP = b"\x1f\x8b"
_HEAD_BYTES = 512
_BLOCK_BYTES = 4 * 2**20
_VERSION_CONTROL = {".git", ".hg", ".svn"}
_OTHER_FILES = {
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"GIF8": "a GIF image",
    b"RIFF": "a media file",
    b"%PDF": "a PDF",
    b"PK\x03\x04": "a zip archive",
    b"\x7fELF": "a program",
    b"PAR1": "a Parquet file",
    b"SQLite format": "a SQLite database",
    b"\x93NUMPY": "a NumPy array",
    b"\x89HDF": "an HDF5 file",
}
# These may contain results, so they are rejected with a message and not passed over.
_UNSUPPORTED_COMPRESSION = {b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ": "xz", b"BZh": "bzip2"}


@dataclass(frozen=True)
class Source:
    """One input file. `within` is its path below the folder that the user named, if any."""

    path: str
    size: int = 0
    within: str | None = None
    piped: bytes | None = None
    problem: str | None = None

    @property
    def name(self) -> str:
        """The path as valid Unicode. A file system allows names that are not."""
        return "<stdin>" if self.path == STDIN else os.fsencode(self.path).decode(errors="replace")


def discover(paths: Iterable[str], limit: int) -> Iterator[Source]:
    seen_folders: set[tuple[int, int]] = set()
    for path in paths:
        try:
            if path == STDIN:
                yield _piped(path, sys.stdin.buffer, limit)
            elif is_address(path):
                yield Source(path, problem="only files and folders are read; copy or mount it")
            elif stat.S_ISDIR((status := Path(path).stat()).st_mode):
                yield from _walk(path, "", seen_folders)
            elif stat.S_ISREG(status.st_mode):
                yield Source(path, status.st_size)
            else:  # a pipe, as the shell's <(...) makes: it can be read only once
                with Path(path).open("rb") as pipe:
                    yield _piped(path, pipe, limit)
        except OSError as error:
            yield Source(path, problem=_unreadable(error))


def is_address(path: str) -> bool:
    return re.match(r"\w+://", path) is not None


def _piped(path: str, stream: IO[bytes], limit: int) -> Source:
    data = b"".join(_blocks(stream, limit + 1))
    return Source(path, len(data), piped=data)


def _walk(folder: str, within: str, seen: set[tuple[int, int]]) -> Iterator[Source]:
    status = Path(folder).stat()
    if (status.st_dev, status.st_ino) in seen:  # reached before, by another link
        return
    seen.add((status.st_dev, status.st_ino))
    with os.scandir(folder) as listing:
        items = sorted(listing, key=lambda item: (item.is_symlink(), item.name))
    skipped = _VERSION_CONTROL
    if any(item.name == MARKER for item in items):
        skipped = skipped | {MARKER, *SCHEMAS}
    for item in items:
        try:
            if item.name in skipped:
                continue
            if item.is_dir():
                yield from _walk(item.path, f"{within}{item.name}/", seen)
            elif stat.S_ISREG(item.stat().st_mode):
                yield Source(item.path, item.stat().st_size, within + item.name)
        except OSError as error:
            yield Source(item.path, problem=_unreadable(error))


def load(source: Source, limit: int) -> bytes:
    """Read and decompress a source. Raises Rejected or NotResults if it cannot hold results."""
    if source.problem:
        raise Rejected(source.problem)
    try:
        piped = source.piped
        with io.FileIO(source.path) if piped is None else io.BytesIO(piped) as file:
            head = file.read(_HEAD_BYTES)
            file.seek(0)
            _refuse_other_kinds(head)
            if source.size > limit:
                raise Rejected(_too_large(limit))
            data = _gunzip(file, limit) if head.startswith(_GZIP) else file.read()
    except OSError as error:
        raise Rejected(_unreadable(error)) from error
    if not data:
        raise Unrecognised("empty file")
    return data


def _gunzip(file: IO[bytes], limit: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=file) as stream:
            _refuse_other_kinds(stream.peek(_HEAD_BYTES))
            blocks = _blocks(stream, limit + 1)
    except EOFError as error:
        raise Rejected("gzip data is cut short") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Rejected(f"gzip data is damaged: {error}") from error
    if sum(map(len, blocks)) > limit:
        raise Rejected(_too_large(limit, " after decompression"))
    return b"".join(blocks)


def _blocks(stream: IO[bytes] | gzip.GzipFile, most: int) -> list[bytes]:
    # A single read(most) would allocate the whole limit, even for a tiny file.
    blocks = []
    while block := stream.read(min(_BLOCK_BYTES, most)):
        blocks.append(block)
        most -= len(block)
    return blocks


def _refuse_other_kinds(head: bytes) -> None:
    for magic, kind in _OTHER_FILES.items():
        if head.startswith(magic):
            raise NotResults(kind)
    if head[257:263] in (b"ustar\0", b"ustar "):
        raise Rejected("a tar archive; unpack it first")
    for magic, kind in _UNSUPPORTED_COMPRESSION.items():
        if head.startswith(magic):
            raise Rejected(f"compressed with {kind}; only gzip is read")


def _too_large(limit: int, when: str = "") -> str:
    return f"over the size limit of {limit // 2**20} MiB{when}; --max-file-mb raises it"


def _unreadable(error: OSError) -> str:
    return f"cannot be read: {error.strerror or error}"
