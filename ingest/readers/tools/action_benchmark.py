"""Reading github-action-benchmark's data.js history, and the custom JSON that it accepts."""

import math
import re
from collections.abc import Iterator
from typing import Any

from benchhouse.ingest.readers import building
from benchhouse.ingest.readers.files import File, Reader, first_object
from benchhouse.ingest.schema.messages import TestResults
from benchhouse.warehouse.core.units import Better, is_rate, is_time

_STATED_DIRECTIONS = {
    **dict.fromkeys(("pytest", "benchmarkjs", "customBiggerIsBetter"), Better.HIGHER),
    "customSmallerIsBetter": Better.LOWER,
}
# The action assumes that lower is better for these tools, although some also report rates.
_MOSTLY_LOWER = re.compile("cargo|go|benchmarkluau|googlecpp|catch2|julia|jmh|benchmarkdotnet")
_PER_CALL = re.compile(r"\s*/\s*(iter|op|call)$")


def _is_history(file: File) -> bool:
    suites = file.top.get("entries")
    runs = next(iter(suites.values()), None) if isinstance(suites, dict) else None
    return "benches" in first_object(runs) or {"lastUpdate", "repoUrl"} <= file.top.keys()


def _read_history(file: File) -> Iterator[TestResults]:
    """Read each record as a run on its own, so that its id is the same when the file grows."""
    for suite, records in (file.top.get("entries") or {}).items():
        for record in file.whole(records):
            commit = record["commit"]
            run = TestResults(name=suite, commit_id={"hash": commit["id"]})
            building.set_time(run.commit_id, "commit_time", commit.get("timestamp"), file)
            building.set_time(run, "start_time", record.get("date"), file)
            for bench in record["benches"]:
                _add_bench(run, bench, record.get("tool") or "")
            yield run


def _is_custom(file: File) -> bool:
    return not file.top and {"name", "unit", "value"} <= first_object(file.objects).keys()


def _read_custom(file: File) -> Iterator[TestResults]:
    run = TestResults()
    for bench in file.whole(file.objects):
        _add_bench(run, bench, "")
    yield run


def _add_bench(run: TestResults, bench: dict[str, Any], tool: str) -> None:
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
    assumed = Better.LOWER if _MOSTLY_LOWER.fullmatch(tool) and not is_rate(unit) else None
    better = _STATED_DIRECTIONS.get(tool, assumed)
    is_main_time = is_time(unit) and better is not Better.HIGHER
    building.add_value(entry, "wall_time" if is_main_time else "value", value, unit, better)


HISTORY = Reader("github-action-benchmark", _is_history, _read_history)
CUSTOM = Reader("github-action-benchmark-custom", _is_custom, _read_custom)
