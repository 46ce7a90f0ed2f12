"""Rendering rows as a text table, CSV, JSON or Markdown."""

import base64
import csv
import io
import json
import math
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, repeat, zip_longest
from operator import add
from typing import Any

from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.escape import (
    for_spreadsheet,
    for_terminal,
    without_commands,
)
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.columns import (
    NARROWEST_NAME,
    Column,
    fits,
    in_bands,
    lines_of_rows,
    rule,
)
from benchhouse.warehouse.report.markup import markdown_table

Row = Sequence[Any]
Cells = Sequence[Sequence[str]]
# The cells that a long name keeps in a table whose rows take one line, and several lines.
_LONG_NAME, _NAME_ON_LINE = 32, 56
_HASH = re.compile(r"[0-9a-f]{32,}")
_IN_FULL = ContextVar("in_full", default=False)
_NUMBERS = (int, float, Decimal)


def render_rows(
    columns: Sequence[str], rows: Iterable[Row], form: Format, *, sentences: Collection[int] = ()
) -> Iterator[str]:
    """Render rows as lines. CSV and JSON keep every digit, and the other formats round.

    In a narrow terminal, the columns in `sentences` are wrapped rather than shortened.
    """
    if form is Format.CSV:
        return _csv(columns, rows)
    if form is Format.JSON:
        return _json(columns, rows)
    rows = list(rows)
    cells = [list(map(_readable, row)) for row in (columns, *rows)]
    is_numeric = [any(type(row[i]) in _NUMBERS for row in rows) for i in range(len(columns))]
    if form is Format.MARKDOWN:
        return markdown_table(cells, is_numeric)
    return _text_table([list(map(for_terminal, row)) for row in cells], is_numeric, sentences)


def render_record(record: Mapping[str, Any], form: Format) -> Iterator[str]:
    """Render one set of named values: an object in JSON, or a line for each value in a table."""
    if form is Format.JSON:
        return iter([to_json(record, indent=2)])
    if form is Format.CSV:
        return _csv(list(record), [list(record.values())])
    pairs = [(name, _readable(value)) for name, value in record.items()]
    if form is Format.MARKDOWN:
        return render_rows(["name", "value"], pairs, form)
    cells = [[name, for_terminal(text)] for name, text in pairs]
    return aligned(cells, [False, False], sentences=[1])


def to_json(value: Any, indent: int | None = None) -> str:
    plain = _plain(value)
    return json.dumps(plain) if indent is None else _indented(plain, " " * indent, "\n")


def _indented(plain: Any, step: str, margin: str) -> str:
    """What `json.dumps` gives with an indent, which by itself would not use its fast C encoder."""
    if not (plain and isinstance(plain, dict | list)):
        return json.dumps(plain)
    inner, items = margin + step, plain.values() if isinstance(plain, dict) else plain
    if {dict, list}.isdisjoint(map(type, items)):
        body = json.dumps(plain, separators=(f",{inner}", ": "))[1:-1]
    else:
        keys = (f"{json.dumps(key)}: " for key in plain) if items is not plain else repeat("")
        body = f",{inner}".join(map(add, keys, (_indented(item, step, inner) for item in items)))
    opening, closing = "[]" if items is plain else "{}"
    return f"{opening}{inner}{body}{margin}{closing}"


def terminal_width() -> int | None:
    """The width that tables fit: COLUMNS, else that of a terminal on stdout, else none."""
    if _IN_FULL.get():
        return None
    if (stated := os.environ.get("COLUMNS", "")).isdecimal():
        return int(stated) or None
    try:
        return os.get_terminal_size(sys.stdout.fileno()).columns or None
    except (AttributeError, OSError, ValueError):
        return None


@contextmanager
def in_full() -> Iterator[None]:
    """Keep tables whole, for text that goes to a file."""
    token = _IN_FULL.set(True)
    try:
        yield
    finally:
        _IN_FULL.reset(token)


