"""The compiled schema, in a descriptor pool of its own.

TensorFlow registers the same names in protobuf's default pool, and generated `_pb2`
modules refuse older runtimes. A private pool avoids both. Pass `POOL` to every JSON and
text-format call, or a packed GPUInfo cannot be resolved.
"""

from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message


def _load() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    compiled = Path(__file__).with_name("descriptors.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(file)
    return pool


POOL = _load()


def descriptor_of(name: str) -> Descriptor:
    descriptor: Descriptor = POOL.FindMessageTypeByName(f"tensorflow.{name}")
    return descriptor


def packed_class(type_url: str) -> type[Message] | None:
    """The class for the contents of an `Any`, or None if the schema lacks it."""
    package, _, name = type_url.rpartition("/")[2].partition(".")
    try:
        known = package == "tensorflow"
        return message_factory.GetMessageClass(descriptor_of(name)) if known else None
    except (KeyError, TypeError):
        return None


def is_repeated(field: FieldDescriptor) -> bool:
    # protobuf 6 added `is_repeated`, and 7 dropped `label`.
    if hasattr(field, "is_repeated"):
        return bool(field.is_repeated)
    return bool(field.label == FieldDescriptor.LABEL_REPEATED)  # type: ignore[attr-defined]


def is_map(field: FieldDescriptor) -> bool:
    return field.message_type is not None and field.message_type.GetOptions().map_entry
