"""Readers turn a file's bytes into TestResults messages. The content picks the reader."""

from pathlib import Path, PurePath

from google.protobuf.message import Error as ProtobufError

from benchhouse.ingest.options import MessageType, TableOptions
from benchhouse.ingest.readers import building
from benchhouse.ingest.readers.files import File, Reader
from benchhouse.ingest.readers.reading import NotResults, Reading, Rejected, Run
from benchhouse.ingest.readers.tables import generic_csv
from benchhouse.ingest.readers.tensorflow import binary, json_format, text_format
from benchhouse.ingest.readers.text import as_utf8, has_control_bytes, is_text
from benchhouse.ingest.readers.tools import (
    action_benchmark,
    asv,
    google_benchmark,
    nvbench,
    pytest_benchmark,
    pytorch_records,
    traces,
)

# The first that recognises a file reads it. JSON that none does may be TensorFlow's.
READERS = (
    traces.READER,  # first, so that a large trace is never parsed whole
    google_benchmark.JSON,
    nvbench.JSON,
    pytest_benchmark.READER,
    asv.READER,
    action_benchmark.HISTORY,
    action_benchmark.CUSTOM,
    pytorch_records.READER,
    google_benchmark.CSV,
    nvbench.CSV,
    generic_csv.READER,
)

# A name never decides how a file is read. It only decides, for a file that could not be read,
# whether that is worth a complaint.
_RESULT_SUFFIXES = {".pb", ".binpb", ".pbtxt", ".txtpb", ".textproto", ".prototxt", ".json"}
_TABLE_SUFFIXES = {".csv", ".tsv"}
_DOCUMENT_SUFFIXES = {".md", ".rst", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".py", ".sh"}
_CLUTTER_SUFFIXES = {".log", ".pyc", *_DOCUMENT_SUFFIXES}
_LONGEST_CAUSE = 160
_MISTYPED = (
    AttributeError,
    ArithmeticError,
    IndexError,
    TypeError,
    ValueError,
    RecursionError,
    ProtobufError,
)


def read(
    data: bytes,
    name: str,
    forced: MessageType | None = None,
    *,
    path: Path | None = None,
    table: TableOptions | None = None,
) -> Reading:
    """Read a whole file, or raise Rejected or NotResults. `path` leads to its side files."""
    if path and path.parent.name.endswith(nvbench.SAMPLE_FOLDERS):
        raise NotResults("nvbench's samples, which are read with their JSON")
    if has_control_bytes(data):
        try:
            return binary.read(data, forced)
        except Rejected:
            if not is_text(data):  # UTF-16 and UTF-32 have zero bytes too
                raise
    try:
        reading = _read_text(as_utf8(data), name, forced, path, table or TableOptions())
    except (Rejected, NotResults) as refusal:
        # A short binary message can consist of printable bytes alone.
        if reading := binary.read_if_exact(data, forced):
            return reading
        if isinstance(refusal, Rejected) and _suffix(name) in _DOCUMENT_SUFFIXES:
            raise NotResults("a document") from refusal
        raise
    if reading:
        return reading
    if reading := binary.read_if_exact(data, forced):
        return reading
    if binary.is_cut_short(data) and _suffix(name) not in _DOCUMENT_SUFFIXES:
        return binary.read(data, forced)
    if _suffix(name) in _TABLE_SUFFIXES:
        raise Rejected("not a table: it needs a row of headers, then rows with as many cells")
    if _suffix(name) in _RESULT_SUFFIXES or (forced and _suffix(name) not in _DOCUMENT_SUFFIXES):
        raise Rejected("text that is neither JSON nor protobuf's text format")
    raise NotResults("text of another kind")


def is_clutter(name: str, refusal: Exception) -> bool:
    """Whether a file that could not be read is of a kind that any folder collects."""
    familiar = PurePath(name).name.startswith(".") or _suffix(name) in _CLUTTER_SUFFIXES
    return familiar and str(refusal).startswith(("empty file", "binary data that is not"))


def _read_text(
    text: bytes, name: str, forced: MessageType | None, path: Path | None, table: TableOptions
) -> Reading | None:
    if not text or text.isspace():
        raise Rejected("empty file: only white space")
    if reading := text_format.read(text, forced):
        return reading
    file = File(text, path, table)
    reader = None if forced else next((r for r in READERS if r.recognises(file)), None)
    if reader is None:
        return json_format.read(text, file.json, forced) if file.json else None
    is_table = reader is generic_csv.READER
    if _suffix(name) in _DOCUMENT_SUFFIXES and (is_table or (file.json and file.json.follows_text)):
        return None  # it only quotes an example
    # Prose with commas in it can pass for a table.
    unsure = is_table and table == TableOptions() and path and _suffix(name) not in _TABLE_SUFFIXES
    try:
        reading = _read_with(reader, file)
    except Rejected:
        if unsure:
            return None
        raise
    return None if unsure and reading.is_plain_guess else reading


def _read_with(reader: Reader, file: File) -> Reading:
    reading = file.reading
    try:
        for run in reader.read(file):
            if run.entries.entry or run.traces:
                reading.runs.append(
                    Run(run.SerializeToString(), reader.format, run.DESCRIPTOR.name)
                )
            if building.lacks_a_direction(run):
                file.warn(building.UNKNOWN_DIRECTION)
    except KeyError as error:
        raise Rejected(f"not valid as {reader.format}: a record has no {error}") from error
    except _MISTYPED as error:
        cause = f"a field is not what that tool writes: {str(error)[:_LONGEST_CAUSE]}"
        raise Rejected(f"not valid as {reader.format}: {cause}") from error
    if not reading.runs:
        early = reading.cut_short and f"{reading.cut_short}, and has no whole result"
        raise Rejected(early or f"a {reader.format} file with no results in it")
    return reading


def _suffix(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix
