"""Decoding text input: result files, settings and SQL."""

import json
import re

from benchhouse.ingest.readers.reading import Rejected

_SAMPLE_BYTES = 4096
# White space is allowed, and so is Escape (0x1b), which colours log lines.
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")


def as_utf8(data: bytes, errors: str = "surrogateescape") -> bytes:
    """Convert UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, to plain UTF-8.

    Invalid UTF-8 passes through, because it may be in a log line that no reader decodes.
    """
    encoding = json.detect_encoding(data)
    if encoding != "utf-8":  # a large file that needs no conversion is not copied
        try:
            data = data.decode(encoding, errors).lstrip("\ufeff").encode(errors=errors)
        except UnicodeError as error:
            raise Rejected(f"{encoding.upper()} text is cut short or damaged") from error
    return data.removesuffix(b"\x1a")  # Windows' `copy` appends this end-of-file character


def decode(data: bytes) -> str:
    """Return the text, or raise Rejected with the cause."""
    text = as_utf8(data)
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        line = text.count(b"\n", 0, error.start) + 1
        raise Rejected(f"line {line} is not valid UTF-8; save the file as UTF-8") from error


def has_control_bytes(data: bytes) -> bool:
    return bool(_CONTROL.search(data, 0, _SAMPLE_BYTES))


def is_text(data: bytes) -> bool:
    """Whether the start decodes to some ASCII words or numbers, and no control characters."""
    sample = as_utf8(data[:_SAMPLE_BYTES], "replace")
    return bool(re.search(rb"[ -~]{4}", sample)) and not has_control_bytes(sample)
