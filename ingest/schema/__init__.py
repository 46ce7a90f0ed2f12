"""The compiled schema, in a descriptor pool of its own.

TensorFlow registers the same names in protobuf's default pool, and generated `_pb2`
modules refuse older runtimes. A private pool avoids both. Pass `POOL` to every JSON and
text-format call, or a packed GPUInfo cannot be resolved.
"""

from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from google.protobuf import descriptor, descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message

if TYPE_CHECKING:
    from google._upb import _message as upb

    # protobuf's stubs keep the descriptors of its two implementations apart.
    Descriptor: TypeAlias = descriptor.Descriptor | upb.Descriptor
    Field: TypeAlias = descriptor.FieldDescriptor | upb.FieldDescriptor
else:
    Descriptor, Field = descriptor.Descriptor, descriptor.FieldDescriptor

POOL = descriptor_pool.DescriptorPool()
_compiled = Path(__file__).with_name("descriptors.binpb").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_compiled).file:
    POOL.Add(_file)


@lru_cache(maxsize=64)
def packed_class(type_url: str) -> type[Message] | None:
    """The class for the contents of an `Any`, or None if the schema lacks it."""
    name = type_url.rpartition("/")[2]
    if not name.startswith("tensorflow."):
        return None
    try:
        return message_factory.GetMessageClass(POOL.FindMessageTypeByName(name))
    except KeyError:
        return None


@cache
def is_repeated(field: Field) -> bool:
    # protobuf 6 added `is_repeated`, and 7 dropped `label`.
    if hasattr(field, "is_repeated"):
        return bool(field.is_repeated)
    return bool(field.label == field.LABEL_REPEATED)  # type: ignore[union-attr]


@cache
def is_map(field: Field) -> bool:
    return field.message_type is not None and field.message_type.GetOptions().map_entry
