"""Rendering a comparison on one screen: its means, its largest moves, and what failed."""

from collections.abc import Iterator, Mapping, Sequence

from benchhouse.warehouse.analysis.compare.results import (
    Basis,
    Compared,
    Comparison,
    Geomean,
    Move,
)
from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.core.units import change_text, is_rate, is_time
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.compare import parts
from benchhouse.warehouse.report.markup import clipped

_MOST_MEANS, _MOST_MOVES, _MOST_FAILURES, _MOST_NOTES = 10, 5, 3, 4
_LONGEST_REASON = 80


def summary_lines(comparison: Comparison, form: Format) -> Iterator[str]:
    page = parts.Page(form)
    titles = dict(
        zip((h.label for h in comparison.heads), parts.titles(comparison)[1:], strict=True)
    )
    sides = titles if len(titles) > 1 else dict.fromkeys(titles, "")
    yield from parts.side_lines(comparison, page)
    for block in (
        _means(comparison, sides, page),
        _largest_moves(comparison, sides, page),
        _failures(comparison, page),
        _notes(comparison, page),
    ):
        if lines := list(block):
            yield from ["", *lines]


def _means(comparison: Comparison, sides: Mapping[str, str], page: parts.Page) -> Iterator[str]:
    if not (means := comparison.summary):
        return
    metrics = parts.metric_names(means)
    order = list(metrics)

    def place(mean: Geomean) -> tuple[str, int]:
        return mean.suite or "", order.index((mean.metric, mean.unit))

    kept = list(means)
    if len(means) > _MOST_MEANS:  # Most metrics without a direction only describe the work.
        kept = [mean for mean in means if mean.better] or kept
        kept.sort(key=lambda mean: (not mean.slower, not mean.faster, place(mean)[1]))
    shown = sorted(kept[:_MOST_MEANS], key=place)
    has_suites = len({mean.suite for mean in means}) > 1
    cells = [["metric", "suite" * has_suites, "", "geomean", "95% interval", "series"]]
    cells += [
        [
            *(metrics[mean.metric, mean.unit], (mean.suite or "") * has_suites, sides[mean.side]),
            *(parts.mean_change(mean), parts.interval(mean), _counts(mean)),
        ]
        for mean in shown
    ]
    yield from page.table(cells, [False, False, False, True, True, False], sentences=[5])
    if rest := [mean for mean in means if mean not in shown]:
        worse = sum(mean.slower for mean in rest)
        why = (
            f"with {worse:,} worse series" if any(m.better for m in rest) else "without a direction"
        )
        yield from [""] * page.markdown
        yield f"and {counted(len(rest), 'more mean')}, {why} (see --metric)"


def _counts(mean: Geomean) -> str:
    is_speed = is_time(mean.unit or "") or is_rate(mean.unit or "")
    good, bad = ("faster", "slower") if is_speed else ("better", "worse")
    counts = {good: mean.faster, bad: mean.slower, "changed": mean.changed}
    counts |= {"unchanged": mean.unchanged, "unsure": mean.unsure}
    return ", ".join(f"{number:,} {word}" for word, number in counts.items() if number)


def _largest_moves(
    comparison: Comparison, sides: Mapping[str, str], page: parts.Page
) -> Iterator[str]:
    """A benchmark takes one row, however many metrics and machines show its move."""
    moved = grouped((row for row in comparison.results if row.has_moved), lambda row: row.move)
    kinds: list[Move] = [move for move in (Move.WORSE, Move.BETTER) if move in moved] or [
        Move.CHANGED
    ]
    shown: list[Compared] = []
    headings = {}
    for move in kinds:
        benchmarks = grouped(moved.get(move, ()), lambda row: (row.suite, row.benchmark)).values()
        largest = [max(own, key=lambda r: (r.metric == "wall_time", r.size)) for own in benchmarks]
        largest.sort(key=lambda row: -row.size)
        headings[len(shown) + 1] = f"{move} ({_shown_of(_MOST_MOVES, len(largest))})"
        shown += largest[:_MOST_MOVES]
    if not shown:
        return
    varying = parts.varying(row for row in comparison.results if row.basis)
    metrics = parts.metric_names(comparison.summary)
    cells = [["largest moves", "base", "head", "change", ""]]
    for row in shown:
        is_implied = row.metric == "wall_time" or len(metrics) == 1
        where = ["" if is_implied else metrics[row.metric, row.unit], sides[row.side]]
        where += [getattr(row, name) for name in varying]
        numbers = [
            *parts.numbers([row.base, row.head], row.unit),
            change_text(row.base, row.change),
        ]
        cells.append([row.benchmark, *numbers, ", ".join(filter(None, where))])
    yield from page.table(cells, [False, True, True, True, False], headings)


def _shown_of(most: int, size: int) -> str:
    return f"{f'{most} of ' * (size > most)}{counted(size, 'benchmark')}"


def _failures(comparison: Comparison, page: parts.Page) -> Iterator[str]:
    """What fails only on a head comes first, and what fails only on the base comes last."""
    labels = [side.label for side in (comparison.base, *comparison.heads)]
    titles = dict(zip(labels, parts.titles(comparison), strict=True))
    failures = list(grouped(comparison.failures, lambda failure: failure.benchmark).values())
    failures.sort(key=lambda own: (own[0].side == labels[0], own[-1].side == labels[0]))
    cells = [[f"failed ({_shown_of(_MOST_FAILURES, len(failures))})", "in", "error"]]
    for own in failures[:_MOST_FAILURES]:
        where = ", ".join(dict.fromkeys(titles[failure.side] for failure in own))
        cells.append([own[0].benchmark, where, clipped(own[-1].reason, _LONGEST_REASON)])
    return page.table(cells, [False] * 3) if failures else iter(())


def _notes(comparison: Comparison, page: parts.Page) -> Iterator[str]:
    rows = comparison.results
    notes = [note for note in comparison.notes if not note.startswith("failed in ")]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES - 1 :] = [f"{len(notes) - _MOST_NOTES + 1} more notes, without --summary"]
    matched = {(row.benchmark, row.side) for row in rows if row.basis or row.reason}
    alone = grouped(
        (row for row in rows if (row.benchmark, row.side) not in matched), lambda r: r.base is None
    )
    if alone:
        notes.insert(0, ", ".join(_only_in(own) for _, own in sorted(alone.items())))
    for basis in (Basis.SAMPLES, Basis.NONE):
        if size := sum(row.basis is basis and row.move is not None for row in rows):
            notes.insert(0, f"{counted(size, 'series', 'series')} {parts.EVIDENCE[basis]}")
    return (page.item("note: ", note) for note in notes)


def _only_in(rows: Sequence[Compared]) -> str:
    size = counted(len({row.benchmark for row in rows}), "benchmark")
    return f"{size} only in {'head' if rows[0].base is None else 'base'}"
