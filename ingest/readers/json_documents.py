"""Getting the JSON values out of a file as people and programs really write it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import orjson

from benchhouse.ingest.readers.reading import Rejected
from benchhouse.ingest.readers.tensorflow.runs import TOO_DEEP
from benchhouse.ingest.readers.text import decode

# An object, or a list of them, at the start of a line or of a script's one assignment.
# "[INFO] ..." is a log line.
_START = re.compile(
    rb"""^[ \t]*(?:window\.BENCHMARK_DATA\s*=\s*)?((?:\[\s*+){0,3}+\{\s*+(?:["'}/]|\w+\s*:|\Z))""",
    re.MULTILINE,
)
_LIST_OF_VALUES = re.compile(rb'(\s*\[[\s\[]*(?:["\]]|-?[\d.]+\s*,))')
_GAP = re.compile(r"[\s;]*")
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_UP_TO_THE_LAST_MARK = re.compile(rf'(?:(?:[^"\[\]{{}},]++|{_STRING})*+[\[\]{{}},])*+', re.DOTALL)
_NOT_BRACKETS = re.compile(rf'(?:{_STRING}|[^"\[\]{{}}]++)++', re.DOTALL)
# What C++ streams write for NaN and infinity, and a comma with nothing after it.
_SLIPS = re.compile(rf"({_STRING})|(-?nan(?:\(\w*\))?)|\b(inf)\b|,(?=\s*+[\]}}])", re.DOTALL)
_BACKSLASH = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_DEEPEST = 100
_LAST_LINES, _LONGEST_LOG_LINE = 2**16, 2**12
_MORE_JSON = re.compile(r'^\s*(?:\[\s*)*\{\s*(?:"|\Z)|^\s*\[\s*\Z|"\s*:', re.MULTILINE)


@dataclass
class Documents:
    """One JSON value, or several that follow one another, as in JSON Lines.

    `fault` says why the text is not valid JSON as it stands. `unfinished` has the ids of the
    lists and objects that it ended inside.
    """

    values: list[Any]
    follows_text: bool
    fault: str | None = None
    unfinished: set[int] = field(default_factory=set)

    @cached_property
    def objects(self) -> list[Any]:
        return flattened(self.values)


def flattened(values: list[Any]) -> list[Any]:
    return [item for top in values for item in (top if isinstance(top, list) else [top])]


def json_documents(text: bytes) -> Documents | None:
    """None if no JSON begins in the text, after any log or comment lines."""
    starts = chain(filter(None, [_LIST_OF_VALUES.match(text)]), _START.finditer(text))
    found = next(starts, None)
    while found and _is_log_line(text, found.start(1)) and (later := next(starts, None)):
        found = later
    if not found:
        return None
    start = found.start(1)
    documents = Documents([], follows_text=bool(text[: found.start()].strip()))
    try:
        documents.values = [orjson.loads(memoryview(text)[start:])]
    except orjson.JSONDecodeError:
        try:
            _read_leniently(decode(text), len(decode(text[:start])), documents)
        except Rejected as refusal:
            documents.values, documents.fault = [], str(refusal)
    return documents


def _is_log_line(text: bytes, start: int) -> bool:
    """One that closes its own brackets, and is either no JSON or a logger's record."""
    line = text[start : start + _LONGEST_LOG_LINE].partition(b"\n")[0]
    if sum(map(line.count, b"[{")) != sum(map(line.count, b"]}")):
        return False
    try:
        value = json.JSONDecoder().raw_decode(line.decode(errors="replace"))[0]
    except (ValueError, RecursionError):
        return b'"' not in line[:2]
    return _is_log_record(value) or (isinstance(value, list) and b"{" not in line)


def _is_log_record(value: Any) -> bool:
    keys = value.keys() if isinstance(value, dict) else set()
    return bool(keys & {"level", "levelname", "severity"} and keys & {"msg", "message", "event"})


def _read_leniently(source: str, start: int, documents: Documents) -> None:
    try:
        documents.values = _values(source, start)
        return
    except json.JSONDecodeError as error:
        documents.fault = _fault(source, error)
        # A crash leaves its message where the JSON stops.
        end = error.pos if _only_log_lines(source, error.pos) else len(source)
    for text in _repairs(source[start:end]):
        closed, depth = _closed(text)
        try:
            documents.values = _values(closed, 0)
        except json.JSONDecodeError:
            continue
        last = documents.values[-1]
        for _ in range(depth):
            documents.unfinished.add(id(last))
            if isinstance(last, list | dict) and last:
                last = next(reversed(last.values() if isinstance(last, dict) else last))
        return


def _repairs(text: str) -> Iterator[str]:
    yield text
    yield _SLIPS.sub(_mended, text)


def _mended(found: re.Match[str]) -> str:
    string, nan, infinity = found.groups()
    if string:  # old Google Benchmark does not escape a Windows path
        return _BACKSLASH.sub(lambda escape: escape[1] or "\\\\", string)
    return "NaN" if nan else "Infinity" if infinity else ""


def _values(source: str, position: int) -> list[Any]:
    """The standard parser is slower, but takes bare NaN and says where a value ends."""
    decoder = json.JSONDecoder(strict=False)
    values: list[Any] = []
    while (position := _end_of(_GAP, source, position)) < len(source):
        if values and _only_log_lines(source, position):
            break
        try:
            value, position = decoder.raw_decode(source, position)
        except RecursionError as error:
            raise Rejected(TOO_DEEP) from error
        except json.JSONDecodeError:
            raise
        except ValueError as error:
            raise Rejected("not valid JSON: a number has too many digits") from error
        values += [] if values and _is_log_record(value) else [value]
    return values


def _only_log_lines(source: str, position: int) -> bool:
    rest = source[position : position + _LAST_LINES]
    is_words = re.match(r"\[?[^\W\d]|\[[\d:. -]+\]|[*=#-]{2}|# ", rest)
    return bool(is_words) and len(rest) < _LAST_LINES and not _MORE_JSON.search(rest)


def _fault(source: str, error: json.JSONDecodeError) -> str:
    at_end = not re.search(r"[}\]]", source[error.pos :])
    if at_end or error.msg.startswith("Unterminated string"):
        return f"JSON is cut short at line {error.lineno}"
    return f"not valid JSON: line {error.lineno}, column {error.colno}: {error.msg}"


def _closed(text: str) -> tuple[str, int]:
    """The text up to its last whole item with every open bracket closed, and their number."""
    kept = text[: _end_of(_UP_TO_THE_LAST_MARK, text, 0)].removesuffix(",")
    brackets = _NOT_BRACKETS.sub("", kept)
    for _ in range(_DEEPEST):
        brackets = brackets.replace("{}", "").replace("[]", "")
    if not brackets or len(brackets) > _DEEPEST:
        return text, 0
    return kept + brackets[::-1].translate(str.maketrans("[{", "]}")), len(brackets)


def _end_of(pattern: re.Pattern[str], source: str, position: int) -> int:
    found = pattern.match(source, position)
    return found.end() if found else position
