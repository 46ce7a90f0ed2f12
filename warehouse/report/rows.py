"""Rendering rows as a text table, CSV, JSON or Markdown."""

import base64
import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from rich.cells import cell_len

from benchhouse.warehouse.core.escape import for_markdown, for_spreadsheet, for_terminal
from benchhouse.warehouse.report import Format

Row = Sequence[Any]
_NUMBERS = (int, float, Decimal)


def render_rows(columns: Sequence[str], rows: Iterable[Row], form: Format) -> Iterator[str]:
    """Render rows as lines. CSV and JSON keep every digit, and the other formats round."""
    if form is Format.CSV:
        return _csv(columns, rows)
    if form is Format.JSON:
        return _json(columns, rows)
    rows = list(rows)
    escape = for_markdown if form is Format.MARKDOWN else for_terminal
    cells = [[escape(_readable(value)) for value in row] for row in (columns, *rows)]
    is_numeric = [any(type(row[i]) in _NUMBERS for row in rows) for i in range(len(columns))]
    if form is Format.MARKDOWN:
        return markdown_table(cells, is_numeric)
    rule = ["-" * max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return aligned([cells[0], rule, *cells[1:]], is_numeric)


def render_record(record: Mapping[str, Any], form: Format) -> Iterator[str]:
    """Render one set of named values: an object in JSON, or a line for each value in a table."""
    if form is Format.JSON:
        return iter([to_json(record, indent=2)])
    if form is Format.CSV:
        return _csv(list(record), [list(record.values())])
    pairs = [(name, _readable(value)) for name, value in record.items()]
    if form is Format.MARKDOWN:
        return render_rows(["name", "value"], pairs, form)
    return aligned([[name, for_terminal(text)] for name, text in pairs], [False, False])


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(_plain(value), indent=indent)


def aligned(cells: Sequence[Sequence[str]], right: Sequence[bool]) -> Iterator[str]:
    """Pad columns to their width on a terminal. `right` says which are right-aligned."""
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (
            gap + cell if flush else cell + gap
            for cell, gap, flush in zip(row, gaps, right, strict=True)
        )
        yield "  ".join(padded).rstrip()


def markdown_table(cells: Sequence[Sequence[str]], right: Sequence[bool]) -> Iterator[str]:
    """Render escaped cells as a table whose header is the first row."""
    rule = ["---:" if flush else "---" for flush in right]
    return (f"| {' | '.join(row)} |" for row in (cells[0], rule, *cells[1:]))


def _plain(value: Any) -> Any:
    """Convert to JSON's types. NaN and infinity become strings, as in protobuf's JSON."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else json.dumps(value)
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case Mapping():
            return {k if type(k) is str else str(_plain(k)): _plain(v) for k, v in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case datetime() if value.tzinfo:
            return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            return base64.b64encode(value).decode()
        case _ if is_dataclass(value):
            raise TypeError(f"{type(value).__name__} is not declared in contract.py")
    return str(value)


def _exact(value: Any) -> str:
    plain = _plain(value)
    if plain is None or isinstance(plain, str):
        return plain or ""
    return str(value) if type(value) in _NUMBERS else json.dumps(plain, ensure_ascii=False)


def _readable(value: Any) -> str:
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    return _exact(value)


def _csv(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    def line(row: Row) -> str:
        text = io.StringIO()
        csv.writer(text).writerow(
            for_spreadsheet(value) if isinstance(value, str) else _exact(value) for value in row
        )
        return text.getvalue().removesuffix("\r\n")

    yield line(columns)
    yield from map(line, rows)


def _json(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    previous = "["
    for row in rows:
        yield previous if previous == "[" else f"{previous},"
        previous = "  " + to_json(dict(zip(columns, row, strict=True)))
    yield "[]" if previous == "[" else f"{previous}\n]"
