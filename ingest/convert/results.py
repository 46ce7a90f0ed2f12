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


@dataclass(frozen=True)
class _Section:
    """The rows that come from one standard field of the entries, or from their `metrics`."""

    entry: Indices
    kind: Indices
    value: Floats
    samples: pa.Array | None = None
    min_value: pa.Array | None = None
    max_value: pa.Array | None = None


def results_table(entries: Entries) -> tuple[pa.Table, Indices]:
    """Build the table, and return it with the index of each row's run."""
    kinds = [_Kind.stated_as(metric) for metric in STANDARD_METRICS]
    sections = [_standard(entries, kind.metric, code) for code, kind in enumerate(kinds)]
    sections.append(_listed(entries, kinds))
    entry, kind, value = (
        np.concatenate([getattr(section, name) for section in sections])
        for name in ("entry", "kind", "value")
    )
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
            "samples": _joined(sections, "samples", pa.list_(pa.float64())),
            "timing_method": pa.nulls(len(entry), pa.string()) if unstated else method.take(entry),
            "min_value": _joined(sections, "min_value", pa.float64()),
            "max_value": _joined(sections, "max_value", pa.float64()),
        },
    )
    return table, entries.run[entry]


def _standard(entries: Entries, metric: str, code: int) -> _Section:
    values = entries.columns[metric].to_numpy()
    # 0 is TensorFlow's "unset", and a negative number its placeholder.
    rows = _positions(entries.is_ok & ((values > 0) | ~np.isfinite(values)))
    samples = entries.columns["samples"]
    sampled = metric == "wall_time" and not samples.is_empty
    return _Section(
        rows,
        np.full(len(rows), code, np.int32),
        values[rows],
        _samples(samples, samples.items.to_numpy()).take(rows) if sampled else None,
    )


def _listed(entries: Entries, kinds: list[_Kind]) -> _Section:
    """Build the rows for the entries' `metrics`, and append their kinds to `kinds`."""
    listed = entries.columns["metrics"]
    metrics = listed.items
    kind = _classify(metrics, kinds)
    values = _scaled(metrics["value"].to_numpy(), kind, kinds)
    # A listed 0 is a real value, except for a standard metric, where the usual rule holds.
    is_standard = np.array([item.metric in STANDARD_METRICS for item in kinds])
    unset = is_standard[kind] & (values <= 0) & np.isfinite(values)
    rows = _positions(entries.is_ok[listed.parents] & ~unset)

    def bound(name: str) -> pa.Array | None:
        if metrics[name].is_empty:
            return None
        stated = metrics[name].only("value")
        numbers = _scaled(stated.to_numpy(zero_copy_only=False), kind, kinds)
        return pa.array(numbers, mask=~validity(stated) | np.isnan(numbers)).take(rows)

    samples, sample_lists = metrics["samples"], None
    if not samples.is_empty:
        numbers = _scaled(samples.items.to_numpy(), kind[samples.parents], kinds)
        sample_lists = _samples(samples, numbers).take(rows)
    return _Section(
        listed.parents[rows],
        kind[rows],
        values[rows],
        sample_lists,
        bound("min_value"),
        bound("max_value"),
    )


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


def _joined(sections: list[_Section], name: str, kind: pa.DataType) -> pa.Array:
    parts = [getattr(section, name) for section in sections]
    if all(part is None for part in parts):
        return pa.nulls(sum(len(section.entry) for section in sections), kind)
    return pa.chunked_array(
        pa.nulls(len(section.entry), kind) if part is None else part
        for section, part in zip(sections, parts, strict=True)
    )


def _positions(mask: NDArray[np.bool_]) -> Indices:
    return np.flatnonzero(mask).astype(np.int32)
