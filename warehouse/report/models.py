"""A model's layers and bounds: for a terminal, as Markdown, and as a Graphviz drawing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from benchhouse.warehouse.analysis.check.results import Impact
from benchhouse.warehouse.core.escape import for_terminal
from benchhouse.warehouse.core.units import percent, scaled
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.models.bound import Bound, MachineBound
from benchhouse.warehouse.models.layers import Layer, Role, Shapes, Survey
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.findings import markdown_text
from benchhouse.warehouse.report.rows import render_rows

_MOST_UNMATCHED = 30
_MOST_BEHIND = 3


def _shapes(shapes: Shapes) -> str:
    def spelt(shape: Sequence[int | None] | None) -> str:
        sizes = ("?" if size is None else str(size) for size in shape or ())
        return "?" if shape is None else "x".join(sizes) or "scalar"

    return ", ".join(map(spelt, shapes))


def _seconds(value: float) -> str:
    return scaled([value], "s")[0]


def _prose(lines: Iterable[str], form: Format) -> Iterator[str]:
    for line in lines:
        yield f"- {markdown_text(line)}" if form is Format.MARKDOWN else for_terminal(line)


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]], form: Format) -> Iterator[str]:
    if rows:
        yield ""
        yield from render_rows(header, rows, form)


def survey_lines(found: Survey, form: Format, *, unique: bool) -> Iterator[str]:
    several = len(found.models) > 1
    repeats = Counter(layer.op_key for layer in found.layers)
    firsts = {layer.op_key: layer for layer in reversed(found.layers)}
    listed = [layer for layer in found.layers if not unique or firsts[layer.op_key] is layer]
    header = ["name", "op", "inputs", "output", "parameters", "multiply_adds", "flops", "bytes"]
    rows = [
        [
            *[layer.model] * several,
            *(
                layer.name,
                layer.op,
                _shapes(layer.input_shapes[:3]),
                _shapes(layer.output_shapes[:1]),
            ),
            *(layer.parameters, layer.multiply_adds, layer.flops, layer.bytes),
            *(layer.op_key, repeats[layer.op_key]),
        ]
        for layer in listed
    ]
    yield from render_rows([*["model"] * several, *header, "op_key", "repeats"], rows, form)
    counts = [[c.op, c.layers, *[c.unique_within_models] * several, c.unique] for c in found.ops]
    yield from _table(["op", "layers", *["unique within models"] * several, "unique"], counts, form)
    sequences = [[" > ".join(sequence.ops), sequence.count] for sequence in found.sequences]
    yield from _table(["sequence", "count"], sequences, form)
    yield ""
    yield from _prose(_totals(found), form)


def _totals(found: Survey) -> Iterator[str]:
    for model in found.models:
        yield (
            f"{model.name}: {counted(model.layers, 'layer')} ({model.unique_layers:,} unique), "
            f"{counted(model.parameters, 'parameter')}, {model.multiply_adds:,} multiply-adds, "
            f"{model.flops:,} FLOPs, {scaled([model.bytes], 'B')[0]} moved"
        )
        if model.uncosted:
            yield f"{model.name}: not in those sums: {some(model.uncosted, _MOST_UNMATCHED)}"
        yield from (f"note: {model.name}: {note}" for note in model.notes)
    if len(found.models) > 1:
        yield f"together: {counted(len(found.layers), 'layer')} ({found.unique_layers:,} unique)"


def bound_lines(found: Bound, form: Format) -> Iterator[str]:
    for number, bound in enumerate(found.machines):
        yield from [""] * bool(number)
        yield from _prose(_headlines(found.model, bound), form)
        costliest = [
            [
                t.name,
                t.op,
                t.algorithm,
                _seconds(t.seconds),
                f"{t.seconds / bound.sequential_s:.1%}",
            ]
            for t in bound.costliest
        ]
        yield from _table(["costliest", "op", "algorithm", "time", "share"], costliest, form)
        moved = [
            [
                some(c.names, 3),
                c.op,
                *scaled([c.base_s, c.head_s], "s"),
                percent(c.change),
                percent(c.share, 2),
            ]
            for c in (bound.impact.layers if bound.impact else ())
        ]
        yield from _table(["changed", "op", "base", "head", "change", "of the bound"], moved, form)
        lacking = [[t.name, t.op, t.op_key, ", ".join(t.missing)] for t in bound.unmatched_layers]
        yield from _table(
            ["not measured", "op", "op_key", "lacks"], lacking[:_MOST_UNMATCHED], form
        )
        if len(lacking) > _MOST_UNMATCHED:
            yield from [
                "",
                f"and {len(lacking) - _MOST_UNMATCHED:,} more; --format json lists them",
            ]
    yield from [""] * bool(found.notes)
    yield from _prose((f"note: {note}" for note in found.notes), form)


def _headlines(model: str, bound: MachineBound) -> Iterator[str]:
    yield (
        f"{model} on {bound.machine or 'an unnamed machine'}: {_seconds(bound.sequential_s)} in "
        f"sequence, {_seconds(bound.critical_path_s)} along the critical path"
    )
    gap = ", so the bounds are too low" if bound.unmatched else ""
    yield f"{bound.matched:,} of {counted(bound.matched + bound.unmatched, 'layer')} measured{gap}"
    if len(bound.timing_methods) > 1:
        methods = ", ".join(method or "unnamed" for method in bound.timing_methods)
        yield f"its layers were timed in different ways: {methods}; see --timing-method"
    if bound.measured_s:
        ratios = f"{bound.sequential_ratio:.2f} and {bound.critical_path_ratio:.2f}"
        yield f"measured end to end: {_seconds(bound.measured_s)}; the bounds are {ratios} of that"
    if bound.impact:
        yield impact_line(bound.impact)


def impact_line(impact: Impact) -> str:
    before, after = scaled([impact.base_s, impact.head_s], "s")
    behind = [f"{c.op} {some(c.names, 1)} ({percent(c.change)})" for c in impact.layers]
    return (
        f"model {impact.model} on {impact.machine or 'an unnamed machine'}: "
        f"{before} -> {after} ({percent(impact.change)})"
        + (f", from {'; '.join(behind[:_MOST_BEHIND])}" if behind else "")
        + (f"; {counted(impact.unmatched, 'layer')} not measured" if impact.unmatched else "")
    )


def drawing(found: Survey) -> str:
    """In Graphviz's DOT language."""
    lines, start = ["digraph models {", "  node [shape=box, style=rounded];"], 0
    for number, model in enumerate(found.models):
        lines += [f"  subgraph cluster_{number} {{", f"    label={_quoted([model.name])};"]
        lines += _nodes(found.layers[start : start + model.layers], start)
        lines.append("  }")
        start += model.layers
    return "\n".join([*lines, "}", ""])


def _nodes(layers: Sequence[Layer], start: int) -> Iterator[str]:
    read = {position for layer in layers for position in layer.after}
    for position, layer in enumerate(layers):
        if layer.role is Role.FREE and not layer.after and position not in read:
            continue  # it only prepares a weight
        work = f"{scaled([layer.flops], '')[0]} FLOPs" if layer.flops else ""
        label = _quoted([layer.op, layer.name, _shapes(layer.output_shapes[:1]), work])
        yield f"    n{start + position} [label={label}];"
        yield from (f"    n{start + earlier} -> n{start + position};" for earlier in layer.after)


def _quoted(lines: Sequence[str]) -> str:
    texts = (for_terminal(line).replace("\\", "\\\\").replace('"', '\\"') for line in lines if line)
    return '"' + "\\n".join(text.replace("&", "&amp;") for text in texts) + '"'
