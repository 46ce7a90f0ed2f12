"""Report files: how a benchmark's process hands its entries to whoever started it."""

import hashlib
import os
import sys
from pathlib import Path

from google.protobuf import text_format

from benchhouse.ingest.schema.messages import BenchmarkEntries
from benchhouse.warehouse.core.escape import for_terminal

PREFIX_VARIABLE = "TEST_REPORT_FILE_PREFIX"
# These three are set by `benchhouse run`. The first names a file that holds the running method.
RUNNING_VARIABLE = "BENCHHOUSE_RUNNING"
ONLY_VARIABLE = "BENCHHOUSE_ONLY"
TRACE_VARIABLE = "BENCHHOUSE_TRACE"

_LONGEST_FILE_NAME = 255


def say(line: str) -> None:
    print(for_terminal(line), file=sys.stderr)


def under_reporter() -> bool:
    return RUNNING_VARIABLE in os.environ


def emit(report: BenchmarkEntries, suffix: str = "") -> None:
    """Write a report of one entry where TensorFlow would, or print it if no place is set."""
    name = report.entry[0].name
    prefix = os.environ.get(PREFIX_VARIABLE)
    if prefix is None:
        shown = BenchmarkEntries(entry=report.entry)
        print(text_format.MessageToString(shown, use_short_repeated_primitives=True), flush=True)
        return
    path = _path(prefix, name + suffix)
    if path.exists():
        raise FileExistsError(f"File already exists: {path}; each report needs a name of its own")
    _write(path, report)


def emit_again(report: BenchmarkEntries) -> None:
    """Replace a report's file with one that says more."""
    if (prefix := os.environ.get(PREFIX_VARIABLE)) is not None:
        _write(_path(prefix, report.entry[0].name), report)


def _write(path: Path, report: BenchmarkEntries) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Written aside, so that a crash leaves the whole report or none of it.
    aside = path.with_name(f".{os.urandom(8).hex()}.tmp")
    aside.write_bytes(report.SerializeToString())
    aside.replace(path)


def _path(prefix: str, name: str) -> Path:
    path = Path(prefix + name.replace("/", "__").replace("\0", "_"))
    if len(os.fsencode(path.name)) <= _LONGEST_FILE_NAME:
        return path
    digest = hashlib.sha256(name.encode()).hexdigest()[:16]
    start = os.fsencode(path.name)[: _LONGEST_FILE_NAME - len(digest)].decode(errors="ignore")
    return path.with_name(start + digest)
