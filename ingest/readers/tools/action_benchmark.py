"""github-action-benchmark: the history in its data.js, and the custom JSON that it takes in."""

import math
import re
from collections.abc import Iterator
from typing import Any

from benchhouse.ingest.readers import building
from benchhouse.ingest.readers.files import File, Reader
from benchhouse.ingest.schema.messages import TestResults
from benchhouse.warehouse.core.units import Better, is_rate, is_time

_STATED = {
    **dict.fromkeys(("pytest", "benchmarkjs", "customBiggerIsBetter"), Better.HIGHER),
    "customSmallerIsBetter": Better.LOWER,
}
# The action takes all of these tools' numbers for costs, though some give rates too.
_MOSTLY_LOWER = (
    "cargo",
    "go",
    "benchmarkluau",
    "googlecpp",
    "catch2",
    "julia",
    "jmh",
    "benchmarkdotnet",
)
_PER_CALL = re.compile(r"\s*/\s*(iter|op|call)$")


def _is_history(file: File) -> bool:
    suites = file.top.get("entries")
    runs = next(iter(suites.values()), None) if isinstance(suites, dict) else None
    has_runs = (
        isinstance(runs, list) and runs and isinstance(runs[0], dict) and "benches" in runs[0]
    )
    return bool(has_runs) or {"lastUpdate", "repoUrl"} <= file.top.keys()


def _read_history(file: File) -> Iterator[TestResults]:
    """A run holds nothing from outside its own record, so a longer file repeats the same runs."""
    for suite, records in (file.top.get("entries") or {}).items():
        for record in file.whole(records):
            commit = record["commit"]
            run = TestResults(name=suite, commit_id={"hash": commit["id"]})
            building.set_time(run.commit_id, "commit_time", commit.get("timestamp"), file)
            building.set_time(run, "start_time", record.get("date"), file)
            for bench in record["benches"]:
                _add_bench(run, bench, record.get("tool"))
            yield run


def _is_custom(file: File) -> bool:
    first = next(iter(file.objects), None)
    return not file.top and isinstance(first, dict) and {"name", "unit", "value"} <= first.keys()


def _read_custom(file: File) -> Iterator[TestResults]:
    run = TestResults()
    for bench in file.whole(file.objects):
        _add_bench(run, bench, None)
    yield run


def _add_bench(run: TestResults, bench: dict[str, Any], tool: str | None) -> None:
    entry = run.entries.entry.add(name=bench["name"])
    for key in ("range", "extra"):
        building.add_extra(entry, key, bench.get(key))
    unit = (bench.get("unit") or "").strip()
    if is_time(bare := _PER_CALL.sub("", unit)):
        unit = bare
    value = math.nan if bench["value"] is None else building.number(bench["value"])
    if math.isnan(value) or building.is_placeholder(value, unit):
        building.stop(entry, f"{bench['value']} is a placeholder, not a result", error=False)
        return
    assumed = Better.LOWER if tool in _MOSTLY_LOWER and not is_rate(unit) else None
    better = _STATED.get(tool or "", assumed)
    is_headline = is_time(unit) and better is not Better.HIGHER
    building.add_value(entry, "wall_time" if is_headline else "value", value, unit, better)


HISTORY = Reader("github-action-benchmark", _is_history, _read_history)
CUSTOM = Reader("github-action-benchmark-custom", _is_custom, _read_custom)
