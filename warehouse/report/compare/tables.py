"""Rendering a comparison as one table for each metric, with caveats as footnotes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from benchhouse.warehouse.analysis.compare.results import (
    Basis,
    Compared,
    Comparison,
    Geomean,
    Move,
    section_of,
)
from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.core.units import change_text, plus_or_minus
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.compare import parts
from benchhouse.warehouse.report.findings import COMMENT_BYTES, largest_that_fits
from benchhouse.warehouse.report.markup import list_item

_SUPERSCRIPTS = "\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_LEGEND = (
    "~ is no change, and ? may be noise. The other changes hold after a correction for the number "
    "of rows; p is not corrected"
)
_UNTESTED_LEGEND = "~ is under min_effect, and ? is under fallback_threshold"
_PARTIAL_GEOMEAN = "over the rows that are above zero on both sides"
_UNSURE = "significant by itself, but not among so many rows"
_OLDER_VALUE = "it failed in the newest run, so this is an older or partial result"
# Below this, the tests' approximations are not known to hold.
_SMALLEST_P = 0.001
# A series on each head, by the head's label.
_Line = Mapping[str, Compared]


def comparison_lines(
    comparison: Comparison, shown: Sequence[Compared], form: Format
) -> Iterator[str]:
    """Render some of the rows. Markdown leaves out the smallest changes until it fits a comment."""
    setups = {row.key.setup for row in comparison.results if row.basis}
    by_key = grouped((row for row in shown if row.key.setup in setups), lambda row: row.key)
    lines = [{row.side: row for row in own} for own in by_key.values()]
    absent = list(_whole_setups([row for row in comparison.results if row.key.setup not in setups]))
    if hidden := len({row.key for row in comparison.results} - {row.key for row in shown}):
        absent.append(f"{counted(hidden, 'row')} without a change not shown")
    if form is not Format.MARKDOWN:
        return _Tables(comparison, parts.Page(Format.TABLE)).render(lines, absent)
    ranks = [
        max((row.has_moved or bool(row.reason), row.size) for row in n.values()) for n in lines
    ]
    ranked = sorted(range(len(lines)), key=ranks.__getitem__, reverse=True)

    def text(kept: int) -> str:
        cut = counted(len(lines) - kept, "row")
        notes = (
            [*absent, f"{cut} with smaller changes did not fit"] if kept < len(lines) else absent
        )
        tables = _Tables(comparison, parts.Page(Format.MARKDOWN))
        return "\n".join(tables.render([lines[n] for n in sorted(ranked[:kept])], notes))

    return iter(text(largest_that_fits(len(lines), COMMENT_BYTES, text)).split("\n"))


def _whole_setups(rows: Sequence[Compared]) -> Iterator[str]:
    """A setup without any match takes a line, not a row for each of its series."""
    for name, own in grouped(rows, lambda row: "head" if row.base is None else "base").items():
        setups = grouped(own, lambda row: parts.setup_words(row, parts.SETUP_WORDS))
        size = counted(len({row.key for row in own}), "series", "series")
        more = f" and {len(setups) - 3} more" if len(setups) > 3 else ""
        yield f"only in {name}: {size} of {'; '.join([s or 'no suite' for s in setups][:3])}{more}"


class _Tables:
    def __init__(self, comparison: Comparison, page: parts.Page) -> None:
        self.comparison, self.page = comparison, page
        self.heads = [head.label for head in comparison.heads]
        self.means = {(_section(mean), mean.side): mean for mean in comparison.sections}
        self.sizes = Counter((section_of(row.key), row.side) for row in comparison.results)
        self.methods = Counter(
            key._replace(timing_method=None) for key in {row.key for row in comparison.results}
        )
        bases = Counter(row.basis for row in comparison.results if row.basis)
        self.usual = max(bases, key=bases.__getitem__, default=None)
        self.footnotes: dict[str, str] = {}

    def render(self, lines: Sequence[_Line], notes: Sequence[str]) -> Iterator[str]:
        yield from parts.side_lines(self.comparison, self.page)
        rows = list(map(_any, lines))
        varying = parts.varying(rows)
        if shared := parts.shared_setup(rows):
            yield self.page.item("", shared)
        tables = grouped(lines, lambda line: (_any(line).metric, _any(line).unit))
        for metric, name in parts.metric_names(rows).items():
            yield ""
            yield from self._table(name, tables[metric], varying)
        closing = [f"{mark} {note}" for note, mark in self.footnotes.items()]
        if self.usual and lines:
            legend = _UNTESTED_LEGEND if self.usual is Basis.NONE else _LEGEND
            closing[:0] = [legend, parts.EVIDENCE[self.usual]]
        closing = [list_item(line, self.page.form) for line in closing]
        closing += [self.page.item("note: ", note) for note in (*self.comparison.notes, *notes)]
        yield from ["", *closing] if closing else []

    def _table(self, name: str, lines: Sequence[_Line], varying: Sequence[str]) -> Iterator[str]:
        directions = {_any(line).better for line in lines}
        better = directions.pop() if len(directions) == 1 else "mixed"
        direction = {None: "direction not known", "mixed": "directions differ"}.get(better)
        base, *titles = parts.titles(self.comparison)
        cells, headings = [["benchmark", base, ""]], {}
        for title in titles:
            cells[0] += [title, "", "change", ""]
        sections = grouped(lines, lambda line: section_of(_any(line).key))
        for section in sorted(sections, key=SeriesKey.order):
            if varying:
                words = parts.setup_words(_any(sections[section][0]), varying)
                headings[len(cells)] = words or f"no {parts.SETUP_WORDS[varying[0]]}"
            cells += map(self._row, sections[section])
            cells += self._geomean(section)
        for column in range(4, len(cells[0]), 4):  # History gives every side the same noise.
            if all(row[column] in ("", row[2]) for row in cells) and self.usual is Basis.HISTORY:
                for row in cells:
                    row[column] = ""
        right = [False, True, False, *[True, False, True, False] * len(titles)]
        yield self.page.line(f"{name}, {direction or f'{better} is better'}")
        yield from [""] * self.page.markdown
        yield from self.page.table(cells, right, headings, sentences=[len(right) - 1])

    def _row(self, line: _Line) -> list[str]:
        first, rows = _any(line), [line.get(label) for label in self.heads]
        name = first.benchmark
        if self.methods[first.key._replace(timing_method=None)] > 1:
            name += f" ({first.timing_method or 'no timing method'})"
        base, *values = parts.numbers(
            [first.base, *(row.head if row else None for row in rows)], first.unit
        )
        spread = next((row.base_spread for row in line.values() if row.basis), None)
        cells = [name, base, plus_or_minus(spread)]
        for row, value in zip(rows, values, strict=True):
            cells += [value, *self._outcome(row)] if row else [""] * 4
        return cells

    def _outcome(self, row: Compared) -> list[str]:
        """The head's noise, its change, and the evidence. Several heads leave no room for all."""
        is_brief = len(self.heads) > 1
        if row.basis is None:
            present, absent = ("head", "base") if row.base is None else ("base", "head")
            why = f"failed in {absent}: {row.reason}" if row.reason else f"only in {present}"
            return ["", "failed" if row.reason else "", ""] if is_brief else ["", "", why]
        marks = self._mark(parts.EVIDENCE[row.basis]) if row.basis != self.usual else ""
        marks += self._mark(_UNSURE) if row.move is Move.UNSURE and row.significant else ""
        marks += self._mark(_OLDER_VALUE) if row.reason else ""
        change = "~" if row.significant is False else change_text(row.base, row.change)
        change += "?" if row.move is Move.UNSURE else ""
        evidence = " ".join(filter(None, [marks] if is_brief else [_p(row.p), _n(row), marks]))
        return [plus_or_minus(row.head_spread), change, evidence]

    def _geomean(self, section: SeriesKey) -> Iterator[list[str]]:
        means = [self.means.get((section, label)) for label in self.heads]
        if not (found := [mean for mean in means if mean and mean.series > 1]):
            return
        # The heads may match different rows. Their values are then not on one scale.
        is_one_set = len({mean.base for mean in found}) == 1
        numbers = [found[0].base, *(mean.head if mean else None for mean in means)]
        base, *values = parts.numbers(
            numbers if is_one_set else [None] * len(numbers), section.unit
        )
        cells = ["geomean", base, ""]
        for mean, value in zip(means, values, strict=True):
            if mean not in found or not mean:
                cells += [""] * 4
                continue
            is_partial = mean.series < self.sizes[section, mean.side]
            words = [parts.interval(mean) if len(means) == 1 else ""]
            words += [self._mark(_PARTIAL_GEOMEAN) if is_partial else ""]
            cells += [value, "", parts.mean_change(mean), " ".join(filter(None, words))]
        yield cells

    def _mark(self, note: str) -> str:
        """The superscript of a footnote, which is added if it is new."""
        return self.footnotes.setdefault(note, _SUPERSCRIPTS[len(self.footnotes)])


def _any(line: _Line) -> Compared:
    return next(iter(line.values()))


def _section(mean: Geomean) -> SeriesKey:
    return section_of(SeriesKey._make(getattr(mean, name, "") for name in SeriesKey._fields))


def _p(p: float | None) -> str:
    """The tests are approximate, so one digit of p is all that is known."""
    return "" if p is None else f"p<{_SMALLEST_P}" if p < _SMALLEST_P else f"p={p:.1g}"


def _n(row: Compared) -> str:
    if row.base_n != row.head_n:
        return f"n={row.base_n}+{row.head_n}"
    return f"n={row.base_n}" if row.base_n > 1 else ""
