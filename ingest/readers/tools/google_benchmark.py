"""Reading Google Benchmark's JSON and CSV. A row is a repetition or an aggregate of several."""

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from benchhouse.ingest.ops.layer_names import op_named
from benchhouse.ingest.readers import building
from benchhouse.ingest.readers.files import File, Reader, first_object
from benchhouse.ingest.readers.reading import Rejected
from benchhouse.ingest.readers.tables.cells import unix_seconds
from benchhouse.ingest.readers.tables.delimited import Table
from benchhouse.ingest.schema.messages import BenchmarkEntry, MetricEntry, TestResults
from benchhouse.warehouse.core.units import in_seconds, is_time

Row = dict[str, Any]
_TEXT_COLUMNS = ("name", "time_unit", "label", "error_occurred", "error_message")
_OWN_KEYS = frozenset(
    [
        *_TEXT_COLUMNS,
        *("iterations", "real_time", "cpu_time", "threads", "skipped", "skip_message"),
        *("run_name", "run_type", "repetitions", "repetition_index", "aggregate_name"),
        *("aggregate_unit", "family_index", "per_family_instance_index"),
    ]
)
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
# Counters hold only numbers, so some projects put a fact in the key: "gpu_name:Tesla T4".
_FACT = re.compile(
    r"(\w+_(?:name|version|file|func|capability)|(?:demangled_)?kernel|gpu|(?:git_)?commit\w*):(.*)",
    re.DOTALL | re.IGNORECASE,
)
_ARGUMENT = re.compile(r"/([^/:<>]+):([^/:]+)(?=/|$)")


@lru_cache(maxsize=1024)
def _classify_keys(keys: tuple[str, ...]) -> tuple[list[str], tuple[tuple[str, str], ...]]:
    """Split a row's custom keys into counters and (name, value) facts."""
    facts = {key: _FACT.fullmatch(key) for key in keys if key not in _OWN_KEYS}
    counters = [key for key, fact in facts.items() if not fact]
    return counters, tuple((fact[1], fact[2]) for fact in facts.values() if fact)


def _is_json(file: File) -> bool:
    first, context = first_object(file.top.get("benchmarks")), file.top.get("context")
    known_context = isinstance(context, dict) and "num_cpus" in context
    return known_context or ("name" in first and ("real_time" in first or "run_type" in first))


def _read_json(file: File) -> Iterator[TestResults]:
    for document in file.objects:
        rows = file.whole(document.get("benchmarks"))
        yield from _runs(document.get("context") or {}, rows, file)


def _is_csv(file: File) -> bool:
    names = {*file.table.names} if file.table else set()
    # The oldest versions have no unit column. Their label column tells them from a user's table.
    is_marked = "time_unit" in names or "label" in names
    return is_marked and {"name", "iterations", "real_time", "cpu_time"} <= names


def _read_csv(file: File) -> Iterator[TestResults]:
    table = file.loaded_table()
    context = {"date": next((line for line in table.preamble if unix_seconds(line)), None)}
    for line in table.preamble:
        if line.startswith("Running "):
            context["executable"] = line.removeprefix("Running ")
        elif found := re.fullmatch(r"([\w ]+): (.+)", line):
            context[found[1]] = found[2]
    context.pop("Load Average", None)
    rows = list(_csv_rows(table))
    # If truncation removed the _stddev row, the other aggregates would look like benchmarks.
    while table.cut_short and rows and rows[-1].get("name", "").endswith(("_mean", "_median")):
        rows.pop()
    return _runs(context, rows, file)


def _csv_rows(table: Table) -> Iterator[Row]:
    pairs = zip(table.names, table.headers, strict=True)
    keys = [name if name in _OWN_KEYS or name in _RATES else header for name, header in pairs]
    for row in table.rows:
        fields: Row = {}
        for column, (key, cell) in enumerate(zip(keys, row.cells, strict=True)):
            if cell and key:
                value = None if key in _TEXT_COLUMNS else table.number(row, column)
                fields[key] = cell if value is None else value
        # This column is false for a skipped row, and empty for a row that ran.
        if stopped := fields.pop("error_occurred", "").casefold():
            is_skip = stopped == "false" and "real_time" not in fields
            fields |= {"error_occurred": stopped == "true", "skipped": is_skip}
        yield fields


def _runs(context: dict[str, Any], rows: Sequence[Row], file: File) -> Iterator[TestResults]:
    """Yield a run for each GPU that the rows name. Error rows name none, and join the first."""
    layouts = [_classify_keys(tuple(row))[1] for row in rows]
    gpus = {facts: dict(facts).get("gpu_name") for facts in dict.fromkeys(layouts)}
    first = next(filter(None, gpus.values()), None)
    for gpu in dict.fromkeys(gpu or first for gpu in gpus.values()):
        own = {facts for facts, named in gpus.items() if (named or first) == gpu}
        run = TestResults(name=building.program_name(context.get("executable")))
        building.set_time(run, "start_time", context.get("date"), file)
        stated = {key: value for facts in gpus if facts in own for key, value in facts}
        building.describe_run(run, stated)
        if run.machine_configuration.device_info:
            context = {k: v for k, v in context.items() if "gpu" not in k.casefold()}
        others = building.describe_run(run, context)
        run.tags.update({k: v for k, v in others.items() if k not in ("date", "executable")})
        chosen = [row for row, facts in zip(rows, layouts, strict=True) if facts in own]
        for name, repetitions in _repetitions(chosen).items():
            _add_benchmark(run, name, repetitions)
        if not run.entries.entry:
            raise Rejected("it has only statistics, and neither a mean nor a median among them")
        yield run


