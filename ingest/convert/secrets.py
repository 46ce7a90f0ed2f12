"""Redacting tokens and passwords in every text of a run."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, AnyStr

import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.message import DecodeError

from benchhouse.ingest.convert.columns import Columns, Nested, as_array
from benchhouse.ingest.convert.filing import FiledRun
from benchhouse.ingest.schema import is_map, is_repeated, packed_class
from benchhouse.ingest.schema.bulk import split_bulk
from benchhouse.ingest.schema.messages import BenchmarkEntry, TestResults
from benchhouse.warehouse.core.secrets import (
    HINT,
    REDACTED,
    SHORTEST,
    SHORTEST_IN_A_NAME,
    is_secret,
    without_secrets,
)

_NAMES = {
    "tensorflow.TestResults.name",
    "tensorflow.BenchmarkEntry.name",
    "tensorflow.BenchmarkEntry.parameters",
    "tensorflow.MetricEntry.name",
    "tensorflow.Trace.benchmark",
}
_TEXT_AS_BYTES = ("s", "string_val", "chrome_json")
_TEXT_OF_A_VALUE = ("string_value", "s")
_HASH_DIGITS = 6


def redact_secrets(run: TestResults) -> list[str]:
    """Change the run in place, and return the fields and keys that held a secret."""
    names = [entry.name for entry in run.entries.entry]
    if places := list(dict.fromkeys(_redact(run))):
        _keep_apart(run.entries.entry, names)
    return places


def _keep_apart(entries: Sequence[BenchmarkEntry], names: Sequence[str]) -> None:
    """Add a short hash to names that now look alike, or their values would be judged as one."""
    originals = Counter(name for name, _ in set(zip((e.name for e in entries), names, strict=True)))
    for entry, name in zip(entries, names, strict=True):
        if originals[entry.name] > 1 and entry.name != name:
            entry.name += f"#{hashlib.sha256(name.encode()).hexdigest()[:_HASH_DIGITS]}"


def runs_without_secrets(
    runs: Sequence[FiledRun], decoded: Columns
) -> Iterator[tuple[int, FiledRun, list[str]]]:
    """Yield the position of each run that holds a secret, its redacted form, and the places.

    Visiting a run's texts is slow, so the serialized runs are searched for a hint first. Their
    entries repeat the same few texts, and are left out of that search if none of those has a hint.
    """
    distinct = pa.chunked_array([texts.unique() for texts in _texts(decoded)], pa.binary())
    in_bulk = _has_hint(distinct.combine_chunks()).true_count
    wires = as_array([run.wire if in_bulk else run.header.SerializeToString() for run in runs])
    for position in pc.indices_nonzero(_has_hint(wires)).to_pylist():
        run = runs[position]
        message, bulk = split_bulk(run.wire)
        if _has_hint(as_array([b"".join(bulk)]))[0].as_py():
            message, bulk = TestResults.FromString(run.wire), []
        if places := redact_secrets(message):
            if message.fingerprint:  # It stands for the entries in the run's id, which must change.
                message.fingerprint += REDACTED
            wire = b"".join([message.SerializeToString(deterministic=True), *bulk])
            yield position, replace(run, wire=wire, header=split_bulk(wire)[0]), places


def _texts(column: Columns | Nested | pa.Array) -> Iterator[pa.Array]:
    """Every column of text or of serialized messages that is not empty, as bytes."""
    if isinstance(column, Columns):
        yield from chain.from_iterable(map(_texts, column.fields.values()))
    elif isinstance(column, Nested):
        yield from _texts(column.items)
    elif column.type in (pa.string(), pa.binary()) and column.buffers()[2]:
        yield column.view(pa.binary())


def _has_hint(wires: pa.BinaryArray) -> pa.BooleanArray:
    return pc.match_substring_regex(wires, HINT)


def _redact(message: Any) -> Iterator[str]:
    if message.DESCRIPTOR.full_name == "google.protobuf.Any":
        yield from _redact_packed(message)
        return
    for field, value in message.ListFields():
        shortest = SHORTEST_IN_A_NAME if field.full_name in _NAMES else SHORTEST
        is_text = field.type == field.TYPE_STRING or field.name in _TEXT_AS_BYTES
        if is_map(field):
            yield from _redact_map(field.name, value, shortest)
        elif field.message_type is not None:
            for item in value if is_repeated(field) else [value]:
                yield from _redact(item)
        elif is_text and is_repeated(field):
            # In a command, an option's value is the next word.
            options = ["", *(w if isinstance(w, str) and w.startswith("-") else "" for w in value)]
            if (words := list(map(_redacted, options, value))) != list(value):
                value[:] = words
                yield field.name
        elif is_text and (text := _redacted("", value, shortest)) != value:
            setattr(message, field.name, text)
            yield field.name


def _redact_packed(packed: Any) -> Iterator[str]:
    if kind := packed_class(packed.type_url):
        with suppress(DecodeError):
            if places := list(_redact(message := kind.FromString(packed.value))):
                packed.value = message.SerializeToString(deterministic=True)
                yield from places


def _redact_map(field: str, values: Any, shortest: int) -> Iterator[str]:
    for key in sorted(key for key in values if isinstance(key, str)):
        value, name = values[key], without_secrets(key)
        if isinstance(value, str):
            # A variable that still has its value was listed by name, which the user meant.
            values[key] = _redacted("" if field == "env_vars" else key, value, shortest)
            has_changed = values[key] != value
        elif own := next((own for own in _TEXT_OF_A_VALUE if getattr(value, own, "")), None):
            setattr(value, own, _redacted(key, text := getattr(value, own)))
            has_changed = getattr(value, own) != text
        else:
            has_changed = hasattr(value, "ListFields") and bool(list(_redact(value)))
        if name != key:
            del values[key]
        if has_changed or name != key:
            yield f"{field}[{name}]"


def _redacted(name: str, value: AnyStr, shortest: int = SHORTEST) -> AnyStr:
    if isinstance(value, bytes):
        if not _has_hint(as_array([name.encode(), value])).true_count:  # It may be a large trace.
            return value
        text = _redacted(name, value.decode(errors="surrogateescape"), shortest)
        return text.encode(errors="surrogateescape")
    is_another_option = name.startswith("-") and value.startswith("--")
    if is_secret(name, value, shortest) and not is_another_option:
        return REDACTED
    return without_secrets(value, shortest)
