"""Rendering the result of `changes` for a terminal or as Markdown."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from benchhouse.warehouse.analysis.changes import Change, Changes, Range
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.escape import for_terminal
from benchhouse.warehouse.core.units import change_text, scaled
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.report import findings
from benchhouse.warehouse.report.findings import Namer, Section, series_name
from benchhouse.warehouse.report.markup import Escape, markdown_text

_HEADER = ("benchmark", "machine", "before", "after", "change")
_RIGHT = (False, False, True, True, True)


def _totals(found: Changes) -> str:
    short = f"; {found.too_short:,} more had too few commits" if found.too_short else ""
    return (
        f"{counted(len(found.changes), 'change')} in {counted(len(found.ranges), 'range')}, "
        f"from {counted(found.series, 'series', 'series')}{short}"
    )


def _heading(span: Range, text: Escape) -> str:
    if span.commit_id == span.previous_commit_id:
        nights = f"{span.previous_time:%Y-%m-%d} and {span.time:%Y-%m-%d}"
        return f"{text(short_commit(span.commit_id))}, between its runs of {nights}"
    commits = f"{short_commit(span.previous_commit_id)}..{short_commit(span.commit_id)}"
    return f"{text(commits)} ({span.time:%Y-%m-%d})"


def _cells(change: Change, name: Namer) -> list[str]:
    levels = scaled([change.before, change.after], change.unit)
    return [name(change), change.machine or "", *levels, change_text(change.before, change.change)]


def _sections(
    found: Changes, span: Range, name: Namer = series_name, *, everything: bool = False
) -> list[Section]:
    sections = [
        Section(f, [_cells(found.changes[n], name) for n in f.members]) for f in span.findings
    ]
    if everything:
        return sections
    return findings.folded(
        sections, lambda position: findings.apart_from_metric(found.changes[position])
    )


def changes_text(found: Changes, *, everything: bool = False) -> Iterator[str]:
    sections = []
    for span in found.ranges:
        name = findings.terminal_names(found.changes[n] for f in span.findings for n in f.members)
        sections.append(_sections(found, span, name, everything=everything))
    blocks = findings.terminal_lines(list(chain(*sections)), _RIGHT, everything=everything)
    for span, own in zip(found.ranges, sections, strict=True):
        yield f"range {_heading(span, for_terminal)}"
        yield from chain(*islice(blocks, len(own)))
        yield ""
    yield from (f"note: {for_terminal(note)}" for note in found.notes)
    yield _totals(found)


def changes_markdown(found: Changes) -> str:
    sections = []
    for span in found.ranges:
        first, *rest = _sections(found, span)
        sections += [replace(first, above=f"### {_heading(span, markdown_text)}"), *rest]
    opening = ["## Benchmark changes", "", f"{_totals(found)}."]
    opening += [f"- Note: {markdown_text(note)}" for note in found.notes]
    return findings.fitted_markdown(opening, sections, _HEADER, _RIGHT, findings.COMMENT_BYTES)
