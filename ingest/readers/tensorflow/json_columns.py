"""A fast path that encodes JSON entries in the wire format, column by column, with Arrow.

It accepts only well-formed input. Anything else is left to protobuf's own parser, so that errors
and warnings come from one place.
"""

from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf.descriptor import FieldDescriptor

from benchhouse.ingest.readers.tensorflow.runs import fields_by_spelling
from benchhouse.ingest.schema import Descriptor, Field, is_map, is_repeated
from benchhouse.ingest.schema.bulk import arrow_handler, nested_type
from benchhouse.ingest.schema.messages import TestResults

METRIC_VALUE = "tensorflow.MetricEntry.value"
_NONE = type(None)
_NON_FINITE = {name: float(name) for name in ("NaN", "Infinity", "-Infinity")}
_INTEGERS = {FieldDescriptor.TYPE_INT64: pa.int64(), FieldDescriptor.TYPE_INT32: pa.int32()}
# Below this, building the columns costs more than parsing each entry.
_FEWEST_ENTRIES = 8


class _Unusual(Exception):
    """The input needs protobuf's own parser."""


def encode_entries(entries: Any) -> bytes | None:
    """Serialize a TestResults that holds only these entries. None if the fast path cannot."""
    listed = entries.get("entry") if isinstance(entries, dict) else None
    if not isinstance(listed, list) or len(listed) < _FEWEST_ENTRIES or len(entries) > 1:
        return None
    try:
        run = _structs([{"entries": entries}], TestResults.DESCRIPTOR)
    except (_Unusual, TypeError, ValueError, KeyError, OverflowError, pa.ArrowException):
        return None
    handler = arrow_handler(TestResults.DESCRIPTOR)
    wire: bytes = handler.record_batch_to_array(pa.RecordBatch.from_struct_array(run))[0].as_py()
    return wire


def _require(values: list[Any], *allowed: type) -> set[type]:
    found = set(map(type, values))
    if not found.issubset(allowed):
        raise _Unusual
    return found


def _structs(objects: list[Any], descriptor: Descriptor) -> pa.StructArray:
    if descriptor.full_name == "google.protobuf.DoubleValue":
        return pa.StructArray.from_arrays([_scalars(objects, descriptor.fields[0])], ["value"])
    is_one_choice = all(field.containing_oneof for field in descriptor.fields)
    if is_one_choice and max(map(len, objects), default=0) > 1:
        raise _Unusual
    columns = {}
    # A struct needs a column to have a length, even when every object is empty.
    for key in set().union(*objects) or {descriptor.fields[0].name}:
        field = fields_by_spelling(descriptor)[key]
        if field.name in columns:
            raise _Unusual
        values = list(map(dict.get, objects, repeat(key)))  # a TypeError unless all are objects
        column = _column(values, field)
        maybe_null = field.full_name == METRIC_VALUE and column.null_count
        if maybe_null and None in map(dict.get, objects, repeat(key), repeat(0)):
            raise _Unusual
        columns[field.name] = column
    return pa.StructArray.from_arrays(list(columns.values()), list(columns))


def _column(values: list[Any], field: Field) -> pa.Array:
    nested = nested_type(field)
    if nested is None and field.message_type is not None:
        raise _Unusual
    if nested and is_map(field):
        maps = _groups(values, dict)
        keys = pa.array(list(chain.from_iterable(maps)), pa.string())
        items = list(chain.from_iterable(map(dict.values, maps)))
        if None in items:
            raise _Unusual
        pairs = [keys, _column(items, nested.fields_by_name["value"])]
        batch = pa.RecordBatch.from_arrays(pairs, ["key", "value"])
        return _lists(map(len, maps), arrow_handler(nested).record_batch_to_array(batch))
    if is_repeated(field):
        lists = _groups(values, list)
        items = list(chain.from_iterable(lists))
        children = _structs(items, nested) if nested else _scalars(items, field)
        if children.null_count:
            raise _Unusual
        return _lists(map(len, lists), children)
    if nested:
        if None not in values:
            offsets = np.arange(len(values) + 1, dtype=np.int32)
            return pa.ListArray.from_arrays(offsets, _structs(values, nested))
        present = [value for value in values if value is not None]
        return _lists((value is not None for value in values), _structs(present, nested))
    return _scalars(values, field)


def _groups(values: list[Any], kind: type) -> list[Any]:
    if _NONE in _require(values, kind, _NONE):
        return [kind() if value is None else value for value in values]
    return values


def _lists(lengths: Iterable[int], items: pa.Array) -> pa.Array:
    offsets = np.fromiter(chain([0], lengths), np.int32).cumsum(dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, items)


def _scalars(values: list[Any], field: Field) -> pa.Array:
    if field.type == FieldDescriptor.TYPE_STRING:
        return pa.array(values, pa.string())  # Arrow refuses JSON's other types.
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        if str in _require(values, float, int, str, _NONE):
            values = [_NON_FINITE[v] if type(v) is str else v for v in values]
        return pa.array(values, pa.float64())
    quoted = str in _require(values, int, str, _NONE)
    if field.enum_type is not None:
        names = field.enum_type.values_by_name
        return pa.array([names[v].number if type(v) is str else v for v in values], pa.int32())
    if quoted:
        numbers = {v: _integer(v) if type(v) is str else v for v in set(values)}
        values = list(map(numbers.__getitem__, values))
    return pa.array(values, _INTEGERS[field.type])


def _integer(text: str) -> int:
    if str(number := int(text)) != text:
        raise _Unusual
    return number
