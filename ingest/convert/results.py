"""The `results` table: one row for each measured value."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from benchhouse.ingest.convert.columns import Indices, Nested, validity
from benchhouse.ingest.convert.entries import Entries, labels, optional_lists, text_codes
from benchhouse.ingest.schema.messages import MetricEntry
from benchhouse.warehouse.core.units import STANDARD_METRICS, Better, stored_unit
from benchhouse.warehouse.store.tables import build_table

Floats = NDArray[np.float64]
_DIRECTIONS = (None, Better.LOWER, Better.HIGHER)
# The rows come in sections: one for each standard field of the entries, and one for `metrics`.
# Each has the columns `entry`, `kind` and `value`, and may have these.
_OPTIONAL = pa.schema(
    {"samples": pa.list_(pa.float64()), "min_value": pa.float64(), "max_value": pa.float64()}
)


@dataclass(frozen=True)
class _Kind:
    """What all rows with the same stated metric, unit and direction have in common."""

    metric: str
    unit: str | None
    better: Better | None
    factor: Fraction

    @classmethod
    def stated_as(cls, metric: str, unit: str = "", better: Better | None = None) -> "_Kind":
        stored, factor = stored_unit(metric, unit)
        standard = STANDARD_METRICS.get(metric)
        return cls(metric, stored, better or (standard.better if standard else None), factor)


def results_table(entries: Entries) -> tuple[pa.Table, Indices]:
    """Build the table, and return it with the index of each row's run."""
    kinds = [_Kind.stated_as(metric) for metric in STANDARD_METRICS]
    sections = [_standard(entries, kind.metric, code) for code, kind in enumerate(kinds)]
    sections.append(_listed(entries, kinds))
    rows = pa.concat_tables([_OPTIONAL.empty_table(), *sections], promote_options="default")
    entry, kind, value = (rows[name].to_numpy() for name in ("entry", "kind", "value"))
    finite = np.isfinite(value)
    all_finite = finite.all()
    method = entries.timing_method
    unstated = method.null_count == len(method)
    table = build_table(
        "results",
        {
            **entries.keys_at(entry),
            "metric": labels(kind, [item.metric for item in kinds]),
            # NaN and infinity have their own column, so that they cannot spoil an aggregate.
            "value": pa.array(value, mask=None if all_finite else ~finite),
            "non_finite": pa.nulls(len(value), pa.float64())
            if all_finite
            else pa.array(value, mask=finite),
            "unit": labels(kind, [item.unit for item in kinds]),
            "better": labels(kind, [item.better for item in kinds]),
            "timing_method": pa.nulls(len(entry), pa.string()) if unstated else method.take(entry),
            **{name: rows[name] for name in _OPTIONAL.names},
        },
    )
    return table, entries.run[entry]


def _standard(entries: Entries, metric: str, code: int) -> pa.Table:
    values = entries.columns[metric].to_numpy()
    # 0 is TensorFlow's "unset", and a negative number its placeholder.
    rows = _positions(entries.is_ok & ((values > 0) | ~np.isfinite(values)))
    section = {"entry": rows, "kind": np.full(len(rows), code, np.int32), "value": values[rows]}
    samples = entries.columns["samples"]
    if metric == "wall_time" and not samples.is_empty:
        section["samples"] = _samples(samples, samples.items.to_numpy()).take(rows)
    return pa.table(section)


def _listed(entries: Entries, kinds: list[_Kind]) -> pa.Table:
    """Build the rows for the entries' `metrics`, and append their kinds to `kinds`."""
    listed = entries.columns["metrics"]
    metrics = listed.items
    kind = _classify(metrics, kinds)
    values = _scaled(metrics["value"].to_numpy(), kind, kinds)
    # A listed 0 is a real value, except for a standard metric, where the usual rule holds.
    is_standard = np.array([item.metric in STANDARD_METRICS for item in kinds])
    unset = is_standard[kind] & (values <= 0) & np.isfinite(values)
    rows = _positions(entries.is_ok[listed.parents] & ~unset)
    section = {"entry": listed.parents[rows], "kind": kind[rows], "value": values[rows]}
    for bound in ("min_value", "max_value"):
        if not metrics[bound].is_empty:
            stated = metrics[bound].only("value")
            numbers = _scaled(stated.to_numpy(zero_copy_only=False), kind, kinds)
            absent = ~validity(stated) | np.isnan(numbers)
            section[bound] = pa.array(numbers, mask=absent).take(rows)
    if not (samples := metrics["samples"]).is_empty:
        numbers = _scaled(samples.items.to_numpy(), kind[samples.parents], kinds)
        section["samples"] = _samples(samples, numbers).take(rows)
    return pa.table(section)


def _classify(metrics: Any, kinds: list[_Kind]) -> Indices:
    name_codes, names = text_codes(metrics["name"])
    unit_codes, units = text_codes(metrics["unit"])
    stated = metrics["better"].to_numpy()
    direction = (stated == MetricEntry.LOWER) + 2 * (stated == MetricEntry.HIGHER)
    # Pack name, unit and direction into one integer, to find their distinct combinations.
    name_and_unit = name_codes.astype(np.int64) * len(units) + unit_codes
    combined = name_and_unit * len(_DIRECTIONS) + direction
    encoded = pa.array(combined).dictionary_encode()
    first = len(kinds)
    for code in encoded.dictionary.to_pylist():
        rest, better = divmod(code, len(_DIRECTIONS))
        name, unit = divmod(rest, len(units))
        kinds.append(_Kind.stated_as(names[name], units[unit], _DIRECTIONS[better]))
    codes: Indices = encoded.indices.to_numpy() + first
    return codes


def _scaled(values: Floats, kind: Indices, kinds: list[_Kind]) -> Floats:
    if all(item.factor == 1 for item in kinds):
        return values
    # Dividing by 1000 rounds once; multiplying by 0.001 would round twice.
    up = np.array([float(item.factor.numerator) for item in kinds])
    down = np.array([float(item.factor.denominator) for item in kinds])
    with np.errstate(all="ignore"):
        scaled: Floats = values * up[kind] / down[kind]
    return scaled


def _samples(lists: Nested, values: Floats) -> pa.Array:
    return optional_lists(lists, pa.array(values, mask=~np.isfinite(values)))


def _positions(mask: NDArray[np.bool_]) -> Indices:
    return np.flatnonzero(mask).astype(np.int32)