def _repetitions(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Group rows by benchmark. One with only aggregates gets its median, or else its mean."""
    unmarked = _unmarked_statistics([row for row in rows if "run_type" not in row])
    found: dict[str, list[Row]] = defaultdict(list)
    averages: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        name = row["name"]
        if row.get("run_type") == "aggregate":
            statistic = row.get("aggregate_name") or name.rpartition("_")[2]
            name = row.get("run_name") or name.removesuffix(f"_{statistic}")
        elif name in unmarked:
            name, _, statistic = name.rpartition("_")
        else:
            found[name].append(row)
            continue
        if statistic in ("median", "mean"):
            found.setdefault(name, [])
            averages[name][statistic] = row
    for name, own in averages.items():
        found[name] = found[name] or [own.get("median") or own["mean"]]
    return found


def _unmarked_statistics(rows: Sequence[Row]) -> set[str]:
    """Find aggregates that only a suffix marks. A real benchmark may also be called x_mean."""
    repeats = Counter(row["name"] for row in rows)
    iterations = {row["name"]: row.get("iterations") for row in rows}
    names = set()
    for name, count in iterations.items():
        base, _, suffix = name.rpartition("_")
        is_set = all(iterations.get(f"{base}_{s}", -1) == count for s in ("mean", "stddev"))
        follows_repeats = repeats[base] > 1 and suffix in ("mean", "median", "stddev", "cv")
        is_fit = suffix in ("BigO", "RMS") and not count
        if repeats[name] == 1 and (is_set or follows_repeats or is_fit):
            names.add(name)
    return names


def _add_benchmark(run: TestResults, name: str, rows: Sequence[Row]) -> None:
    good = [row for row in rows if not _is_stopped(row)]
    if len(good) < len(rows):
        entry = _new_entry(run, name)
        for row in filter(_is_stopped, rows):
            message = row.get("error_message") or row.get("skip_message")
            flagged = row.get("error_occurred") or row.get("skipped")
            message = message if flagged else "a time of 0"
            building.stop(entry, message, error=not row.get("skipped"))
    if good:
        _add_measurements(_new_entry(run, name), good)


def _is_stopped(row: Row) -> bool:
    return bool(row.get("error_occurred") or row.get("skipped") or row.get("real_time") == 0)


def _new_entry(run: TestResults, name: str) -> BenchmarkEntry:
    entry = run.entries.entry.add()
    entry.name = name
    if ":" in name:
        entry.parameters.update(_ARGUMENT.findall(name))
    if name.startswith("LAYER_") and (op := op_named(name)) is not None:
        entry.op_info.CopyFrom(op)
    return entry


def _seconds(row: Row, key: str) -> float:
    unit = row.get("time_unit", "ns")  # the only unit before that field was added
    if not (is_time(unit) or is_time(unit := unit.strip().casefold())):
        raise Rejected(f"{row['name']} has the unknown time unit {unit!r}")
    try:
        return in_seconds(building.number(row.get(key)), unit)
    except ValueError:
        raise Rejected(f"{row['name']} has no number for {key}") from None


def _add_measurements(entry: BenchmarkEntry, rows: Sequence[Row]) -> None:
    first = rows[0]
    building.add_values(entry, "wall_time", [_seconds(row, "real_time") for row in rows], "s")
    if "cpu_time" in first:
        entry.cpu_time = statistics.median([_seconds(row, "cpu_time") for row in rows])
    entry.iters = sum(int(row.get("iterations", 0)) for row in rows)
    if first.get("cupti_enabled"):  # a profiler's replays are many times as slow
        entry.timing_method = "cupti-profiled"
    advised = first.get("advised_convolution_algorithm", -1)
    if entry.HasField("op_info") and advised >= 0:
        entry.op_info.heuristic = advised == first.get("convolution_algorithm")
    counters, facts = _classify_keys(tuple(first))
    building.add_extra(entry, "label", first.get("label"))
    for key, text in facts:
        entry.extras[key].string_value = text
    add = entry.metrics.add
    for key in counters:
        value = first[key]
        if type(value) not in (float, int) or not math.isfinite(value):
            building.add_extra(entry, key, value)
            continue
        if len(rows) > 1:
            value = statistics.median([row[key] for row in rows if key in row])
        if key in _RATES:
            add(name=key, value=value, unit=_RATES[key], better=MetricEntry.HIGHER)
        else:
            add(name=key, value=value)


JSON = Reader("google-benchmark", _is_json, _read_json)
CSV = Reader("google-benchmark-csv", _is_csv, _read_csv)
