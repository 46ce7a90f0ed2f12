"""What the full comparison and its summary have in common."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from benchhouse.warehouse.analysis.compare.results import (
    Basis,
    Compared,
    Comparison,
    Geomean,
    SideInfo,
)
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.units import PREFIXES, STANDARD_METRICS, percent, scaled
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.markup import escaped, list_item, markdown_table
from benchhouse.warehouse.report.rows import aligned
from benchhouse.warehouse.report.shortening import shortened
from benchhouse.warehouse.stats.difference import FEWEST_FOR_A_RANK_TEST

EVIDENCE = {
    Basis.HISTORY: "noise is taken from the main branch's history",
    Basis.RUNS: "noise is taken from the runs of each side",
    Basis.SAMPLES: "tested on samples from within runs, which understate the noise between runs",
    Basis.NONE: (
        f"untested: a significance test needs history, or {FEWEST_FOR_A_RANK_TEST} runs or "
        "samples on each side"
    ),
}
# The fields of a setup, with the word that stands before a value of each.
SETUP_WORDS = {"suite": "suite", "machine": "machine", "build_mode": "build", "variant": "variant"}
_NAME_WIDTH, _LABEL_WIDTH, _LONGEST_UNIT = 30, 24, 7


@dataclass(frozen=True)
class Page:
    """Lays out unescaped text, for a terminal or as Markdown."""

    form: Format

    @property
    def markdown(self) -> bool:
        return self.form is Format.MARKDOWN

    def line(self, text: str) -> str:
        return escaped(text, self.form)

    def item(self, lead: str, text: str) -> str:
        return list_item(lead + self.line(text), self.form)

    def table(
        self,
        cells: Sequence[Sequence[str]],
        right: Sequence[bool],
        headings: Mapping[int, str] | None = None,
        sentences: Collection[int] = (),
    ) -> Iterator[str]:
        """The first row is the header. A column that is empty below it is left out."""
        used = [n for n in range(len(right)) if any(row[n] for row in cells[1:]) or cells[0][n]]
        rows, right = [[row[n] for n in used] for row in cells], [right[n] for n in used]
        if self.markdown:
            return markdown_table(rows, right, headings)
        rows = [list(map(self.line, row)) for row in rows]
        lines = {n: "\n" * (n != 1) + f"{self.line(text)}:" for n, text in (headings or {}).items()}
        wrapping = [used.index(n) for n in sentences if n in used]
        return aligned(rows, right, name_width=_NAME_WIDTH, headings=lines, sentences=wrapping)


def side_lines(comparison: Comparison, page: Page) -> Iterator[str]:
    yield page.item("base: ", _side(comparison.base))
    yield from (page.item("head: ", _side(head)) for head in comparison.heads)


def _side(side: SideInfo) -> str:
    commits = some(list(map(short_commit, side.commits)))
    commits = counted(len(side.commits), "commit") if len(side.commits) > 3 else commits
    where = f"on {some(side.machines)}" if side.machines else ""
    runs = counted(side.runs, f"{'/'.join(side.run_modes)} run")
    return f"{side.label} ({' '.join(filter(None, [runs, commits and f'of {commits}', where]))})"


def titles(comparison: Comparison) -> list[str]:
    """What the columns of the base and of each head are called."""
    if len(comparison.heads) == 1:
        return ["base", "head"]
    labels = [side.label for side in (comparison.base, *comparison.heads)]
    key = labels[0].partition("=")[0] + "="
    if all(label.startswith(key) and label != key for label in labels):
        labels = [label.removeprefix(key) for label in labels]
    return list(map(shortened(frozenset(labels), _LABEL_WIDTH).__getitem__, labels))


def shared_setup(rows: Sequence[Compared]) -> str:
    """The fields of a setup that all these rows have in common."""
    fields = [name for name in SETUP_WORDS if len({getattr(row, name) for row in rows}) == 1]
    return setup_words(rows[0], fields) if rows else ""


def varying(rows: Iterable[Compared]) -> list[str]:
    """The fields that tell these rows' setups apart, without those that earlier ones imply."""
    setups = {row.key.setup for row in rows}
    sizes = [len({setup[:length] for setup in setups}) for length in range(len(SETUP_WORDS) + 1)]
    return [name for name, (a, b) in zip(SETUP_WORDS, pairwise(sizes), strict=True) if b > a]


def setup_words(row: Compared | Geomean, fields: Iterable[str]) -> str:
    return ", ".join(f"{SETUP_WORDS[n]} {getattr(row, n)}" for n in fields if getattr(row, n))


def metric_names(rows: Iterable[Compared | Geomean]) -> dict[tuple[str, str | None], str]:
    """Each metric and unit, the standard metrics first. The unit is named if it is needed."""
    standard = list(STANDARD_METRICS)
    found = sorted(
        {(row.metric, row.unit) for row in rows},
        key=lambda own: ([*standard, own[0]].index(own[0]), own[0], own[1] or ""),
    )
    names = [metric for metric, _ in found]
    return {
        (name, unit): f"{name} ({unit})"
        if unit and (names.count(name) > 1 or _is_long(unit))
        else name
        for name, unit in found
    }


def numbers(values: Sequence[float | None], unit: str | None) -> list[str]:
    """The values with their unit, unless it is so long that the metric's name has it."""
    texts = scaled(values, unit)
    return [text.removesuffix(f" {unit}") for text in texts] if _is_long(unit) else texts


def _is_long(unit: str | None) -> bool:
    return len(unit or "") > _LONGEST_UNIT and unit not in PREFIXES


def mean_change(mean: Geomean) -> str:
    return "" if mean.change is None else percent(mean.change) if mean.significant else "~"


def interval(mean: Geomean) -> str:
    return "" if mean.low is None else f"{percent(mean.low)} to {percent(mean.high)}"
