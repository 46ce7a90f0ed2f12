"""Reading TensorFlow's messages in protobuf's JSON form, in camelCase or snake_case."""

import math
import re
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from benchhouse.ingest.options import Encoding, MessageType
from benchhouse.ingest.readers import limits
from benchhouse.ingest.readers.json_documents import Documents
from benchhouse.ingest.readers.reading import (
    MAX_DEPTH,
    TOO_DEEP,
    NotResults,
    Reading,
    Rejected,
    Run,
    Unrecognised,
)
from benchhouse.ingest.readers.tensorflow import runs
from benchhouse.ingest.readers.tensorflow.json_columns import METRIC_VALUE, encode_entries
from benchhouse.ingest.schema import POOL, Descriptor, Field, is_map, is_repeated, packed_class
from benchhouse.ingest.schema.messages import BenchmarkEntries, TestResults

_LONGEST_CAUSE = 200
_ANY = "google.protobuf.Any"
_RUN_INSIDE = re.compile(rb'"entries"\s*:\s*\{\s*"entry"')
_SIGN_OF_RESULTS = re.compile(rb'"(entry|op_?[pP]erformance|benchmarks|traceEvents)"\s*:')


def read(text: bytes, documents: Documents, forced: MessageType | None) -> Reading | None:
    """Read each JSON value as a message. Return None if the text only quotes some JSON."""
    if documents.fault:
        # A README or a log may hold broken JSON. Reject it only if it looks like results.
        if documents.follows_text and not _SIGN_OF_RESULTS.search(text):
            return None
        raise Rejected(documents.fault)
    objects = documents.objects
    kinds = [type_of(item, forced) for item in objects[: limits.MOST_RUNS]]
    if objects == [{}]:
        raise Unrecognised("empty file: a JSON object with no fields")
    if not any(kinds) and _RUN_INSIDE.search(text):
        raise Rejected("a run is wrapped in other JSON; it must be at the top, or in a list")
    if not any(kinds):
        raise NotResults("JSON of another kind")
    limits.refuse_over(limits.MOST_RUNS, len(objects), "runs")
    reading = Reading()
    for number, (item, kind) in enumerate(zip(objects, kinds, strict=True), 1):
        if kind is None:
            raise Rejected(f"JSON value {number} of {len(objects)} is not a benchmark message")
        reading.runs.append(_read_object(item, kind, reading))
    return reading


def is_a_run(item: dict[str, Any]) -> bool:
    """Whether an object has the entries of a TestResults, which no other format has."""
    entries = item.get("entries")
    return isinstance(entries, dict) and "entry" in entries


def type_of(item: Any, forced: MessageType | None) -> MessageType | None:
    if not isinstance(item, dict):
        return None
    if is_a_run(item):
        return runs.checked_type(MessageType.TEST_RESULTS, forced)
    present = {key: value for key, value in item.items() if value is not None}
    messages = {key for key, value in present.items() if _holds_objects(value)}
    return runs.checked_type(runs.type_with_fields(present.keys() - messages, messages), forced)


def _holds_objects(value: Any) -> bool:
    if isinstance(value, list):
        return not value or isinstance(value[0], dict)
    return isinstance(value, dict)


def _read_object(item: dict[str, Any], kind: MessageType, reading: Reading) -> Run:
    if kind is MessageType.TEST_RESULTS and (bulk := encode_entries(item.get("entries"))):
        header = _parse({**item, "entries": None}, TestResults, reading)
        return _in_bulk(header.SerializeToString() + bulk, kind)
    if kind is MessageType.BENCHMARK_ENTRIES and (bulk := encode_entries(item)):
        return _in_bulk(bulk, kind)
    message = _parse(item, runs.CLASSES[kind], reading)
    if not message.ListFields() or message == BenchmarkEntries():
        raise Rejected(f"none of its fields belongs to a {kind}")
    return runs.as_run(message, Encoding.JSON)


def _in_bulk(wire: bytes, kind: MessageType) -> Run:
    if len(wire) > 2 * limits.MOST_ENTRIES:  # an entry takes two bytes at least
        limits.check_run(TestResults.FromString(wire), len(wire))
    return Run(wire, f"tensorflow-{Encoding.JSON}", kind)


