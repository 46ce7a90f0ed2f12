"""Rendering findings, which are groups of related series, for `check` and `changes`."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from benchhouse.warehouse.analysis.findings import Finding
from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.core.escape import for_terminal
from benchhouse.warehouse.core.series import SeriesRow
from benchhouse.warehouse.core.units import percent
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.report.markup import (
    LONGEST_TEXT,
    Escape,
    clipped,
    markdown_table,
    markdown_text,
)
from benchhouse.warehouse.report.rows import aligned, names_in, terminal_width
from benchhouse.warehouse.report.shortening import shortened

# GitHub refuses a comment over 65,536 characters. This is in bytes, and leaves room to add to it.
COMMENT_BYTES = 65_000
ROWS_IN_A_TERMINAL = 10
# With less space than this, a long name is put on a line of its own.
_NAME_WIDTH = 56
# A metric that moved in less than this share of a finding's benchmarks is reported separately.
_SHARE_TO_FOLD = 0.9

Namer = Callable[[SeriesRow], str]


@dataclass(frozen=True)
class Section:
    """A finding with a row of cells for each member. `above` is a heading that precedes it.

    `repeats` are findings on other metrics of the same benchmarks. They share one summary line.
    """

    finding: Finding
    rows: Sequence[Sequence[str]]
    above: str = ""
    repeats: tuple[Finding, ...] = ()


def folded(sections: Sequence[Section], subject: Callable[[int], Hashable]) -> list[Section]:
    """Fold each section that repeats another for a second metric, as `cpu_time` often does.

    `subject` identifies a member, ignoring its metric. A section is folded only into one that has
    all of its subjects, so every benchmark is still listed.
    """
    findings = [section.finding for section in sections]
    subjects = [set(map(subject, finding.members)) for finding in findings]

    def is_repeat(other: int, lead: int) -> bool:
        return (
            findings[other].verdict is findings[lead].verdict
            and findings[other].metric != findings[lead].metric
            and len(subjects[other]) >= _SHARE_TO_FOLD * len(subjects[lead])
            and subjects[other] <= subjects[lead]
        )

    def precedence(n: int) -> tuple[int, bool]:
        return -len(subjects[n]), findings[n].metric != "wall_time"

    repeats: dict[int, list[int]] = {}
    for n in sorted(range(len(sections)), key=precedence):
        lead = next((lead for lead in repeats if is_repeat(n, lead)), None)
        if lead is None:
            repeats[n] = []
        else:
            repeats[lead].append(n)
    return [
        replace(sections[lead], repeats=tuple(findings[n] for n in sorted(repeats[lead])))
        for lead in sorted(repeats, key=lambda lead: min([lead, *repeats[lead]]))
    ]


def series_name(row: SeriesRow) -> str:
    detail = ", ".join(row.key.qualifiers)
    return f"{row.benchmark} ({detail})" if detail else row.benchmark


def terminal_names(rows: Iterable[SeriesRow]) -> Namer:
    """Name series so that a terminal's few columns go to the benchmark.

    A long name leaves out its build mode and timing method, unless it needs them to differ from
    another of `rows` on its machine.
    """

    def place(row: SeriesRow) -> Hashable:
        return row.suite, row.benchmark, row.machine, row.variant

    if not (width := terminal_width()):
        return series_name
    alike = {key: set(map(series_name, own)) for key, own in grouped(rows, place).items()}

    def name(row: SeriesRow) -> str:
        if len(series_name(row)) <= width // 2 or len(alike[place(row)]) > 1:
            return series_name(row)
        return f"{row.benchmark} ({row.variant})" if row.variant else row.benchmark

    return name


def apart_from_metric(row: SeriesRow) -> Hashable:
    return row.key._replace(metric="", unit=None)


def title(finding: Finding) -> str:
    return "many benchmarks" if finding.title == "*" else finding.title


def headline(finding: Finding, text: Escape) -> str:
    several = len(finding.members) > 1
    parts = [text(title(finding))]
    if finding.change is not None or finding.metric != "wall_time":
        parts.append(text(finding.metric))
    if finding.change is not None:
        parts.append(percent(finding.change))
    if machines := [text(machine) for machine in finding.machines if machine]:
        parts.append(f"on {some(machines)}")
    details = [counted(len(finding.members), "series", "series")] if several else []
    if finding.others and finding.title != "*":
        details.append(f"but not {counted(finding.others, 'other such benchmark')}")
    details += [text(f"{name}={value}") for name, value in list(finding.shared.items())[:5]]
    details += [f"suite {text(finding.suite)}"] if finding.suite else []
    return " ".join(parts) + (f" ({', '.join(details)})" if details else "")


def _repeated_metrics(section: Section, text: Escape) -> str:
    def metric_change(finding: Finding) -> str:
        size = "" if finding.change is None else f" {percent(finding.change)}"
        fewer = len(finding.members) < len(section.finding.members)
        return text(finding.metric) + size + (f" in {len(finding.members):,}" if fewer else "")

    return ", ".join(map(metric_change, section.repeats))


def terminal_lines(
    sections: Sequence[Section], right: Sequence[bool], *, everything: bool
) -> Iterator[list[str]]:
    """The lines of each section. A last column that is not a number holds messages."""
    most, last = None if everything else ROWS_IN_A_TERMINAL, len(right) - 1
    tables = [
        [list(map(for_terminal, [*row[:last], clipped(row[last])])) for row in section.rows[:most]]
        for section in sections
    ]
    among = names_in(row for cells in tables for row in cells)
    for section, cells in zip(sections, tables, strict=True):
        lines = [f"{section.finding.verdict}: {headline(section.finding, for_terminal)}"]
        if section.repeats:
            lines.append(f"  likewise: {_repeated_metrics(section, for_terminal)}")
        lines += [f"  also changed: {for_terminal(line)}" for line in section.finding.context]
        used = [n for n in range(len(right)) if any(row[n] for row in cells)]
        lines += aligned(
            [[row[n] for n in used] for row in cells],
            [right[n] for n in used],
            prefix="  - ",
            name_width=_NAME_WIDTH,
            sentences=[used.index(last)] if last in used else [],
            among=[among[n] for n in used],
        )
        if len(section.rows) > len(cells):
            lines.append(f"  and {len(section.rows) - len(cells):,} more; --all lists them")
        yield lines


def largest_that_fits(most: int, limit: int, text_for: Callable[[int], str]) -> int:
    """Find the highest number from 0 to `most` whose text is at most `limit` bytes."""
    return bisect_right(range(1, most + 1), limit, key=lambda n: len(text_for(n).encode()))


def fitted_markdown(
    opening: Sequence[str],
    sections: Sequence[Section],
    header: Sequence[str],
    right: Sequence[bool],
    limit: int,
) -> str:
    """Render sections in at most `limit` bytes. Sections and rows come most important first.

    Every finding is cut to the same number of rows. If one row each is still too much, the
    last findings are left out.
    """
    columns = names_in(row for section in sections for row in section.rows)
    too_long = (frozenset(text for text in own if len(text) > LONGEST_TEXT) for own in columns)
    short = [shortened(own, LONGEST_TEXT) for own in too_long]
    sections = [
        replace(s, rows=[[short[n].get(c, c) for n, c in enumerate(row)] for row in s.rows])
        for s in sections
    ]

    def render(kept: int, most: int) -> str:
        lines = list(opening)
        for section in sections[:kept]:
            lines += _markdown_section(section, header, right, most)
        if kept < len(sections):
            lines += ["", f"{counted(len(sections) - kept, 'more finding')} did not fit."]
        return "\n".join(lines) + "\n"

    longest = max((len(section.rows) for section in sections), default=0)
    if most := largest_that_fits(longest, limit, lambda most: render(len(sections), most)):
        return render(len(sections), most)
    text = render(largest_that_fits(len(sections), limit, lambda kept: render(kept, 1)), 1)
    while len(text.encode()) > limit:  # even the opening is too long
        text = text[: text.rfind("\n", 0, -1) + 1]
    return text


def _markdown_section(
    section: Section, header: Sequence[str], right: Sequence[bool], most: int
) -> list[str]:
    lines = ["", section.above] if section.above else []
    lines += ["", f"**{section.finding.verdict}**: {headline(section.finding, markdown_text)}", ""]
    if section.repeats:
        lines += [f"Likewise: {_repeated_metrics(section, markdown_text)}", ""]
    if context := section.finding.context:
        lines += [f"Also changed: {some([markdown_text(line) for line in context])}", ""]
    rows = section.rows[:most]
    used = [n for n in range(len(header)) if any(row[n] for row in rows)]
    cells = [[row[n] for n in used] for row in (header, *rows)]
    lines += markdown_table(cells, [right[n] for n in used])
    if len(section.rows) > most:
        lines += ["", f"{counted(len(section.rows) - most, 'more row')} did not fit."]
    return lines
