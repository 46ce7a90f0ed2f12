"""Redacting tokens and passwords in every text of a run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from benchhouse.ingest.convert.columns import Columns, Nested, as_array
from benchhouse.ingest.convert.filing import FiledRun
from benchhouse.ingest.schema import is_map, is_repeated
from benchhouse.ingest.schema.bulk import split_bulk
from benchhouse.ingest.schema.messages import TestResults
from benchhouse.warehouse.core.secrets import HINT, REDACTED, is_secret, without_secrets


def redact_secrets(run: TestResults) -> list[str]:
    """Change the run in place, and return the fields and keys that held a secret."""
    return list(dict.fromkeys(_redact(run)))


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
    for field, value in message.ListFields():
        if is_map(field):
            yield from _redact_map(field.name, value)
        elif field.message_type is not None:
            for item in value if is_repeated(field) else [value]:
                yield from _redact(item)
        elif field.type == field.TYPE_STRING and is_repeated(field):
            # In a command, an option's value is the next word.
            options = ["", *(word if word.startswith("-") else "" for word in value)]
            if (words := list(map(_redacted, options, value))) != list(value):
                value[:] = words
                yield field.name
        elif field.type == field.TYPE_STRING and (text := without_secrets(value)) != value:
            setattr(message, field.name, text)
            yield field.name


def _redact_map(field: str, values: Any) -> Iterator[str]:
    for key in sorted(key for key in values if isinstance(key, str)):
        value, name = values[key], without_secrets(key)
        if isinstance(value, str):
            # A variable that still has its value was listed by name, which the user meant.
            values[key] = _redacted("" if field == "env_vars" else key, value)
            has_changed = values[key] != value
        elif text := getattr(value, "string_value", ""):
            value.string_value = _redacted(key, text)
            has_changed = value.string_value != text
        else:
            has_changed = hasattr(value, "ListFields") and bool(list(_redact(value)))
        if name != key:
            del values[key]
        if has_changed or name != key:
            yield f"{field}[{name}]"


def _redacted(name: str, value: str) -> str:
    is_another_option = name.startswith("-") and value.startswith("--")
    return REDACTED if is_secret(name, value) and not is_another_option else without_secrets(value)
