"""Getting the JSON values out of a file as people and programs really write it."""

import json
import re
from typing import Any

import orjson

from ingest.readers.tensorflow_runs import TOO_DEEP
from ingest.reading import Rejected
from ingest.text import decode

# An object, or a list of them, at the start of a line. "[INFO] ..." is a log line.
_START = re.compile(rb"""^[ \t]*(?:\[\s*+){0,3}+\{\s*+(?:["'}/]|\w+\s*:|\Z)""", re.MULTILINE)
_LIST_OF_VALUES = re.compile(rb'\s*\[[\s\[]*(?:["\]]|-?[\d.]+\s*,)')
_GAP = re.compile(r"\s*")


def json_start(text: bytes) -> int | None:
    """Where the JSON begins, after any log or comment lines."""
    found = _LIST_OF_VALUES.match(text) or _START.search(text)
    return found.start() if found else None


def json_documents(text: bytes, start: int) -> list[Any]:
    """The one value, or each of several that follow one another, as in JSON Lines."""
    try:
        return [orjson.loads(memoryview(text)[start:])]
    except orjson.JSONDecodeError:
        pass
    # The standard parser is slower, but takes bare NaN and says where a value ends.
    source = decode(text)
    position = len(decode(text[:start]))
    documents = []
    try:
        while (position := _skip_gap(source, position)) < len(source):
            document, position = json.JSONDecoder().raw_decode(source, position)
            documents.append(document)
    except json.JSONDecodeError as error:
        at_end = not re.search(r"[}\]]", source[error.pos :]) and error.pos > position
        if at_end or error.msg.startswith("Unterminated string"):
            raise Rejected(f"JSON is cut short at line {error.lineno}") from error
        place = f"line {error.lineno}, column {error.colno}"
        raise Rejected(f"not valid JSON: {place}: {error.msg}") from error
    except RecursionError as error:
        raise Rejected(TOO_DEEP) from error
    except ValueError as error:
        raise Rejected("not valid JSON: a number has too many digits") from error
    return documents


def _skip_gap(source: str, position: int) -> int:
    gap = _GAP.match(source, position)
    return gap.end() if gap else position
