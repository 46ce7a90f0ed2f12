"""Finding the table in delimited text, as programs and spreadsheets save it."""

import csv
import io
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

from benchhouse.ingest.options import Decimal
from benchhouse.ingest.readers.reading import Rejected
from benchhouse.ingest.readers.tables.cells import (
    Quantity,
    decimal_mark,
    is_numeric,
    name_and_unit,
    quantity,
    unit_in_brackets,
)
from benchhouse.ingest.readers.text import decode

_DELIMITERS = ",;\t"
_SAMPLE_BYTES, _SAMPLE_ROWS = 2**18, 200
_LONGEST_HEADER = 200
_REGULAR_SHARE = 0.7
_TOTAL_ROW = re.compile(r"(grand )?totals?:?|(average|mean):?|geomean", re.IGNORECASE)
_CRASH = re.compile("segmentation fault|core dumped|killed|aborted|terminate", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Row(NamedTuple):
    line: int
    cells: list[str]
    # The last title inside the table above this row.
    section: str = ""


def plain(header: str) -> str:
    """Normalise a header for comparison, ignoring letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


@dataclass
class Table:
    """A table in which every row has a cell for each header. `names` are normalised headers."""

    text: bytes
    delimiter: str
    header: Row
    decimal: str | None
    preamble: list[str]
    # Set by `load`.
    rows: list[Row] = field(default_factory=list)
    cut_short: str | None = None
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.headers = [normalize("NFKC", cell) for cell in self.header.cells]
        self.names = list(map(plain, self.headers))
        self._marks = cache(self._decimal_mark)

    def load(self) -> None:
        source = decode(self.text)
        width = len(self.headers)
        rows = [r for r in _rows(source, self.delimiter) if r.line > self.header.line]
        ends_a_line = source.rstrip(" ").endswith(("\n", "\r"))
        if rows and not ends_a_line and self._is_cut(rows, source):
            self.cut_short = f"cut short in line {rows.pop().line}"
        # A second header row may give units, with blanks or dashes where none apply.
        if rows and all(cell in ("", "-") or unit_in_brackets(cell) for cell in rows[0].cells):
            units = zip(self.headers, map(unit_in_brackets, rows.pop(0).cells), strict=False)
            named = [f"{h} ({u})" if u and not name_and_unit(h)[1] else h for h, u in units]
            self.headers = named + self.headers[len(named) :]
        if len(rows) > 1 and _TOTAL_ROW.fullmatch(next(filter(None, rows[-1].cells))):
            self.warnings.append(f"line {rows.pop().line} sums up the others and was passed over")
        if rows and _filled(rows[-1].cells) == 1 and _CRASH.search(rows[-1].cells[0]):
            self.cut_short = f"cut short by a crash at line {rows.pop().line}"
        section = ""
        for line, cells, _ in rows:
            if list(map(plain, cells[:width])) == self.names:  # the header is repeated
                continue
            if plain(cells[0]) == self.names[0] != "" and not any(map(is_numeric, cells)):
                raise Rejected(f"line {line} starts another table; save each in a file of its own")
            if any(cells[width:]):
                raise Rejected(f"line {line} has {len(cells)} cells, and the header has {width}")
            if _filled(cells) == 1 and (len(cells) < width or width > 2):
                section = max(cells)
                self.warnings.append(f"line {line} has no values and was passed over: {section}")
            else:
                self.rows.append(Row(line, cells[:width] + [""] * (width - len(cells)), section))

    def _is_cut(self, rows: Sequence[Row], source: str) -> bool:
        """Whether a last line that has no line end is truncated. It may also be complete."""
        last, others = rows[-1].cells, [row.cells for row in rows[:-1]]
        width = min(map(len, others), default=len(self.headers))
        ends_in_a_message = source.endswith('"') and _filled(last) > 2
        has_open_quote = source.rpartition("\n")[2].count('"') % 2
        if has_open_quote or (len(last) < width and not ends_in_a_message):
            return True
        lengths = [len(cells[-1]) for cells in others if len(cells) == len(last)]
        if lengths and len(last[-1]) < min(lengths):
            doubt = "has no line end and a short last cell: check that it is not cut short"
            self.warnings.append(f"line {rows[-1].line} {doubt}")
        return False

    def column(self, *names: str) -> int | None:
        return next((self.names.index(name) for name in names if name in self.names), None)

    def cell(self, row: Row, *names: str) -> str:
        column = self.column(*names)
        return "" if column is None else row.cells[column]

    def cells(self, column: int) -> list[str]:
        """Return the column's non-empty cells."""
        return [row.cells[column] for row in self.rows if row.cells[column]]

    def quantity(self, row: Row, column: int) -> Quantity | None:
        cell = row.cells[column]
        return quantity(cell, self._marks(column)) if is_numeric(cell) else None

    def number(self, row: Row, column: int) -> float | None:
        found = self.quantity(row, column)
        return None if found is None else found.value

    def _decimal_mark(self, column: int) -> str:
        """Infer the decimal mark from the column's numbers, or else from the whole table's."""
        if self.decimal:
            return "." if self.decimal == Decimal.POINT else ","
        own = set(map(decimal_mark, self.cells(column))) - {None}
        proven = own - {"?.", "?,"}
        if not proven and own:
            proven = {decimal_mark(c) for row in self.rows for c in row.cells} & {".", ","}
        if len(proven) == 1:
            return str(proven.pop())
        if not proven and own <= {"?," if self.delimiter == ";" else "?."}:
            return "," if self.delimiter == ";" else "."
        row = next(row for row in self.rows if decimal_mark(row.cells[column]))
        raise Rejected(
            f"line {row.line}: cannot tell the decimal mark of {row.cells[column]!r} in column "
            f"{self.headers[column]!r}; give --decimal point or --decimal comma"
        )


def find_table(text: bytes, decimal: str | None) -> Table | None:
    """Find the delimiter and header from the start of the text. None if it is not a table."""
    sample = text[:_SAMPLE_BYTES].decode(errors="replace")
    best, best_width = None, 0
    # A comma also marks decimals, so it is tried last and loses a tie.
    for delimiter in reversed(_DELIMITERS):
        try:
            rows = list(islice(_rows(sample, delimiter), _SAMPLE_ROWS))
        except Rejected:
            continue
        header = _header(rows)
        if header and len(header.cells) > best_width:
            preamble = [delimiter.join(filter(None, r.cells)) for r in rows if r.line < header.line]
            best, best_width = Table(text, delimiter, header, decimal, preamble), len(header.cells)
    return best


def _rows(source: str, delimiter: str) -> Iterator[Row]:
    """Yield the rows that are neither empty nor comments."""
    lines = io.StringIO(normalize("NFC", _COLOUR.sub("", source)), newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    comment, started = None, False
    try:
        for cells in reader:
            row = Row(reader.line_num, [cell.strip() for cell in cells])
            if any(row.cells) and _is_comment(row.cells):
                comment = row
            elif any(row.cells):
                # NumPy writes its header as a comment.
                is_data = comment and len(comment.cells) == len(cells) and is_numeric(row.cells[-1])
                if comment and is_data and not started:
                    yield Row(comment.line, [comment.cells[0].lstrip("# "), *comment.cells[1:]])
                started = True
                yield row
    except csv.Error as error:
        raise Rejected(f"line {reader.line_num} is not valid CSV: {error}") from error


def _is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith(("# ", "// ")) or (cells[0].startswith("#") and _filled(cells) == 1)


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _header(rows: Sequence[Row]) -> Row | None:
    """Find the first row of words that is as wide as the data. Titles and logs are narrower."""
    wide = [row for row in rows if _filled(row.cells) > 1]
    if not wide:
        return None
    usual = statistics.median_low(_filled(row.cells) for row in wide[len(wide) // 2 :])
    # A table's index column may have no header.
    full = [row for row in wide if _filled(row.cells) + (not row.cells[0]) >= usual]
    words = (row for row in full if not any(map(_is_data, row.cells)))
    first_data = next((row for row in full if _is_data(row.cells[-1])), full[-1])
    header = next((row for row in words if row.line <= first_data.line), full[0])
    width = max(number for number, cell in enumerate(header.cells, 1) if cell)
    below = [row.cells for row in wide if row.line > header.line]
    regular = sum(len(cells) > width // 2 and not any(cells[width:]) for cells in below)
    others = sum(row.line > header.line for row in rows) - len(below)
    if regular < _REGULAR_SHARE * (len(below) + max(others - 2, 0)):
        return None
    if is_numeric(header.cells[0]) or max(map(len, header.cells)) > _LONGEST_HEADER:
        return None
    return Row(header.line, header.cells[:width])


def _is_data(cell: str) -> bool:
    return is_numeric(cell) or bool(re.match(r"\d+[-/.]\d+[-/.]\d", cell))
