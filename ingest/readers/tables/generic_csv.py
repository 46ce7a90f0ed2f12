"""Any CSV table of results: long or wide, from Triton, Inductor or a spreadsheet."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

from benchhouse.ingest.readers import building
from benchhouse.ingest.readers.files import File, Reader
from benchhouse.ingest.readers.reading import Rejected
from benchhouse.ingest.readers.tables.cells import name_and_unit, spelt_unit, unix_seconds_of
from benchhouse.ingest.readers.tables.delimited import Row, plain
from benchhouse.ingest.readers.tables.layout import Layout, ValueColumn, is_inductors, lay_out
from benchhouse.ingest.schema.messages import BenchmarkEntry, TestResults
from benchhouse.warehouse.core.units import STANDARD_METRICS, Better, is_time, stored_unit

_RUN_ROLES = ("suite", "commit", "machine", "gpu", "host", "run_mode", "build_mode", "branch")
_NOTHING = re.compile(r"|-+|\u2013|\u2014|#?n/?a|nan|null|none|skip(ped)?", re.IGNORECASE)
_FINE = re.compile(r"|ok|pass(ed)?|success(ful)?|done|completed?|true", re.IGNORECASE)
_NO = re.compile(r"false|no|0(\.0*)?", re.IGNORECASE)
_YES = re.compile(r"true|yes|1(\.0*)?", re.IGNORECASE)
# With no unit at all, a throughput would be taken for MB/s.
_UNSTATED = "unstated"
_DAY = 86_400
# A metric, its unit and its direction.
_Kind = tuple[str, str, Better | None]


class _Sheet:
    def __init__(self, file: File) -> None:
        self.file, self.table = file, file.loaded_table()
        self.layout: Layout = lay_out(self.table, file.options) if self.table.rows else Layout()
        for warning in self.layout.warnings:
            file.warn(warning)
        self._fill_merged_names()
        # Where two columns or metrics could each be the headline time, neither is.
        metrics = {self.role(row, "metric") for row in self.table.rows}
        metrics |= {source.metric for source in self.layout.values}
        self._headlines = sum(building.is_headline(name_and_unit(m)[0], "s") for m in metrics)

    def _fill_merged_names(self) -> None:
        """A spreadsheet writes a merged cell's text in its first row only."""
        if (column := self.layout.roles.get("name")) is not None:
            for above, row in pairwise(self.table.rows):
                if not row.cells[column] and above.cells[column]:
                    row.cells[column] = above.cells[column]
                    self.file.warn("a row with no name was given that of the row above it")

    def role(self, row: Row, role: str) -> str:
        return row.cells[self.layout.roles[role]] if role in self.layout.roles else ""

    def runs(self) -> Iterator[TestResults]:
        dates = self._dates()
        groups: dict[tuple[object, ...], list[Row]] = defaultdict(list)
        for row in self.table.rows:
            seconds = dates.get(self.role(row, "date"), 0)
            # A commit's rows may each have their own time. Without one, time is all there is.
            when = seconds // _DAY if self.role(row, "commit") else seconds
            versions = (row.cells[column] for column in self.layout.versions)
            groups[when, *versions, *(self.role(row, role) for role in _RUN_ROLES)].append(row)
        for rows in groups.values():
            run = self._header(rows[0])
            run.start_time = min(dates.get(self.role(row, "date"), 0) for row in rows)
            benchmarks: dict[tuple[str, str], list[Row]] = defaultdict(list)
            for row in rows:
                name = building.with_parameters(self.role(row, "name"), self._parameters(row))
                if not name:
                    raise Rejected(f"line {row.line} has values, and no name or key")
                benchmarks[name, self.role(row, "timing_method")].append(row)
            for (name, method), own in benchmarks.items():
                self._add_benchmark(run, name, method, own)
            yield run

    def _dates(self) -> dict[str, int]:
        texts = {text: row for row in self.table.rows if (text := self.role(row, "date"))}
        dates = unix_seconds_of(texts)
        for text in (text for text in texts if text not in dates):
            cause = f"{text!r} is not a clear date; write it as 2026-01-31"
            raise Rejected(f"line {texts[text].line}: {cause}")
        return dates

    def _header(self, row: Row) -> TestResults:
        run = TestResults(
            name=self.role(row, "suite"),
            machine=self.role(row, "machine"),
            run_mode=self.role(row, "run_mode").casefold(),
        )
        run.commit_id.hash, run.commit_id.branch = (
            self.role(row, "commit"),
            self.role(row, "branch"),
        )
        run.build_configuration.mode = self.role(row, "build_mode")
        run.machine_configuration.hostname = self.role(row, "host")
        building.add_gpu(run, self.role(row, "gpu"))
        for column in (column for column in self.layout.versions if row.cells[column]):
            library = self.table.names[column].removesuffix("_version")
            run.machine_configuration.software[library] = row.cells[column]
        return run

    def _text(self, row: Row, column: int) -> str:
        found = self.table.quantity(row, column)
        return building.label(found.value) if found and not found.unit else row.cells[column]

    def _parameters(self, row: Row) -> dict[str, str]:
        keys = (column for column in self.layout.keys if row.cells[column])
        return {self.table.names[column]: self._text(row, column) for column in keys}

    def _add_benchmark(self, run: TestResults, name: str, method: str, rows: Sequence[Row]) -> None:
        """Rows that repeat a benchmark are its samples. A failure among them is kept beside."""
        entry, failure = (
            BenchmarkEntry(name=name, parameters=self._parameters(rows[0]), timing_method=method)
            for _ in range(2)
        )
        measured: dict[_Kind, list[tuple[float, Row]]] = defaultdict(list)
        for row in rows:
            for kind, value in self._values(row, failure):
                measured[kind].append((value, row))
        for (metric, unit, better), found in measured.items():
            self._refuse_hidden_keys([row for _, row in found])
            building.add_values(entry, metric, [value for value, _ in found], unit, better)
        for column in self.layout.extras:
            number = self.table.number(rows[0], column)
            cell = rows[0].cells[column] if number is None else number
            if self.table.names[column]:
                building.add_extra(entry, self.table.names[column], cell)
        if "iters" in self.layout.roles:
            entry.iters = int(self.table.number(rows[0], self.layout.roles["iters"]) or 0)
        if measured:
            run.entries.entry.append(entry)
        if failure.status == BenchmarkEntry.ERROR or not measured:
            run.entries.entry.append(failure)

    def _refuse_hidden_keys(self, rows: Sequence[Row]) -> None:
        if other := next((row for row in rows if row.section != rows[0].section), None):
            raise Rejected(
                f"lines {rows[0].line} and {other.line} are told apart only by the title above "
                "them; put that in a column"
            )
        for column in self.layout.doubtful:
            if other := next((r for r in rows if r.cells[column] != rows[0].cells[column]), None):
                header = self.table.headers[column]
                raise Rejected(
                    f"lines {rows[0].line} and {other.line} are told apart only by {header!r}; "
                    "if that is a key, give --key for each key column"
                )

    def _values(self, row: Row, failure: BenchmarkEntry) -> list[tuple[_Kind, float]]:
        if (why := self._why_stopped(row)) is not None:
            building.stop(
                failure, self.role(row, "message") or why, error=not _NOTHING.fullmatch(why)
            )
            return []
        headline_lost = False
        values = []
        for source in self.layout.values:
            cell, found = row.cells[source.column], self.table.quantity(row, source.column)
            if found is None:
                said = f"{self.role(row, 'metric') or source.metric}: {cell or 'no value'}"
                building.stop(failure, said, error=not _NOTHING.fullmatch(cell))
                headline_lost |= (
                    self._metric(row, source, self._unit(row, source, "")) == "wall_time"
                )
                continue
            kind, factor = self._kind(row, source, found.unit)
            value = found.value * factor.numerator / factor.denominator
            values.append((kind, -1 if found.value == -1 else value))
        if len(values) > 1 and not any(value for _, value in values):
            building.stop(failure, "a row of zeros", error=True)
            return []
        real = [pair for pair in values if not building.is_placeholder(pair[1], pair[0][1])]
        lost = [pair for pair in values if pair not in real]
        for (metric, _, _), value in lost:
            building.stop(failure, f"{metric}: {value:g} is a placeholder", error=False)
        return [] if headline_lost or any(kind[0] == "wall_time" for kind, _ in lost) else real

    def _why_stopped(self, row: Row) -> str | None:
        status, message = self.role(row, "status"), self.role(row, "message")
        if not status:
            is_error = bool(message) and "error" in self._header_of("message")
            return (
                message
                if is_error and not (_NO.fullmatch(message) or _NOTHING.fullmatch(message))
                else None
            )
        header = self._header_of("status")
        if header in ("success", "passed", "ok"):
            fine = _YES.fullmatch(status) or _FINE.fullmatch(status)
        elif header in ("failed", "exit_code", "returncode"):
            fine = _NO.fullmatch(status)
        else:
            fine = _FINE.fullmatch(status) or re.fullmatch("0", status)
        return None if fine else status if header == "status" else f"{header}: {status}"

    def _header_of(self, role: str) -> str:
        return self.table.names[self.layout.roles[role]]

    def _unit(self, row: Row, source: ValueColumn, in_the_cell: str) -> str:
        beside, in_the_name = self.role(row, "unit"), name_and_unit(self.role(row, "metric"))[1]
        return in_the_cell or spelt_unit(beside) or beside or in_the_name or source.unit

    def _metric(self, row: Row, source: ValueColumn, unit: str) -> str:
        is_long = "metric" in self.layout.roles
        metric = name_and_unit(self.role(row, "metric"))[0] or source.metric
        is_sole = len(self.layout.values) == 1 and not is_long and plain(metric) != "cpu_time"
        if (is_sole and is_time(unit)) or (
            building.is_headline(metric, unit) and self._headlines <= 1
        ):
            return "wall_time"
        # A header's letter case must not start a new series.
        return (
            metric if is_long and plain(metric) not in STANDARD_METRICS else plain(metric) or metric
        )

    def _kind(self, row: Row, source: ValueColumn, own_unit: str) -> tuple[_Kind, Fraction]:
        """And the factor to its unit, which is the stored one, since rows may differ in theirs."""
        unit = self._unit(row, source, own_unit)
        metric = self._metric(row, source, unit)
        if not unit and metric in ("wall_time", "cpu_time"):
            unit = "s"
            self.file.warn(f"{metric} has no unit here, so it was taken to be in s; see --unit")
        elif not unit and not is_inductors(self.table):
            self.file.warn(f"{metric!r} has no unit; --unit gives it one")
            unit = _UNSTATED if metric in STANDARD_METRICS else ""
        stated = re.search("lower|higher", self.role(row, "better").casefold())
        better = Better(stated[0]) if stated else source.better
        stored, factor = stored_unit(metric, unit)
        return (
            metric,
            stored or "",
            better or (None if is_time(unit) else self.layout.better),
        ), factor


def _read(file: File) -> Iterator[TestResults]:
    sheet = _Sheet(file)
    file.reading.needs_suite = "name" not in sheet.layout.roles
    runs = list(sheet.runs())
    timed = any(entry.wall_time for run in runs for entry in run.entries.entry)
    file.reading.is_plain_guess = file.reading.needs_suite or not (
        timed or "metric" in sheet.layout.roles
    )
    return iter(runs)


READER = Reader("csv", lambda file: file.table is not None, _read)
