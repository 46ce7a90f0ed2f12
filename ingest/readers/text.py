"""Telling text from binary data, in the encodings that editors and shells save."""

import codecs
import re

from benchhouse.ingest.readers.reading import Rejected

_SAMPLE = 4096
# Escape (0x1b) is let through, for coloured log lines.
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
# UTF-32's marks begin with UTF-16's, so they come first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNMARKED = {
    re.compile(rb"(?:[\t\n\r -~]\x00){8}"): "utf-16-le",
    re.compile(rb"(?:\x00[\t\n\r -~]){8}"): "utf-16-be",
}


def as_utf8(data: bytes) -> bytes | None:
    """The text in UTF-8 with no byte-order mark, or None if the data is not text."""
    encodings = [name for mark, name in _MARKS.items() if data.startswith(mark)]
    encodings += [name for start, name in _UNMARKED.items() if start.match(data)]
    if encodings:
        try:
            data = data.decode(encodings[0]).encode()
        except UnicodeError as error:
            raise Rejected(f"{encodings[0].upper()} text is cut short or damaged") from error
    while data.startswith(codecs.BOM_UTF8):
        data = data.removeprefix(codecs.BOM_UTF8)
    if data.endswith(b"\x1a"):  # DOS's end-of-file mark, which `copy` still appends
        data = data[:-1]
    return None if _CONTROL.search(data, 0, _SAMPLE) else data


def decode(text: bytes) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        line = text.count(b"\n", 0, error.start) + 1
        raise Rejected(f"line {line} is not valid UTF-8; save the file as UTF-8") from error