def _parse(item: dict[str, Any], kind: type[Message], reading: Reading) -> Message:
    cleaner = _Cleaner(reading)
    try:
        message = json_format.ParseDict(
            cleaner.message(item, kind.DESCRIPTOR, 1), kind(), descriptor_pool=POOL
        )
        if isinstance(message, TestResults):
            devices = message.machine_configuration.device_info
            for packed, url in zip(devices, cleaner.type_urls, strict=False):
                packed.type_url = url
    except (json_format.ParseError, ValueError, TypeError, OverflowError) as error:
        # The parser repeats "Failed to parse x field: " for every level on the way down.
        cause = re.sub(r"^(Failed to parse \w+ field: )+", r"\1", str(error)).rstrip(".")
        if "env_vars" in cause:  # the rest would quote secrets
            cause = "env_vars must map names to strings"
        name = kind.DESCRIPTOR.name
        raise Rejected(f"not a valid {name}: {cause[:_LONGEST_CAUSE]}") from error
    return message


class _Cleaner:
    """Removes what the schema lacks, with a warning for each, so that parsing can be strict."""

    def __init__(self, reading: Reading) -> None:
        self._warn = reading.warn
        # The type URL of each `Any`, in order. An unknown `Any` is parsed as an empty one.
        self.type_urls: list[str] = []

    def message(self, value: Any, descriptor: Descriptor, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise Rejected(TOO_DEEP)
        if descriptor.full_name == "google.protobuf.DoubleValue":
            inner = value.get("value", 0) if isinstance(value, dict) else value
            return self._value(inner, descriptor.fields[0], depth)
        if not isinstance(value, dict):
            raise ValueError(f"{descriptor.name} must be an object")
        if descriptor.full_name == _ANY:
            return self._packed(value, depth)
        fields = runs.fields_by_spelling(descriptor)
        cleaned = {}
        for key, item in value.items():
            if key not in fields:
                self._warn(f"unknown field {key!r} of {descriptor.name} was left out")
            elif fields[key].name in cleaned:
                raise ValueError(f"{descriptor.name} has {fields[key].name} in two spellings")
            elif item is not None:
                cleaned[fields[key].name] = self._field(item, fields[key], depth)
            elif fields[key].full_name == METRIC_VALUE:
                cleaned[key] = "NaN"  # many writers put null for NaN; protobuf would read 0
        return cleaned

    def _field(self, value: Any, field: Field, depth: int) -> Any:
        if is_map(field) and field.message_type and isinstance(value, dict):
            inner = field.message_type.fields_by_name["value"]
            return {key: self._value(item, inner, depth + 1) for key, item in value.items()}
        if is_repeated(field) and not is_map(field) and isinstance(value, list):
            return [self._value(item, field, depth) for item in value]
        return value if is_repeated(field) else self._value(value, field, depth)

    def _value(self, value: Any, field: Field, depth: int) -> Any:
        if field.message_type is not None:
            return self.message(value, field.message_type, depth + 1)
        if isinstance(value, bool) and field.type != FieldDescriptor.TYPE_BOOL:
            raise ValueError(f"{field.name} cannot be {str(value).lower()}")
        if isinstance(value, float) and not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        if field.enum_type and isinstance(value, str) and not value.lstrip("-").isdigit():
            if value.upper() in field.enum_type.values_by_name:
                return value.upper()
            self._warn(f"unknown enum value {value!r} was left out")
            return runs.unknown_enum_stand_in(field.name)
        return value

    def _packed(self, value: dict[str, Any], depth: int) -> dict[str, Any]:
        url = str(value.get("@type", ""))
        self.type_urls.append(url)
        contents = {key: item for key, item in value.items() if key != "@type"}
        known = packed_class(url)
        if known is None or known is TestResults:
            if contents:
                self._warn(f"contents of unknown type {url.rpartition('/')[2]!r} were left out")
            return {}
        return {"@type": url, **self.message(contents, known.DESCRIPTOR, depth + 1)}
