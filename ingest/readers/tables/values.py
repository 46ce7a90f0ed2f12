"""What a table's rows hold: values in their stored units, or the reasons why they have none."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from benchhouse.ingest.readers import building, names
from benchhouse.ingest.readers.files import File
from benchhouse.ingest.readers.reading import Rejected
from benchhouse.ingest.readers.tables import outcomes
from benchhouse.ingest.readers.tables.cells import name_and_unit
from benchhouse.ingest.readers.tables.layout import Layout, ValueColumn
from benchhouse.ingest.readers.tables.table import first_rows, plain
from benchhouse.warehouse.core import units
from benchhouse.warehouse.core.words import some

# With no unit at all, a throughput would be taken for MB/s.
_UNSTATED = "unstated"
EMPTY = "no value"
_RUN_NUMBER = re.compile(r"^(|run|rep|repeat|repetition|trial|sample|iteration|value)_?\d+$")
_ROW_ROLES = ("metric", "unit", "better", "message")


class Kind(NamedTuple):
    metric: str
    unit: str
    better: units.Better | None


class Value(NamedTuple):
    """The value in row `n` is `numbers[n] * up / down`."""

    kind: Kind
    numbers: list[float]
    up: float
    down: float


@dataclass
class Content:
    """`stops` are messages, each with whether it is an error. An extra is a spread or a word."""

    values: Sequence[Value] = ()
    stops: list[tuple[str, bool]] = field(default_factory=list)
    is_extra: bool = False


class Contents:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._cells = layout, layout.cells
        metrics = set(self._cells["metric"])
        # If two columns or metrics are named like the main time, neither becomes wall_time.
        labels = metrics | {source.column.label for source in layout.values}
        self._main_times = sum(building.is_main_time(name_and_unit(m)[0], "s") for m in labels)
        self._spreads = names.spreads(plain(name_and_unit(metric)[0]) for metric in metrics)
        pairs = zip(self._cells["metric"], layout.values[0].column.numbers, strict=True)
        self._measured = {metric for metric, number in pairs if not math.isnan(number)}
        self._in_seconds: set[str] = set()

    def of_each_row(self, file: File) -> list[Content]:
        """Rows that differ only in their positive numbers share a Content, which is made once."""
        outline: list[Sequence[object]] = [column.cells for column in self._layout.verdicts]
        outline += (own.cells for role, own in self._layout.roles.items() if role in _ROW_ROLES)
        for column, *_ in self._layout.values:
            pairs = zip(column.numbers, column.cells, strict=True)
            outline += column.units, [number > 0 or cell for number, cell in pairs]
        firsts, value_of = first_rows(*outline), cache(self._value)
        contents = {}
        for row in dict.fromkeys(firsts):
            stated = [self._cells[role][row] for role in ("metric", "unit", "better")]
            values = [value_of(own, own.column.units[row], *stated) for own in self._layout.values]
            if stated[0]:
                self._refuse_pooling(values)
            contents[row] = self._content(row, values)
        kinds = dict.fromkeys(value.kind for own in contents.values() for value in own.values)
        for metric in sorted(self._in_seconds & {kind.metric for kind in kinds}):
            file.warn(f"{metric} has no unit here, so it was taken to be in s; see --unit")
        unknown = [repr(kind.metric) for kind in kinds if kind.unit in ("", _UNSTATED)]
        if unknown and not self._layout.is_inductor:
            one = "has no unit; --unit gives it one"
            file.warn(f"{some(unknown)} {'have no unit; see --unit' if unknown[1:] else one}")
        return list(map(contents.__getitem__, firsts))

    def _refuse_pooling(self, values: Sequence[Value]) -> None:
        """Several columns of one metric become its samples, which suits only numbered runs."""
        headers: dict[Kind, dict[str, str]] = defaultdict(dict)
        for (column, *_), value in zip(self._layout.values, values, strict=True):
            headers[value.kind][_RUN_NUMBER.sub(r"\1", column.bare)] = column.header
        for own in (list(own.values()) for own in headers.values() if len(own) > 1):
            raise Rejected(
                f"a row names one metric, but has a value for it in each of {some(own)}; "
                "choose one of those columns with --value"
            )

    def _content(self, row: int, values: Sequence[Value]) -> Content:
        if self._is_extra(row, values[0].kind):
            return Content(is_extra=True)
        if why := self._why_stopped(row):
            message = self._cells["message"][row] or why
            return Content(stops=[(message, not outcomes.NO_VALUE.fullmatch(why))])
        kept, stops, placeholders, is_timed = [], [], [], True
        for (column, *_), value in zip(self._layout.values, values, strict=True):
            kind, numbers, up, down = value
            number = -1 if numbers[row] == -1 else numbers[row] * up / down
            if math.isnan(number):
                cell = column.cells[row]
                message = f"{self._cells['metric'][row] or column.label}: {cell or EMPTY}"
                stops.append((message, not outcomes.NO_VALUE.fullmatch(cell)))
            elif building.is_placeholder(number, kind.unit):
                placeholders.append((f"{kind.metric}: {number:g} is a placeholder", False))
            else:
                kept.append(value)
                continue
            is_timed &= kind.metric != "wall_time"
        written = [own.numbers[row] for own in values if not math.isnan(own.numbers[row])]
        if len(written) > 1 and not any(written):
            return Content(stops=[*stops, ("a row of zeros", True)])
        return Content(kept if is_timed else (), stops + placeholders)

    def _is_extra(self, row: int, kind: Kind) -> bool:
        """Whether a row of a long table holds a spread, or a word under a metric with no unit."""
        metric, (first, *others) = self._cells["metric"][row], self._layout.values
        if plain(name_and_unit(metric)[0]) in self._spreads:
            return True
        cell = first.column.cells[row]
        is_word = not (outcomes.NO_VALUE.fullmatch(cell) or outcomes.replaces_a_number(cell))
        is_measure = kind.unit or self._cells["unit"][row] or metric in self._measured
        return bool(metric) and is_word and not (others or is_measure)

    def _why_stopped(self, row: int) -> str:
        for column in self._layout.verdicts:
            if not outcomes.succeeded(column.name, cell := column.cells[row]):
                return cell if column.name == "status" else f"{column.name}: {cell}"
        message = self._cells["message"][row]
        is_error = message and outcomes.is_an_error(self._layout.roles["message"].name, message)
        return message if is_error and not self._cells["status"][row] else ""

    def _value(
        self, source: ValueColumn, in_the_cell: str, metric: str, beside: str, direction: str
    ) -> Value:
        metric, in_the_name = name_and_unit(metric)
        unit = in_the_cell or units.parse_unit(beside) or beside or in_the_name or source.unit
        unit = building.without_per_call(unit)
        metric = self._metric(metric or source.column.label, unit)
        if not unit and metric in ("wall_time", "cpu_time"):
            unit = "s"
            self._in_seconds.add(metric)
        elif not unit and metric in units.STANDARD_METRICS and not self._layout.is_inductor:
            unit = _UNSTATED
        stated = re.search("lower|higher", direction.casefold())
        better = units.Better(stated[0]) if stated else source.better
        if not better and not units.is_time(unit):
            better = self._layout.better or building.direction_of_rate(metric, unit)
        stored, factor = units.stored_unit(metric, unit)
        kind = Kind(metric, stored or "", better)
        return Value(kind, source.column.numbers, *factor.as_integer_ratio())

    def _metric(self, metric: str, unit: str) -> str:
        is_long = "metric" in self._layout.roles
        is_sole = len(self._layout.values) == 1 and not is_long and plain(metric) != "cpu_time"
        is_main = building.is_main_time(metric, unit) and self._main_times <= 1
        if is_main or (is_sole and units.is_time(unit)):
            return "wall_time"
        if is_long and plain(metric) not in units.STANDARD_METRICS:
            return metric
        return plain(metric) or metric  # a header's letter case must not start a new series
