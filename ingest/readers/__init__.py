"""Readers turn a file's bytes into TestResults messages. The content picks the reader."""

from pathlib import PurePath

from ingest.options import MessageType
from ingest.readers import tensorflow_binary, tensorflow_json, tensorflow_text
from ingest.reading import NotResults, Reading, Rejected
from ingest.text import as_utf8

# A name never decides how a file is read. It only decides, for a file that could not be read,
# whether that is worth a complaint.
_RESULT_SUFFIXES = {".pb", ".binpb", ".pbtxt", ".txtpb", ".textproto", ".prototxt", ".json"}
_DOCUMENT_SUFFIXES = {".md", ".rst", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".py", ".sh"}
_CLUTTER_SUFFIXES = {".log", ".pyc", *_DOCUMENT_SUFFIXES}


def read(data: bytes, name: str, forced: MessageType | None = None) -> Reading:
    """Read a whole file, or raise Rejected or NotResults."""
    text = as_utf8(data)
    if text is None:
        return tensorflow_binary.read(data, forced)
    try:
        reading = _read_text(text, forced)
    except (Rejected, NotResults) as refusal:
        # A short binary message can consist of printable bytes alone.
        if reading := tensorflow_binary.read_if_exact(data, forced):
            return reading
        if isinstance(refusal, Rejected) and _suffix(name) in _DOCUMENT_SUFFIXES:
            raise NotResults("a document") from refusal
        raise
    if reading:
        return reading
    if reading := tensorflow_binary.read_if_exact(data, forced):
        return reading
    if tensorflow_binary.is_cut_short(data) and _suffix(name) not in _DOCUMENT_SUFFIXES:
        return tensorflow_binary.read(data, forced)
    if _suffix(name) in _RESULT_SUFFIXES or (forced and _suffix(name) not in _DOCUMENT_SUFFIXES):
        raise Rejected("text that is neither JSON nor protobuf's text format")
    raise NotResults("text of another kind")


def is_clutter(name: str, refusal: Exception) -> bool:
    """Whether a file that could not be read is of a kind that any folder collects."""
    familiar = PurePath(name).name.startswith(".") or _suffix(name) in _CLUTTER_SUFFIXES
    return familiar and str(refusal).startswith(("empty file", "binary data that is not"))


def _read_text(text: bytes, forced: MessageType | None) -> Reading | None:
    if not text or text.isspace():
        raise Rejected("empty file: only white space")
    return tensorflow_text.read(text, forced) or tensorflow_json.read(text, forced)


def _suffix(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix
