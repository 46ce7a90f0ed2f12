"""Fast ways to read the bulk of a TestResults, which is its entries and its traces.

`split_bulk` leaves the bulk undecoded, so that the rest (the header) can be edited cheaply.
`arrow_handler` decodes only the bulk, straight into Arrow, using the ptars library.
"""

from functools import cache
from importlib.util import find_spec
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError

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
    return sorted(descriptor.fields, key=lambda field: field.number)


def nested_type(field: Field) -> Descriptor | None:
    """The message type of a field whose contents become columns of their own."""
    nested: Descriptor | None = field.message_type
    is_opaque = nested is None or nested.full_name in OPAQUE_TYPES or is_ignored(field)
    return None if is_opaque else nested


def is_ignored(field: Field) -> bool:
    """Whether a field has a meaning only in a report file, and none inside a TestResults."""
    message, _, name = field.full_name.rpartition(".")
    return bool(message == BenchmarkEntries.DESCRIPTOR.full_name and name != "entry")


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
def _columnar_pool() -> descriptor_pool.DescriptorPool:
    file = FileDescriptorProto(name="bulk.proto", package="bulk", syntax="proto3")
    _declare(file, TestResults.DESCRIPTOR)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def _columnar_copy(descriptor: Descriptor) -> Any:
    return _columnar_pool().FindMessageTypeByName(f"bulk.{_flat_name(descriptor)}")


@cache
def _handlers() -> Any:
    import ptars

    return ptars.HandlerPool([_columnar_pool().FindFileByName("bulk.proto")])


def arrow_handler(descriptor: Descriptor) -> Any:
    """The ptars decoder for the columnar copy of a message type."""
    return _handlers().get_for_message(_columnar_copy(descriptor))


def as_structs(wires: pa.BinaryArray, descriptor: Descriptor) -> pa.StructArray:
    """Decode messages in their columnar form. Raises ValueError for bytes that cannot be read.

    A host that only measures may lack ptars. Protobuf's parser is fast enough for its few runs.
    """
    if find_spec("ptars"):
        return arrow_handler(descriptor).array_to_record_batch(wires).to_struct_array()
    copy = _columnar_copy(descriptor)
    try:
        messages = list(map(message_factory.GetMessageClass(copy).FromString, wires.to_pylist()))
    except DecodeError as error:
        raise ValueError(str(error)) from error
    return _structs(messages, copy)


def _structs(messages: list[Any], descriptor: Descriptor) -> pa.StructArray:
    columns = {field.name: _column(messages, field) for field in descriptor.fields}
    return pa.StructArray.from_arrays(columns.values(), list(columns))


def _column(messages: list[Any], field: Any) -> pa.Array:
    values: list[Any] = [
        getattr(message, field.name)
        if not field.has_presence or message.HasField(field.name)
        else None
        for message in messages
    ]
    items = list(chain(*values)) if is_repeated(field) else values
    if field.message_type is not None:
        array = _structs(items, field.message_type)
    else:
        name = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        array = pa.array(items, "binary" if name == "bytes" else name)
    if not is_repeated(field):
        return array
    return pa.ListArray.from_arrays(list(accumulate(map(len, values), initial=0)), array)


def split_bulk(wire: bytes) -> tuple[TestResults, list[memoryview]]:
    """Split a serialized run into its parsed header and the byte ranges that hold its bulk."""
    view = memoryview(wire)
    header: list[memoryview] = []
    bulk: list[memoryview] = []
    for number, start, end in field_spans(wire):
        (bulk if number in _BULK_NUMBERS else header).append(view[start:end])
    return TestResults.FromString(b"".join(header)), bulk
