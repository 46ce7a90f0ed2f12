"""Rendering a comparison as a table for each metric and machine, with caveats as footnotes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from benchhouse.warehouse.analysis.compare.comparison import (
    SIGNIFICANCE,
    Basis,
    Compared,
    Comparison,
    Geomean,
    SideInfo,
    table_of,
)
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.escape import for_markdown, for_terminal
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.core.units import percent, plus_or_minus, scaled
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.findings import COMMENT_BYTES, largest_that_fits, markdown_text
from benchhouse.warehouse.report.rows import aligned, markdown_table
from benchhouse.warehouse.stats.difference import FEWEST_FOR_A_RANK_TEST

_SUPERSCRIPTS = "\u00b9\u00b2\u00b3\u2074\u2075\u2076"
_RIGHT = (False, True, False, True, False, True, False)
_CAVEATS = {
    Basis.HISTORY: "noise is taken from the main branch's history",
    Basis.SAMPLES: "tested on samples from within runs, which understate the noise between runs",
    Basis.NONE: (
        f"untested: a significance test needs history, or {FEWEST_FOR_A_RANK_TEST} runs or "
        "samples on each side"
    ),
}
_PARTIAL_GEOMEAN = "over the rows that are above zero on both sides"


def _mark(footnotes: dict[str, str], text: str | None) -> str:
    """Return the superscript of a footnote, and add it to `footnotes` if it is new."""
    return footnotes.setdefault(text, _SUPERSCRIPTS[len(footnotes)]) if text else ""


def comparison_lines(comparison: Comparison, form: Format) -> Iterator[str]:
    """Render a comparison. Markdown leaves out the smallest changes until it fits a comment."""
    if form is not Format.MARKDOWN:
        return _lines(comparison, comparison.results, markdown=False)
    rows = comparison.results
    ranked = sorted(
        range(len(rows)), key=lambda n: (rows[n].significant is False, -abs(rows[n].change or 0))
    )

    def text(kept: int) -> str:
        return "\n".join(
            _lines(comparison, [rows[n] for n in sorted(ranked[:kept])], markdown=True)
        )

    return iter(text(largest_that_fits(len(rows), COMMENT_BYTES, text)).split("\n"))


def _lines(comparison: Comparison, shown: Sequence[Compared], *, markdown: bool) -> Iterator[str]:
    text, cell = (markdown_text, for_markdown) if markdown else (for_terminal, for_terminal)
    bullet = "- " if markdown else ""
    yield f"{bullet}base: {text(_side(comparison.base))}"
    yield f"{bullet}head: {text(_side(comparison.head))}"
    footnotes: dict[str, str] = {}
    sizes = Counter(table_of(row.key) for row in comparison.results)
    means = {_table_key(mean): mean for mean in comparison.geomeans}
    for table, group in groupby(shown, lambda row: table_of(row.key)):
        rows = list(group)
        cells = [[table.metric, "base", "", "head", "", "change", ""]]
        cells += [_row(row, footnotes) for row in rows]
        if mean := means.get(table):
            base, head = scaled([mean.base, mean.head], table.unit)
            mark = _mark(footnotes, _PARTIAL_GEOMEAN if mean.series < sizes[table] else None)
            cells.append(["geomean", base, "", head, "", percent(mean.change, 2), mark])
        yield ""
        yield text(_context(table, rows[0].better))
        escaped = [list(map(cell, row)) for row in cells]
        yield from ["", *markdown_table(escaped, _RIGHT)] if markdown else aligned(escaped, _RIGHT)
    closing = [f"{mark} {note}" for note, mark in footnotes.items()]
    closing += [f"note: {note}" for note in comparison.notes]
    tested = sum(row.p is not None for row in comparison.results)
    if (by_chance := tested * SIGNIFICANCE) >= 2:
        closing.append(
            f"note: of {tested:,} rows tested, up to about {by_chance:.0f} can show a change by "
            "chance; `benchhouse check` allows for that"
        )
    if cut := len(comparison.results) - len(shown):
        closing.append(f"note: {counted(cut, 'row')} with smaller changes did not fit")
    if closing:
        yield from ["", *(bullet + line for line in closing)]


def _table_key(mean: Geomean) -> SeriesKey:
    return SeriesKey(*(getattr(mean, name, "") for name in SeriesKey._fields))


def _side(side: SideInfo) -> str:
    commits = some([short_commit(commit) for commit in side.commits], 3)
    where = f"on {some(side.machines)}" if side.machines else ""
    runs = counted(side.runs, f"{'/'.join(side.run_modes)} run")
    return f"{side.label} ({' '.join(filter(None, [runs, commits and f'of {commits}', where]))})"


def _context(table: SeriesKey, better: str | None) -> str:
    named = {"suite": table.suite, "machine": table.machine}
    named |= {"build": table.build_mode, "timing": table.timing_method, "variant": table.variant}
    parts = [f"{name} {value}" for name, value in named.items() if value]
    return ", ".join([*parts, f"{better} is better" if better else "direction not known"])


def _row(row: Compared, footnotes: dict[str, str]) -> list[str]:
    base, head = scaled([row.base, row.head], row.unit)
    if row.basis is None:
        present, absent = ("base", "head") if base else ("head", "base")
        why = f"failed in {absent}: {row.reason}" if row.reason else f"only in {present}"
        return [row.benchmark, base, "", head, "", "", why]
    sizes = f"n={row.base_n}" if row.base_n == row.head_n else f"n={row.base_n}+{row.head_n}"
    evidence = f"({sizes})" if row.p is None else f"(p={row.p:.3f} {sizes})"
    return [
        *(row.benchmark, base, plus_or_minus(row.base_spread)),
        *(head, plus_or_minus(row.head_spread)),
        "~" if row.significant is False else percent(row.change, 2),
        f"{evidence} {_mark(footnotes, _CAVEATS.get(row.basis))}".rstrip(),
    ]
