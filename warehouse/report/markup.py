"""Putting users' text into a line or a table. No other module escapes text for Markdown."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from zlib import crc32

from benchhouse.warehouse.core.escape import for_terminal
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.shortening import beginning

LONGEST_TEXT = 200
# Text that neither Markdown nor GitHub's autolinks would change.
_PLAIN_MARKDOWN = re.compile(
    r"(?!.*www\.)(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[ ./,=%+()\u00b1;'?-]|: |^~$)*"
)

Escape = Callable[[str], str]


def escaped(text: str, form: Format) -> str:
    """The text as part of a line."""
    return markdown_text(text) if form is Format.MARKDOWN else for_terminal(text)


def list_item(line: str, form: Format) -> str:
    """`line` has been escaped."""
    return f"- {line}" if form is Format.MARKDOWN else line


def prose(lines: Iterable[str], form: Format) -> Iterator[str]:
    """Escape lines for a terminal, or make them a Markdown list."""
    return (list_item(escaped(line, form), form) for line in lines)


def as_command(text: str, form: Format) -> str:
    """Text that is meant to be copied, and so is never cut."""
    return _code_span(for_terminal(text)) if form is Format.MARKDOWN else for_terminal(text)


def markdown_text(text: str) -> str:
    return _inert(clipped(text))


def markdown_table(
    cells: Sequence[Sequence[str]], right: Sequence[bool], headings: Mapping[int, str] | None = None
) -> Iterator[str]:
    """Escape and render cells. The first row is the header, and `headings` precede their rows."""

    def cell(text: str) -> str:
        return _inert(text).replace("|", "\\|")

    rows = [list(map(cell, row)) for row in cells]
    for number, heading in sorted((headings or {}).items(), reverse=True):
        rows.insert(number, [f"**{cell(heading)}**", *[""] * (len(right) - 1)])
    rows.insert(1, ["---:" if flush else "---" for flush in right])
    return (f"| {' | '.join(row)} |" for row in rows)


def code_block(text: str, language: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def clipped(text: str, longest: int = LONGEST_TEXT) -> str:
    """Cut a long text. At the default length it may be a name, so a checksum keeps it distinct."""
    if len(text) <= longest:
        return text
    checksum = crc32(text.encode(errors="backslashreplace"))
    mark = f" #{checksum:08x}" if longest == LONGEST_TEXT else ""
    return beginning(text, longest - 3 - len(mark)) + "..." + mark


def _inert(text: str) -> str:
    """Put text that could be markup in a code span, which also stops @mentions."""
    text = for_terminal(text)
    return text if _PLAIN_MARKDOWN.fullmatch(text) else _code_span(text)


def _code_span(text: str) -> str:
    fence, padding = _fence(text, 1), " " if text[0] in "` " or text[-1] in "` " else ""
    return fence + padding + text + padding + fence


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
