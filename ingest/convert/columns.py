"""The bulk of many runs, decoded from the wire format into flat Arrow columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchhouse.ingest.schema import Descriptor, is_map, is_repeated
from benchhouse.ingest.schema.arrow import arrow_handler
from benchhouse.ingest.schema.bulk import columnar_fields, nested_type
from benchhouse.ingest.schema.messages import TestResults

Indices = NDArray[np.int32]


@dataclass
class Columns:
    """Messages of one type. A field is an array, or a `Nested` if it is a list or a message."""

    descriptor: Descriptor
    count: int
    fields: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]


@dataclass
class Nested:
    """Parent `i` owns the items from `offsets[i]` up to `offsets[i + 1]`."""

    offsets: Indices
    items: Any

    @cached_property
    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    @cached_property
    def parents(self) -> Indices:
        """For each item, its parent's position."""
        return np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)

    @property
    def is_empty(self) -> bool:
        return bool(self.offsets[-1] == 0)

    def only(self, name: str) -> pa.Array:
        """A field of a single message, for each parent; null where the message is absent."""
        column = self.items[name]
        if self.is_empty:
            return pa.nulls(len(self.lengths), column.type)
        if len(column) == len(self.lengths):
            return column
        return column.take(pa.array(self.offsets[:-1], mask=self.lengths == 0))


class _Irregular(Exception):
    """Valid bytes that protobuf reads by merging or overwriting, which ptars does not do."""


def as_array(wires: Sequence[bytes]) -> pa.BinaryArray:
    """In one copy, where `pa.array` would grow its buffer step by step."""
    offsets = np.array(list(accumulate(map(len, wires), initial=0)), np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(wires))]
    return pa.Array.from_buffers(pa.binary(), len(wires), buffers)


def decode(wires: pa.BinaryArray) -> Columns:
    """One row for each serialized TestResults. Maps come out sorted by key."""
    try:
        return _decode(wires, TestResults.DESCRIPTOR)
    except (_Irregular, ValueError):
        return _decode(as_array(list(map(_regular, wires.to_pylist()))), TestResults.DESCRIPTOR)


def _regular(wire: bytes) -> bytes:
    """The run as it is if ptars can read it, else as protobuf writes it out again."""
    try:
        _decode(as_array([wire]), TestResults.DESCRIPTOR)
    except (_Irregular, ValueError):
        run = TestResults.FromString(wire)
        run.DiscardUnknownFields()
        return run.SerializeToString()
    return wire


def _decode(wires: pa.BinaryArray, descriptor: Descriptor) -> Columns:
    batch = arrow_handler(descriptor).array_to_record_batch(wires)
    return _columns(batch.to_struct_array(), descriptor)


def _columns(structs: pa.StructArray, descriptor: Descriptor) -> Columns:
    fields = {}
    for field in columnar_fields(descriptor):
        array = structs.field(field.name)
        if not pa.types.is_list(array.type):
            fields[field.name] = array
            continue
        column = Nested(array.offsets.to_numpy(), array.values)
        if not is_repeated(field) and not column.is_empty and column.lengths.max() > 1:
            raise _Irregular
        if nested := nested_type(field):
            decoder = _sorted_pairs if is_map(field) else _messages
            column.items = decoder(column, nested)
        fields[field.name] = column
    for oneof in descriptor.oneofs:
        members = [fields[field.name] for field in oneof.fields]
        if len(members) > 1 and len(structs) and _any_two_set(members):
            raise _Irregular
    return Columns(descriptor, len(structs), fields)


def _any_two_set(members: list[pa.Array]) -> bool:
    return bool(np.max(sum(validity(member).view(np.uint8) for member in members)) > 1)


def validity(array: pa.Array) -> NDArray[np.bool_]:
    valid: NDArray[np.bool_] = array.is_valid().to_numpy(zero_copy_only=False)
    return valid


def _messages(column: Nested, descriptor: Descriptor) -> Columns:
    return _columns(column.items, descriptor)


def _sorted_pairs(column: Nested, descriptor: Descriptor) -> Columns:
    encoded = column.items.dictionary_encode()
    distinct = _decode(encoded.dictionary, descriptor)
    keys, values = distinct["key"], distinct["value"]
    if isinstance(values, Nested) and values.items.count != distinct.count:
        raise _Irregular  # a key with no value
    if column.is_empty:
        return distinct
    codes = encoded.indices.to_numpy()
    ranks = pc.rank(keys, tiebreaker="dense").to_numpy().astype(np.int64)
    places = (column.parents.astype(np.int64) << 32) | ranks[codes]
    order = np.argsort(places, kind="stable")
    if not np.diff(places[order]).all():
        raise _Irregular  # a repeated key
    rows = pa.array(codes[order])
    if isinstance(values, Nested):
        values = Nested(np.arange(len(rows) + 1, dtype=np.int32), _taken(values.items, rows))
    else:
        values = values.take(rows)
    return Columns(descriptor, len(rows), {"key": keys.take(rows), "value": values})


def _taken(columns: Columns, rows: pa.Array) -> Columns:
    fields = {name: array.take(rows) for name, array in columns.fields.items()}
    return Columns(columns.descriptor, len(rows), fields)
