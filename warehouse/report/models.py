"""Rendering a model's layers and bounds for a terminal, as Markdown or as a drawing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from benchhouse.warehouse.core.escape import for_terminal
from benchhouse.warehouse.core.units import percent, scaled
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.models.bound import Bound, MachineBound
from benchhouse.warehouse.models.layers import Layer, Role, Shapes, Survey
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.impact import impact_line
from benchhouse.warehouse.report.markup import prose
from benchhouse.warehouse.report.rows import render_rows

_MOST_UNMATCHED = 30


def _shapes(shapes: Shapes) -> str:
    def text(shape: Sequence[int | None] | None) -> str:
        sizes = ("?" if size is None else str(size) for size in shape or ())
        return "?" if shape is None else "x".join(sizes) or "scalar"

    return ", ".join(map(text, shapes))


def _seconds(value: float) -> str:
    return scaled([value], "s")[0]


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]], form: Format) -> Iterator[str]:
    if rows:
        yield ""
        yield from render_rows(header, rows, form)


def survey_lines(found: Survey, form: Format, *, unique: bool) -> Iterator[str]:
    repeats = Counter(layer.op_key for layer in found.layers)
    firsts = {layer.op_key: layer for layer in reversed(found.layers)}
    listed = [layer for layer in found.layers if not unique or firsts[layer.op_key] is layer]
    header = ["model", "name", "op", "inputs", "output", "parameters", "multiply_adds", "flops"]
    rows: list[list[Any]] = [[*header, "bytes", "op_key", "repeats"]]
    for layer in listed:
        shapes = _shapes(layer.input_shapes[:3]), _shapes(layer.output_shapes[:1])
        costs = layer.parameters, layer.multiply_adds, layer.flops, layer.bytes
        key = layer.op_key
        rows.append([layer.model, layer.name, layer.op, *shapes, *costs, key, repeats[key]])
    counts: list[list[Any]] = [["op", "layers", "unique within models", "unique"]]
    counts += [[c.op, c.layers, c.unique_within_models, c.unique] for c in found.ops]
    if len(found.models) == 1:  # these two columns only tell models apart
        rows = [row[1:] for row in rows]
        counts = [row[:2] + row[3:] for row in counts]
    yield from render_rows(rows[0], rows[1:], form)
    yield from _table(counts[0], counts[1:], form)
    sequences = [[" > ".join(sequence.ops), sequence.count] for sequence in found.sequences]
    yield from _table(["sequence", "count"], sequences, form)
    yield ""
    yield from prose(_totals(found), form)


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
        if number:
            yield ""
        yield from prose(_headlines(found.model, bound), form)
        yield from _layer_tables(bound, form)
    if found.notes:
        yield ""
        yield from prose((f"note: {note}" for note in found.notes), form)


def _layer_tables(bound: MachineBound, form: Format) -> Iterator[str]:
    costliest = [
        [t.name, t.op, t.algorithm, _seconds(t.seconds), f"{t.seconds / bound.sequential_s:.1%}"]
        for t in bound.costliest
    ]
    yield from _table(["costliest", "op", "algorithm", "time", "share"], costliest, form)
    changed = []
    for c in bound.impact.layers if bound.impact else ():
        times = scaled([c.base_s, c.head_s], "s")
        changed.append([some(c.names, 3), c.op, *times, percent(c.change), percent(c.share, 2)])
    yield from _table(["changed", "op", "base", "head", "change", "of the bound"], changed, form)
    lacking = [[t.name, t.op, t.op_key, ", ".join(t.missing)] for t in bound.unmatched_layers]
    yield from _table(["not measured", "op", "op_key", "lacks"], lacking[:_MOST_UNMATCHED], form)
    if len(lacking) > _MOST_UNMATCHED:
        yield from ["", f"and {len(lacking) - _MOST_UNMATCHED:,} more; --format json lists them"]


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


def drawing(found: Survey) -> str:
    """Draw the models' graphs in Graphviz's DOT language."""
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
