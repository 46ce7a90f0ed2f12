"""Filling a BenchmarkEntry from the arguments that TensorFlow's helper takes."""

import numbers
import traceback
from collections.abc import Mapping, Sequence
from typing import Any
from unittest import SkipTest

from benchhouse.ingest.schema.messages import BenchmarkEntry, MetricEntry
from benchhouse.warehouse.core.units import Better

_LONGEST_MESSAGE = 2000


def add_details(
    entry: BenchmarkEntry,
    extras: Mapping[str, Any] | None,
    metrics: Sequence[Mapping[str, Any]] | None,
) -> None:
    if not isinstance(extras, Mapping | None):
        raise TypeError("extras must be a dict")
    for key, value in (extras or {}).items():
        if isinstance(value, numbers.Number):
            entry.extras[key].double_value = float(value)  # type: ignore[arg-type]
        else:
            entry.extras[key].string_value = str(value)
    if not isinstance(metrics, list | None):
        raise TypeError("metrics must be a list")
    entry.metrics.extend(map(_metric, metrics or ()))


def _metric(given: Mapping[str, Any]) -> MetricEntry:
    for key in ("name", "value"):
        if key not in given:
            raise TypeError(f"a metric must have a {key!r}")
    metric = MetricEntry(name=given["name"], unit=given.get("unit"))
    metric.value = given["value"]
    for bound in ("min_value", "max_value"):
        if bound in given:
            getattr(metric, bound).value = given[bound]
    if better := given.get("better"):
        metric.better = getattr(MetricEntry, Better(better).name)
    return metric


def stopped_entry(name: str, error: BaseException) -> BenchmarkEntry:
    """The entry of a benchmark that raised: a skip for unittest's SkipTest, else an error."""
    skipped = isinstance(error, SkipTest)
    message = str(error) if skipped else "".join(traceback.format_exception_only(error)).strip()
    return BenchmarkEntry(
        name=name,
        status=BenchmarkEntry.SKIPPED if skipped else BenchmarkEntry.ERROR,
        status_message=message[:_LONGEST_MESSAGE].encode(errors="replace").decode(),
    )
