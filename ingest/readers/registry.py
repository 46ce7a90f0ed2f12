"""The list of readers, and the choice of one for a file."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePath

from google.protobuf.message import Error as ProtobufError

from benchhouse.ingest.options import MessageType, TableOptions
from benchhouse.ingest.readers import building, checkouts, limits, plugins
from benchhouse.ingest.readers.files import DOCUMENT_SUFFIXES, File, Reader, suffix_of
from benchhouse.ingest.readers.reading import NotResults, Reading, Rejected, Run, Unrecognised
from benchhouse.ingest.readers.tables import generic_csv, json_records
from benchhouse.ingest.readers.tensorflow import binary, json_format, text_format
from benchhouse.ingest.readers.text import as_utf8, has_control_bytes, is_text
from benchhouse.ingest.readers.tools import (
    action_benchmark,
    asv,
    criterion,
    cutlass,
    go_bench,
    google_benchmark,
    hyperfine,
    llama_bench,
    mlperf,
    nccl,
    ncu,
    nsys,
    nvbench,
    pytest_benchmark,
    pytorch_records,
    rocprof,
    serving,
    traces,
    trtexec,
)

# The first reader that recognises a file reads it. Other JSON is tried as a TensorFlow message.
READERS = (
    traces.READER,  # first, so that a large trace is never parsed whole
    google_benchmark.JSON,
    nvbench.JSON,
    pytest_benchmark.READER,
    asv.READER,
    action_benchmark.HISTORY,
    action_benchmark.CUSTOM,
    pytorch_records.READER,
    ncu.READER,  # the profilers come before the programs whose output their logs may hold
    *nsys.READERS,
    *rocprof.READERS,
    *serving.READERS,
    *trtexec.READERS,
    llama_bench.READER,
    cutlass.READER,
    nccl.READER,
    mlperf.READER,
    hyperfine.READER,
    criterion.READER,
    go_bench.READER,
    google_benchmark.CSV,
    nvbench.CSV,
    generic_csv.READER,
    json_records.READER,
)
# These take files of any origin, so another package's reader is preferred to them.
_GENERAL = {generic_csv.READER.format, json_records.READER.format}

# The content picks the reader. The suffix decides whether a doubtful table or quoted JSON counts
# as results, and whether a file that cannot be read is rejected or passed over.
_RESULT_SUFFIXES = {".pb", ".binpb", ".pbtxt", ".txtpb", ".textproto", ".prototxt", ".json"}
_TABLE_SUFFIXES = {".csv", ".tsv"}
_CLUTTER_SUFFIXES = {".log", ".pyc", *DOCUMENT_SUFFIXES}
_LONGEST_CAUSE = 160
_JSON_KEY, _JSON_KEY_WITHIN = re.compile(rb'[{,]\s*"[^"\n]*"\s*:'), 2**16
# What a reader may raise when a field holds a value of the wrong type.
_WRONG_TYPE_ERRORS = (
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
    archive: Mapping[Path, bytes] | None = None,
) -> Reading:
    """Read a whole file, or raise Rejected or NotResults.

    `path` locates its side files, on the disk or else in `archive`.
    """
    try:
        file = File(data, path, table or TableOptions(), name=name, archive=archive)
        reading = _read_built_in(data, file, forced)
    except (Rejected, NotResults):
        if not forced and (registered := plugins.read(data, name)):
            return registered
        raise
    is_general = any(run.format in _GENERAL for run in reading.runs[:1])
    return (is_general and plugins.read(data, name)) or reading


def _read_built_in(data: bytes, file: File, forced: MessageType | None) -> Reading:
    if file.path and file.path.parent.name.endswith(nvbench.SAMPLE_FOLDERS):
        raise NotResults("nvbench's samples, which are read with their JSON")
    if has_control_bytes(data):
        try:
            return binary.read(data, forced)
        except Rejected:
            if not is_text(data):  # UTF-16 and UTF-32 have zero bytes too
                raise
    try:
        return _read_text(data, file, forced)
    except (Rejected, NotResults) as refusal:
        # A short binary message can consist of printable bytes alone.
        if reading := binary.read_if_exact(data, forced):
            return reading
        if isinstance(refusal, Rejected) and file.is_document:
            raise NotResults("a document") from refusal
        raise


def is_clutter(name: str, refusal: Exception) -> bool:
    """Whether an unreadable file is one that any folder collects, such as .gitkeep or a log."""
    familiar = PurePath(name).name.startswith(".") or suffix_of(name) in _CLUTTER_SUFFIXES
    return familiar and isinstance(refusal, Unrecognised)


def _read_text(data: bytes, file: File, forced: MessageType | None) -> Reading:
    file.text, suffix = as_utf8(data), suffix_of(file.name)
    if not _JSON_KEY.search(file.text, 0, _JSON_KEY_WITHIN):  # JSON has limits of its own
        limits.check_lines(file.text)
    if not file.text or file.text.isspace():
        raise Unrecognised("empty file: only white space")
    if reading := text_format.read(file.text, forced) or _read_json_or_csv(file, suffix, forced):
        return reading
    if suffix not in DOCUMENT_SUFFIXES:
        if binary.is_cut_short(data):
            return binary.read(data, forced)
        if suffix in _TABLE_SUFFIXES:
            raise Rejected("not a table: it needs a row of headers, then rows with as many cells")
        if suffix in _RESULT_SUFFIXES or forced:
            raise Rejected("text that is neither JSON nor protobuf's text format")
    raise NotResults("text of another kind")


def _read_json_or_csv(file: File, suffix: str, forced: MessageType | None) -> Reading | None:
    is_ours = forced or (not traces.READER.recognises(file) and json_format.is_a_run(file.top))
    reader = None if is_ours else next((r for r in READERS if r.recognises(file)), None)
    if reader is None:
        return json_format.read(file.text, file.json, forced) if file.json else None
    is_table = reader is generic_csv.READER
    if file.is_document and (reader.format in _GENERAL or (file.json and file.json.follows_text)):
        return None  # the document only quotes an example
    # Prose with commas can look like a table, so be wary unless the user said that it is one.
    is_declared = suffix in _TABLE_SUFFIXES or file.options != TableOptions() or not file.path
    if is_declared or not is_table:
        return _read_with(reader, file)
    try:
        reading = _read_with(reader, file)
    except Rejected:
        return None
    return None if reading.may_not_be_results else reading


def _read_with(reader: Reader, file: File) -> Reading:
    reading = file.reading
    try:
        for run in reader.read(file):
            if run.entries.entry or run.traces:
                checkouts.describe(run.commit_id, {"commit": run.commit_id.hash})
                wire = run.SerializeToString()
                limits.check_run(run, len(wire))
                reading.runs.append(Run(wire, reader.format, "TestResults"))
                limits.refuse_over(limits.MOST_RUNS, len(reading.runs), "runs")
            if building.lacks_a_direction(run):
                file.warn(building.UNKNOWN_DIRECTION)
    except KeyError as error:
        raise Rejected(f"not valid as {reader.format}: a record has no {error}") from error
    except _WRONG_TYPE_ERRORS as error:
        cause = f"a field is not what that tool writes: {str(error)[:_LONGEST_CAUSE]}"
        raise Rejected(f"not valid as {reader.format}: {cause}") from error
    if not reading.runs and reading.cut_short:
        raise Rejected(f"{reading.cut_short}, and has no whole result")
    if not reading.runs:
        raise Rejected(f"a {reader.format} file with no results in it")
    return reading
