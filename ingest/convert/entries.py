"""The `entries` table, and the facts about each entry that the other tables share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchhouse.ingest.convert.columns import Columns, Indices, Nested
from benchhouse.ingest.schema.messages import BenchmarkEntry
from benchhouse.warehouse.core.terms import Status
from benchhouse.warehouse.store.tables import EXTRA, GPU_STATE, build_table

_STATUSES = (Status.OK, Status.ERROR, Status.SKIPPED)
_OK, _ERROR, _SKIPPED = range(len(_STATUSES))
_PLACEHOLDER = "a negative wall_time stands for no measurement"


@dataclass(frozen=True)
class Entries:
    """The entries of several runs, concatenated. `run` is the index of each entry's run."""

    columns: Columns
    run: Indices
    # The columns `run_id`, `entry` and `benchmark`, with which each table about entries starts.
    keys: dict[str, pa.Array]
    timing_method: pa.Array
    status: Indices
    is_ok: NDArray[np.bool_]
    is_placeholder: NDArray[np.bool_]

    def keys_at(self, rows: Indices) -> dict[str, pa.Array]:
        positions = pa.array(rows)
        return {
            name: pc.take(column, positions, boundscheck=False)
            for name, column in self.keys.items()
        }


def gather_entries(bulk: Columns, run_ids: Sequence[str]) -> Entries:
    listed = bulk["entries"].items["entry"]
    by_run = Nested(listed.offsets[bulk["entries"].offsets], listed.items)
    columns = by_run.items
    keys = {
        "run_id": labels(by_run.parents, run_ids),
        "entry": pa.array(
            np.arange(columns.count, dtype=np.int32) - by_run.offsets[by_run.parents]
        ),
        "benchmark": columns["name"].dictionary_encode(),
    }
    stated = columns["status"].to_numpy()
    # An unknown status from a newer schema counts as an error, so that it gives no wrong value.
    status = np.full(columns.count, _ERROR, np.int32)
    status[stated == BenchmarkEntry.OK] = _OK
    status[stated == BenchmarkEntry.SKIPPED] = _SKIPPED
    # TensorFlow reports a wall_time of -1 when it ran no iterations.
    wall, cpu, rate = (columns[name].to_numpy() for name in ("wall_time", "cpu_time", "throughput"))
    nothing_else = (cpu <= 0) & (rate <= 0) & (columns["metrics"].lengths == 0)
    is_placeholder = (status == _OK) & (wall < 0) & np.isfinite(wall) & nothing_else
    status[is_placeholder] = _SKIPPED
    method = optional_text(columns["timing_method"])
    return Entries(columns, by_run.parents, keys, method, status, status == _OK, is_placeholder)


def entries_table(entries: Entries) -> pa.Table:
    columns = entries.columns
    message = columns["status_message"]
    if entries.is_placeholder.any():
        unexplained = pc.and_(pa.array(entries.is_placeholder), pc.equal(message, ""))
        message = pc.if_else(unexplained, _PLACEHOLDER, message)
    throttled = columns["throttled_samples"]
    value = columns["extras"].items["value"]
    extras = pa.StructArray.from_arrays(
        [value.only("double_value"), value.only("string_value")], fields=list(EXTRA)
    )
    return build_table(
        "entries",
        {
            **entries.keys,
            "status": labels(entries.status, _STATUSES),
            "status_message": optional_text(message),
            "iters": columns["iters"],
            "timing_method": entries.timing_method,
            "parameters": _map(columns["parameters"], columns["parameters"].items["value"]),
            "extras": _map(columns["extras"], extras),
            **{name: columns["gpu_state"].only(name) for name in GPU_STATE.names},
            "throttled_samples": optional_lists(throttled, throttled.items),
            "flops": finite(columns["flops"]),
            "bytes": finite(columns["bytes_moved"]),
        },
    )


def finite(values: pa.Array) -> pa.Array:
    if values.null_count == len(values):
        return values
    return pc.if_else(pc.is_finite(values), values, None)


def optional_lists(lists: Nested, items: pa.Array) -> pa.Array:
    """Group `items` into the lists' rows, with null in place of an empty list."""
    if lists.is_empty:
        return pa.nulls(len(lists.lengths), pa.list_(items.type))
    is_null = pa.array(lists.lengths == 0)
    return pa.ListArray.from_arrays(pa.array(lists.offsets), items, mask=is_null)


def _map(pairs: Nested, values: pa.Array) -> pa.Array:
    return pa.MapArray.from_arrays(pa.array(pairs.offsets), pairs.items["key"], values)


def labels(codes: NDArray[np.integer], names: Sequence[str | None]) -> pa.Array:
    """Build a dictionary-encoded array that has `names[code]` for each code."""
    distinct = pa.array(names, pa.string()).dictionary_encode()
    indices = pa.array(codes.astype(np.int32, copy=False))
    if len(distinct.dictionary) < len(names):
        indices = distinct.indices.take(indices)
    return pa.DictionaryArray.from_arrays(indices, distinct.dictionary, safe=False)


def text_codes(texts: pa.Array) -> tuple[Indices, list[str]]:
    """Return each row's index into the distinct strings, and those strings."""
    data = texts.buffers()[2]
    if data is None or data.size == 0:
        return np.zeros(len(texts), np.int32), [""]
    encoded = texts.dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def optional_text(texts: pa.Array) -> pa.Array:
    """Replace empty strings with null, since that is how proto3 leaves a string unset."""
    codes, names = text_codes(texts)
    if not any(names):
        return pa.nulls(len(texts), pa.string())
    return labels(codes, [name or None for name in names])
