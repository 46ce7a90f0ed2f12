"""Run ids: a hash of a run's content that is the same in every encoding and protobuf version.

The serialized bytes cannot be hashed, because each writer chooses the order of a map. Values are
hashed under their field numbers instead. Unset fields add nothing, so ids survive additions to the
schema. Whatever JSON cannot carry is left out: unknown fields, the contents of an unknown `Any`, a
NaN's bits and the sign of zero. Tests pin the ids, since a change would duplicate stored runs.
"""

import hashlib
import json
from collections.abc import Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf import message_factory
from google.protobuf.message import DecodeError, Message
from numpy.typing import NDArray

from benchhouse.ingest.convert.columns import Columns, Indices, Nested, as_array, decode, validity
from benchhouse.ingest.schema import Field, is_map, is_repeated, packed_class
from benchhouse.ingest.schema.bulk import columnar_fields, is_ignored, split_bulk

_HEX_DIGITS = 32


def run_ids(headers: Sequence[Message], bulk: Columns) -> list[str]:
    hashes = [hashlib.sha256(message_digest(header)) for header in headers]
    # A fingerprint replaces the entries and traces in the id, so those go to a throwaway hash.
    fed = [
        hashlib.sha256() if getattr(header, "fingerprint", "") else digest
        for header, digest in zip(headers, hashes, strict=True)
    ]
    _feed_columns(fed, "", bulk, np.arange(len(headers) + 1, dtype=np.int32))
    return [digest.hexdigest()[:_HEX_DIGITS] for digest in hashes]


def identify(wires: Sequence[bytes]) -> list[str]:
    """Compute the ids of stored messages. One that does not parse gets an empty id."""
    try:
        return run_ids([split_bulk(wire)[0] for wire in wires], decode(as_array(wires)))
    except (DecodeError, EOFError, ValueError):
        return [""] if len(wires) == 1 else [identify([wire])[0] for wire in wires]


def message_digest(message: Message) -> bytes:
    """Hash a message. This visits every value in Python, so it suits only small ones."""
    return hashlib.sha256(json.dumps(_canonical(message)).encode()).digest()


def _canonical(message: Any) -> Any:
    if message.DESCRIPTOR.full_name == "google.protobuf.Any":
        name = message.type_url.rpartition("/")[2]
        known = packed_class(message.type_url)
        try:
            return [name, known and _canonical(known.FromString(message.value))]
        except (DecodeError, RecursionError):
            return [name, None]
    fields = []
    for field, value in sorted(message.ListFields(), key=lambda item: item[0].number):
        if is_map(field):
            value = [[key, _canonical_value(value[key])] for key in sorted(value)]
        elif is_repeated(field):
            value = [_canonical_value(item) for item in value]
        elif value == 0 and not field.has_presence:
            continue  # -0.0
        else:
            value = _canonical_value(value)
        fields.append([field.number, value])
    return fields


def _canonical_value(value: Any) -> Any:
    if isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return (value + 0.0).hex()
    return value.hex() if isinstance(value, bytes) else _canonical(value)


def _feed_columns(hashes: list[Any], path: str, columns: Columns, bounds: Indices) -> None:
    """Add columns to the hashes. Run `i` has the rows from `bounds[i]` to `bounds[i + 1]`."""
    for field in filterfalse(is_ignored, columnar_fields(columns.descriptor)):
        label = f"{path}/{field.number}"
        column = columns[field.name]
        if not isinstance(column, Nested):
            _feed_array(hashes, label, column, field.containing_oneof is not None, bounds)
        elif not column.is_empty:
            _feed(hashes, f"{label}#", column.lengths, bounds)
            inner = column.offsets[bounds]
            if isinstance(column.items, Columns):
                _feed_columns(hashes, label, column.items, inner)
            else:
                _feed_array(hashes, label, _comparable(column.items, field), False, inner)


def _comparable(items: pa.Array, field: Field) -> pa.Array:
    """Replace messages that were left as bytes with digests of their content."""
    if field.message_type is None:
        return items
    encoded = items.dictionary_encode()
    digests = [_opaque_digest(field.message_type, wire) for wire in encoded.dictionary.to_pylist()]
    return pa.array(digests, pa.binary()).take(encoded.indices)


@lru_cache(maxsize=2**14)
def _opaque_digest(descriptor: Any, wire: bytes) -> bytes:
    return message_digest(message_factory.GetMessageClass(descriptor).FromString(wire))


def _feed_array(
    hashes: list[Any], label: str, array: pa.Array, has_presence: bool, bounds: Indices
) -> None:
    if array.null_count == len(array):
        return
    if has_presence:
        _feed(hashes, f"{label}?", validity(array), bounds)
    if pa.types.is_string(array.type) or pa.types.is_binary(array.type):
        _, offset_buffer, data = array.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32, len(array) + 1, 4 * array.offset)
        if offsets[-1] > offsets[0]:
            _feed(hashes, f"{label}:", np.diff(offsets), bounds)
            _feed(hashes, label, np.frombuffer(data, np.uint8), offsets[bounds])
        return
    values = (array.fill_null(0) if array.null_count else array).to_numpy(zero_copy_only=False)
    if pa.types.is_floating(array.type):
        with np.errstate(invalid="ignore"):
            values = values + 0.0
        values[np.isnan(values)] = np.nan
        values = values.view(np.uint64)
    _feed(hashes, label, values, bounds)


def _feed(hashes: list[Any], label: str, values: NDArray[Any], bounds: Indices) -> None:
    """Add each run's slice of `values` to its hash, unless the slice is all zeros."""
    values = values.astype(values.dtype.newbyteorder("<"), copy=False)
    edges = bounds.tolist()
    for digest, start, end in zip(hashes, edges, edges[1:], strict=False):
        part = values[start:end]
        if start < end and (part[0] or np.count_nonzero(part)):
            digest.update(f"{label}={end - start};".encode())
            digest.update(part.data)