def aligned(
    cells: Cells,
    right: Sequence[bool],
    *,
    prefix: str = "",
    name_width: int = NARROWEST_NAME,
    sentences: Collection[int] = (),
    among: Sequence[frozenset[str]] = (),
    headings: Mapping[int, str] | None = None,
) -> Iterator[str]:
    """Pad columns of escaped text, and fit them to the terminal. Each row starts with `prefix`.

    `right` marks the columns of numbers, which are right-aligned and never cut. The columns in
    `sentences` are wrapped, and the others are shortened. A shortened cell differs from the rest
    of its column, both here and in `among`, which is `names_in` all the tables of a report.
    The first column keeps at least `name_width` cells, and the columns that then do not fit
    continue on a line below. `headings` has lines to print before the rows with those numbers.
    """
    columns, room = _columns(cells, right, sentences, among), _room() - len(prefix)
    if not fits(columns, room) and any(column.width for column in columns):
        name, *rest = (column for column in columns if column.width)
        columns = [replace(name, least=max(min(name_width, room), NARROWEST_NAME)), *rest]
    bands = in_bands(columns, room)
    if any(column.right for band in bands[1:] for column in band):  # Keep the numbers together.
        bands = in_bands(columns, room, first_alone=True)
    for number, (first, *later) in enumerate(lines_of_rows(bands, room)):
        yield from headings[number].split("\n") if headings and number in headings else ()
        yield (prefix + first).rstrip()
        yield from (" " * len(prefix) + line for line in later)


def names_in(rows: Iterable[Sequence[str]]) -> list[frozenset[str]]:
    """The distinct texts of each column."""
    return list(map(frozenset, zip_longest(*rows, fillvalue="")))


def _room() -> int:
    return terminal_width() or sys.maxsize


def _columns(
    cells: Cells,
    right: Sequence[bool],
    sentences: Collection[int],
    among: Sequence[frozenset[str]] = (),
) -> list[Column]:
    # Printing would add these backslashes too, but only after the columns have been aligned.
    columns = (tuple(map(without_commands, texts)) for texts in zip(*cells, strict=True))
    return [
        Column(texts, right[n], n in sentences, among[n] if n < len(among) else frozenset())
        for n, texts in enumerate(columns)
    ]


def _text_table(cells: Cells, right: Sequence[bool], sentences: Collection[int]) -> Iterator[str]:
    """A table with a header. If it is too wide, the columns that never vary are listed above it."""
    columns, room = _columns(cells, right, sentences), _room()
    if not fits(columns, room) and len(cells) > 1:
        constant = [column for column in columns if not _varies(column)]
        columns = list(filter(_varies, columns))
        yield from _constant_lines(constant)
        if not columns:
            yield from [f"({len(cells) - 1:,} rows alike)"] if len(cells) > 2 else []
            return
        yield from [""] if constant else []
    if not fits(columns, room):
        columns = [_narrowed(column, min(_LONG_NAME, room)) for column in columns]
    bands = in_bands(columns, room)
    if len(bands) > 1:  # Rows take several lines anyway, so long names can keep more.
        bands = in_bands([_narrowed(column, min(_NAME_ON_LINE, room)) for column in columns], room)
    rows = lines_of_rows(bands, room)
    yield from [*next(rows), rule(bands, room)]
    yield from chain.from_iterable(rows)


def _varies(column: Column) -> bool:
    return len(set(column.texts[1:])) > 1


def _constant_lines(columns: Sequence[Column]) -> Iterator[str]:
    pairs = [[f"{column.texts[0]}:", column.texts[1]] for column in columns if column.texts[1]]
    if empty := [column.texts[0] for column in columns if not column.texts[1]]:
        pairs.append(["empty:", ", ".join(empty)])
    return aligned(pairs, [False, False], sentences=[1])


def _narrowed(column: Column, most: int) -> Column:
    """Abbreviate hashes if they then still differ. Let a name keep half its width, up to `most`."""
    short = [short_commit(text) if _HASH.fullmatch(text) else text for text in column.texts]
    if not column.right and len(set(short)) == len(set(column.texts)):
        column = replace(column, texts=short)
    return replace(column, least=max(min(column.width // 2, most), NARROWEST_NAME))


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
        # Quotes keep a row from starting as a command to a CI system does.
        is_command = isinstance(row[0], str) and row[0].lstrip().startswith("::")
        csv.writer(text, quoting=csv.QUOTE_ALL if is_command else csv.QUOTE_MINIMAL).writerow(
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
