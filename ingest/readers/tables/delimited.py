"""Finding the table in delimited text, as programs and spreadsheets save it."""

import csv
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from benchhouse.ingest.readers.reading import Rejected
from benchhouse.ingest.readers.tables.cells import is_numeric, name_and_unit, unit_in_brackets
from benchhouse.ingest.readers.tables.table import Row, Table, plain
from benchhouse.ingest.readers.text import decode

_DELIMITERS = ",;\t"
_SAMPLE_BYTES, _SAMPLE_ROWS = 2**18, 200
_LONGEST_HEADER = 200
_END_CHARACTERS = 2**14
_REGULAR_SHARE = 0.7
_TOTAL_ROW = re.compile(r"(grand )?totals?:?|(average|mean):?|geomean", re.IGNORECASE)
_CRASH = re.compile("segmentation fault|core dumped|killed|aborted|terminate", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(kw_only=True)
class Delimited(Table):
    """A table whose header was found. `load` reads its rows, and sets the last two fields."""

    text: bytes
    delimiter: str
    header_line: int
    preamble: list[str]
    cut_short: str | None = None
    warnings: list[str] = field(default_factory=list)

    def load(self) -> None:
        source, width = _cleaned(decode(self.text)), len(self.headers)
        bulk, below = self._split_in_bulk(self._below_header(source))
        self.lines = list(range(self.header_line + 1, self.header_line + 1 + len(bulk[0])))
        rows = list(_rows(below, self.delimiter, width, self.header_line + len(self.lines)))
        if rows and not source.rstrip(" ").endswith("\n"):
            self._check_last_line(rows, source)
        # A second header row may give units, with blanks or dashes where none apply.
        if rows and not self.lines and self._take_units(rows[0].cells):
            del rows[0]
        if len(rows) > 1 and _TOTAL_ROW.fullmatch(next(filter(None, rows[-1].cells))):
            self.warnings.append(f"line {rows.pop().line} sums up the others and was passed over")
        if rows and _filled(rows[-1].cells) == 1 and _CRASH.search(rows[-1].cells[0]):
            self.cut_short = f"cut short by a crash at line {rows.pop().line}"
        rows = list(filter(self._fit, rows))
        self.lines += (row.line for row in rows)
        self.fill(own + [row.cells[n] for row in rows] for n, own in enumerate(bulk))

    def _below_header(self, source: str) -> str:
        """The header was found in a sample of the text, so a longer one was seen only in part."""
        lines = source.split("\n", self.header_line)
        if len("\n".join(lines[: self.header_line]).encode()) > _SAMPLE_BYTES:
            raise Rejected(f"its header does not end within the first {_SAMPLE_BYTES // 1024} KiB")
        return "".join(lines[self.header_line :])

    def _split_in_bulk(self, text: str) -> tuple[list[list[str]], str]:
        """Let Arrow split all but the end of a long table, if every line is an ordinary row."""
        end = text.rfind("\n", 0, max(len(text) - _END_CHARACTERS, 0)) + 1
        columns = _split_by_arrow(text[:end], self.delimiter, len(self.headers)) if end else []
        if (
            sum(map(all, columns)) > 1  # so that no row is a title
            and any(is_numeric(column[0]) for column in columns)
            and not any(_is_comment([c, c]) or plain(c) == self.names[0] for c in set(columns[0]))
        ):
            return columns, text[end:]
        return [[] for _ in self.headers], text

    def _take_units(self, cells: list[str]) -> bool:
        if not all(cell in ("", "-") or unit_in_brackets(cell) for cell in cells):
            return False
        units = zip(self.headers, map(unit_in_brackets, cells), strict=False)
        named = [f"{h} ({u})" if u and not name_and_unit(h)[1] else h for h, u in units]
        self.headers = named + self.headers[len(named) :]
        return True

    def _fit(self, row: Row) -> bool:
        """Pad a row to the header's width. Return false if it holds no data."""
        (line, cells), width = row, len(self.headers)
        if plain(cells[0]) == self.names[0]:
            if list(map(plain, cells[:width])) == self.names:
                return False
            if self.names[0] and not any(map(is_numeric, cells)):
                raise Rejected(f"line {line} starts another table; save each in a file of its own")
        if any(cells[width:]):
            raise Rejected(f"line {line} has {len(cells)} cells, and the header has {width}")
        if _filled(cells) == 1 and (len(cells) < width or width > 2):
            self.titles.append(row)
            self.warnings.append(f"line {line} has no values and was passed over: {max(cells)}")
            return False
        cells += [""] * (width - len(cells))
        return True

    def _check_last_line(self, rows: list[Row], source: str) -> None:
        """Drop a last line that has no line end if it is truncated. It may also be complete."""
        *others, last = (row.cells for row in rows)
        width = min(map(len, others), default=len(self.headers))
        ends_in_a_message = source.endswith('"') and _filled(last) > 2
        has_open_quote = source.rpartition("\n")[2].count('"') % 2
        lengths = [len(cells[-1]) for cells in others if len(cells) == len(last)]
        if has_open_quote or (len(last) < width and not ends_in_a_message):
            self.cut_short = f"cut short in line {rows.pop().line}"
        elif lengths and len(last[-1]) < min(lengths):
            doubt = "has no line end and a short last cell: check that it is not cut short"
            self.warnings.append(f"line {rows[-1].line} {doubt}")


def find_table(text: bytes, decimal: str | None) -> Delimited | None:
    """Find the delimiter and header from the start of the text. None if it is not a table."""
    sample = _cleaned(text[:_SAMPLE_BYTES].decode(errors="replace"))
    best: Delimited | None = None
    # A comma also marks decimals, so it is tried last and loses a tie.
    for delimiter in reversed(_DELIMITERS):
        try:
            rows = list(islice(_rows(sample, delimiter), _SAMPLE_ROWS))
        except Rejected:
            continue
        header = _header(rows)
        if header and len(header.cells) > (len(best.headers) if best else 0):
            above = (row.cells for row in rows if row.line < header.line)
            best = Delimited(
                header.cells,
                decimal,
                usual_mark="," if delimiter == ";" else ".",
                text=text,
                delimiter=delimiter,
                header_line=header.line,
                preamble=[delimiter.join(filter(None, cells)) for cells in above],
            )
    return best


def _cleaned(source: str) -> str:
    return normalize("NFC", _COLOUR.sub("", source)).replace("\r\n", "\n").replace("\r", "\n")


def _split_by_arrow(text: str, delimiter: str, width: int) -> list[list[str]]:
    """Give no columns unless each line is a row of this width that `_rows` would split alike."""
    if '"' in text and (text.count('"') % 2 or re.search(f'[{delimiter}\\n] +"', f"\n{text}")):
        return []
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return []
    if len(table) != text.count("\n"):
        return []
    # Rows that share one string for equal cells take less memory, and are quicker to group.
    encoded = (
        pc.utf8_trim_whitespace(own).combine_chunks().dictionary_encode() for own in table.columns
    )
    return [np.array(own.dictionary.to_pylist(), object)[own.indices].tolist() for own in encoded]


def _rows(source: str, delimiter: str, width: int = 0, above: int = 0) -> Iterator[Row]:
    """Yield the rows that are neither empty nor comments. `width` is 0 above the header."""
    lines = source.split("\n")
    reader = csv.reader(map("{}\n".format, lines), delimiter=delimiter, skipinitialspace=True)
    comment, started, last = None, bool(width), 0
    try:
        for written in reader:
            first, last, cells = last + 1, reader.line_num, written
            if last > first and width:
                _refuse_stray_quote(cells, above + first, delimiter, width)
            elif len(cells) > width and '"' not in lines[last - 1]:
                cells = _outside_brackets(lines[last - 1], delimiter)
            cells = list(map(str.strip, cells))
            if any(cells) and _is_comment(cells):
                comment = Row(above + last, [cells[0].lstrip("# "), *cells[1:]])
            elif any(cells):
                # NumPy writes its header as a comment.
                is_header = comment and not started and len(comment.cells) == len(cells)
                if comment and is_header and is_numeric(cells[-1]):
                    yield comment
                started = True
                yield Row(above + last, cells)
    except csv.Error as error:
        raise Rejected(f"line {above + reader.line_num} is not valid CSV: {error}") from error


def _outside_brackets(line: str, delimiter: str) -> list[str]:
    """Split a line whose writer does not quote cells such as pair<int, float> or (256, 256)."""
    pieces = line.split(delimiter)
    cells, start, depth = [], 0, 0
    for end, piece in enumerate(pieces, 1):
        depth += sum(map(piece.count, "<([{")) - sum(map(piece.count, ">)]}"))
        if depth <= 0:
            cells.append(delimiter.join(pieces[start:end]))
            start, depth = end, 0
    return cells + pieces[start:]


def _refuse_stray_quote(cells: Sequence[str], line: int, delimiter: str, width: int) -> None:
    """A quoted cell may span lines, but not lines that are rows of the table."""
    for column, cell in enumerate(cells):
        first, *others = (text.split(delimiter) for text in cell.split("\n"))
        rows = [row for row in others if len(row) == width]
        if others and column + len(first) == width and len(first) > 1:
            rows.append(first)
        if any(is_numeric(text.strip()) for row in rows for text in row):
            raise Rejected(f"line {line} opens a quote that takes in the rows below it")


def _is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith(("# ", "// ")) or (cells[0].startswith("#") and _filled(cells) == 1)


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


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
    # Any number of log lines may follow a table that has numbers.
    end = wide[-1].line if below and any(map(is_numeric, below[-1])) else rows[-1].line
    others = sum(header.line < row.line <= end for row in rows) - len(below)
    if regular < _REGULAR_SHARE * (len(below) + max(others - 2, 0)):
        return None
    if is_numeric(header.cells[0]) or max(map(len, header.cells)) > _LONGEST_HEADER:
        return None
    return Row(header.line, header.cells[:width])


def _is_data(cell: str) -> bool:
    return is_numeric(cell) or bool(re.match(r"\d+[-/.]\d+[-/.]\d", cell))
