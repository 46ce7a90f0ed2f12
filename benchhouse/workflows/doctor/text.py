"""A diagnosis as text or Markdown."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby

from benchhouse.warehouse.core.units import percent, scaled
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.markup import escaped, list_item, markdown_table
from benchhouse.warehouse.report.rows import aligned, render_record
from benchhouse.workflows.doctor.results import (
    TOLERATED_SECONDS,
    TOLERATED_SHARE,
    Diagnosis,
    Reading,
)

_MICROSECONDS = 1e6


def diagnosis_lines(found: Diagnosis, form: Format) -> Iterator[str]:
    in_markdown = form is Format.MARKDOWN
    yield from render_record(found.detected, form)
    if found.timers:
        limit = f"{TOLERATED_SHARE:.0%} or {TOLERATED_SECONDS * _MICROSECONDS:g} \u00b5s"
        yield from ("", f"Error of each timer against {found.reference} (! is beyond {limit}):", "")
        yield from _error_table(found.timers, in_markdown)
    if found.peaks:
        yield from ("", "Measured peaks, for benchhouse.toml:", "", *["```toml"] * in_markdown)
        for number, peak in enumerate(found.peaks):
            yield from [""] * bool(number)
            yield "[[peak]]"
            yield from (f"{k} = {json.dumps(v)}" for k, v in asdict(peak).items() if v)
        yield from ["```"] * in_markdown
    yield ""
    for kind, lines in (("not checked", found.unchecked), ("warning", found.warnings)):
        yield from (list_item(f"{kind}: {escaped(line, form)}", form) for line in lines)
    yield list_item(counted(len(found.warnings), "warning"), form)


def _error_table(readings: list[Reading], in_markdown: bool) -> Iterator[str]:
    lengths = sorted({reading.length_s for reading in readings})
    cells = [["timer", *(scaled([length], "s")[0] for length in lengths)]]
    for label, row in groupby(readings, lambda reading: reading.label):
        errors = {reading.length_s: _error(reading) for reading in row}
        cells.append([label, *(errors.get(length, "") for length in lengths)])
    right = [False, *[True] * len(lengths)]
    return markdown_table(cells, right) if in_markdown else aligned(cells, right)


def _error(reading: Reading) -> str:
    share = percent(reading.error_s / reading.expected_s)
    return f"{'! ' * (reading.ok is False)}{reading.error_s * _MICROSECONDS:+.2f} \u00b5s {share}"
