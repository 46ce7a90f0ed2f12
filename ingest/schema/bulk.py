"""Fast ways to read the bulk of a TestResults, which is its entries and its traces.

`split_bulk` leaves the bulk undecoded, so that the rest (the header) can be edited cheaply.
`arrow_handler` decodes only the bulk, straight into Arrow, using the ptars library.
"""

from functools import cache
from typing import Any

import ptars
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

from benchhouse.ingest.schema import Descriptor, Field, is_map, is_repeated
from benchhouse.ingest.schema.messages import BenchmarkEntries, TestResults
from benchhouse.ingest.schema.wire import field_spans

BULK_FIELDS = ("entries", "traces")
_BULK_NUMBERS = {TestResults.DESCRIPTOR.fields_by_name[name].number for name in BULK_FIELDS}
# These contain the recursive AttrValue, which cannot be made into columns, so they stay as bytes.
OPAQUE_TYPES = ("tensorflow.OpInfo", "tensorflow.OpPerformance")


def columnar_fields(descriptor: Descriptor) -> list[Field]:
    if descriptor.full_name == TestResults.DESCRIPTOR.full_name:
        return [descriptor.fields_by_name[name] for name in BULK_FIELDS]
    if descriptor.full_name == BenchmarkEntries.DESCRIPTOR.full_name:
        return [descriptor.fields_by_name["entry"]]
    return sorted(descriptor.fields, key=lambda field: field.number)


def nested_type(field: Field) -> Descriptor | None:
    """The message type of a field whose contents become columns of their own."""
    nested: Descriptor | None = field.message_type
    return None if nested is None or nested.full_name in OPAQUE_TYPES else nested


def _flat_name(descriptor: Descriptor) -> str:
    return str(descriptor.full_name.replace(".", "_"))


def _declare(file: FileDescriptorProto, descriptor: Descriptor) -> None:
    """Declare a copy of a message type in which every message or map field is a plain list.

    The wire format lets a single message come in pieces and a map repeat a key. ptars does not
    merge those as protobuf does, but in a list they can be detected. A map's pairs stay as bytes
    because most recur in every run, so only the distinct ones need decoding.
    """
    if any(message.name == _flat_name(descriptor) for message in file.message_type):
        return
    message = file.message_type.add(name=_flat_name(descriptor))
    for field in columnar_fields(descriptor):
        copy = message.field.add(name=field.name, number=field.number, label="LABEL_OPTIONAL")
        if field.message_type is not None or is_repeated(field):
            copy.label = FieldDescriptorProto.LABEL_REPEATED
        elif field.has_presence and not descriptor.GetOptions().map_entry:
            copy.proto3_optional = True
            copy.oneof_index = len(message.oneof_decl)
            message.oneof_decl.add(name=f"_{field.name}")
        if nested := nested_type(field):
            _declare(file, nested)
        if nested and not is_map(field):
            copy.type = FieldDescriptorProto.TYPE_MESSAGE
            copy.type_name = f".bulk.{_flat_name(nested)}"
        elif field.message_type is not None:
            copy.type = FieldDescriptorProto.TYPE_BYTES
        elif field.enum_type is not None:
            copy.type = FieldDescriptorProto.TYPE_INT32
        else:
            copy.type = field.type  # type: ignore[assignment]


@cache
def _columnar_schema() -> tuple[descriptor_pool.DescriptorPool, Any]:
    file = FileDescriptorProto(name="bulk.proto", package="bulk", syntax="proto3")
    _declare(file, TestResults.DESCRIPTOR)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool, ptars.HandlerPool([pool.FindFileByName(file.name)])


def arrow_handler(descriptor: Descriptor) -> Any:
    """The ptars decoder for the columnar copy of a message type."""
    pool, handlers = _columnar_schema()
    return handlers.get_for_message(pool.FindMessageTypeByName(f"bulk.{_flat_name(descriptor)}"))


def split_bulk(wire: bytes) -> tuple[TestResults, list[memoryview]]:
    """Split a serialized run into its parsed header and the byte ranges that hold its bulk."""
    view = memoryview(wire)
    header: list[memoryview] = []
    bulk: list[memoryview] = []
    for number, start, end in field_spans(wire):
        (bulk if number in _BULK_NUMBERS else header).append(view[start:end])
    return TestResults.FromString(b"".join(header)), bulk
