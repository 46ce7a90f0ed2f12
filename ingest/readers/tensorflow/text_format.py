"""TensorFlow's messages in protobuf's text format."""

import re
from typing import Any

from google.protobuf import descriptor_pool, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError, Message

from benchhouse.ingest.options import Encoding, MessageType
from benchhouse.ingest.readers.reading import Reading, Rejected
from benchhouse.ingest.readers.tensorflow.field_names import (
    checked_type,
    type_with_fields,
    unknown_enum_stand_in,
)
from benchhouse.ingest.readers.tensorflow.runs import CLASSES, TOO_DEEP, as_run
from benchhouse.ingest.readers.text import decode
from benchhouse.ingest.schema import POOL, Descriptor, packed_class

_STRING_OR_COMMENT = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\#.*"""
_TOKEN = re.compile(
    rf"{_STRING_OR_COMMENT}|(?<!\w)(\w++)\s*+(:?\s*+\[?\s*+[{{<]|:)|([{{<])|([}}>])"
)
_FIRST_FIELD = re.compile(
    rb"""(?:\s|#.*)*+(\w++)\s*+(?:[{<]|:\s*+(?:[\[{<"'\d.-]|\w+\s*$))""", re.M
)
_ALL_FIELDS = {name for kind in CLASSES.values() for name in kind.DESCRIPTOR.fields_by_name}
_OPENS_LIKE_JSON = re.compile(rb'[\s\[]*\{\s*"')
_SURE_SIGN = re.compile(
    rb"^(?:entries *:? *\{\s*entry|entry *:? *\{\s*name|op_performance) *[:{]", re.M
)
_FIRST_KNOWN_LINE = re.compile(rf'^(?:{"|".join(sorted(_ALL_FIELDS))})(?::? *{{|: *")', re.M)
_UNKNOWN_FIELD = re.compile(r'"[\w.]+" has no field named "(.+?)"')
_UNKNOWN_ENUM = re.compile(r'Enum type "([\w.]+)" has no value named (\w+)')
_UNKNOWN_ENUMS_ALLOWED = 20
_DEEPEST = 100
_LONGEST_CAUSE = 160


def read(text: bytes, forced: MessageType | None) -> Reading | None:
    """None if the text does not begin like a message."""
    if _OPENS_LIKE_JSON.match(text):  # spares a large file the search below
        return None
    first, sign = _FIRST_FIELD.match(text), _SURE_SIGN.search(text)
    familiar = bool(first and first[1].decode() in _ALL_FIELDS)
    if not familiar and not sign:
        return None
    source = decode(text).replace("\r\n", "\n").replace("\r", "\n")
    if not first and (start := _FIRST_KNOWN_LINE.search(source)):
        # TensorFlow prints to stdout, after its logs. Blank lines keep the line numbers true.
        source = "\n" * source.count("\n", 0, start.start()) + source[start.start() :]
    scalars, messages, unclosed = _outline(source)
    found = type_with_fields(scalars, messages)
    kind = checked_type(
        found or (MessageType.TEST_RESULTS if "entries" in messages else None), forced
    )
    if unclosed and (kind or familiar):
        raise Rejected("text format is cut short: a message is not closed")
    if kind is None and sign:
        raise Rejected("benchmark entries are mixed with other text")
    if kind is None:
        return None
    reading = Reading()
    message = _parse(source, CLASSES[kind], reading.warnings)
    reading.runs.append(as_run(message, Encoding.TEXT))
    return reading


def _outline(source: str) -> tuple[set[str], set[str], bool]:
    """The top-level names that hold scalars and messages, and whether a brace is left open."""
    scalars: set[str] = set()
    messages: set[str] = set()
    depth = 0
    for name, separator, opening, closing in _TOKEN.findall(source):
        opens = bool(opening) or separator.endswith(("{", "<"))
        if name and depth == 0:
            (messages if opens else scalars).add(name)
        depth += opens - bool(closing)
        if depth > _DEEPEST:
            raise Rejected(TOO_DEEP)
    return scalars, messages, depth > 0


def _parse(source: str, kind: type[Message], warnings: list[str]) -> Message:
    """Parse strictly, giving way one step at a time so that each loss can be named."""
    pool: Any = _PoolWithStandIns()
    lenient = False
    for _ in range(_UNKNOWN_ENUMS_ALLOWED + 2):
        try:
            message = text_format.Parse(
                source, kind(), descriptor_pool=pool, allow_unknown_field=lenient
            )
        except (text_format.ParseError, DecodeError, ValueError, TypeError) as error:
            cause = str(error)
            if (field := _UNKNOWN_FIELD.search(cause)) and not lenient:
                lenient = True
                if not pool.stood_in:
                    warnings.append(f"unknown fields were left out, such as {field[1]!r}")
            elif enum := _UNKNOWN_ENUM.search(cause):
                warnings.append(f"unknown enum value {enum[2]!r} was left out")
                source = _with_word_replaced(source, enum[2], unknown_enum_stand_in(enum[1]))
            else:
                break
        else:
            warnings += [
                f"contents of unknown type {name!r} were left out" for name in pool.stood_in
            ]
            return message
    raise Rejected(f"not valid {kind.DESCRIPTOR.name} text: {_brief(cause)}")


def _with_word_replaced(source: str, name: str, number: int) -> str:
    token = re.compile(rf"{_STRING_OR_COMMENT}|\b({name})\b")
    return token.sub(lambda found: str(number) if found[1] else found[0], source)


def _brief(cause: str) -> str:
    """The parser quotes the whole line before the cause, and a line can be the whole file."""
    if found := re.match(r"(\d+):(\d+) : (?:'.*': )?(.*)", cause, re.DOTALL):
        cause = f"line {found[1]}, column {found[2]}: {found[3]}"
    # Text that is not a string may be a secret from the environment, with its quotes lost.
    return re.sub(r"(Expected string|String missing ending quote).*", r"\1", cause)[:_LONGEST_CAUSE]


class _PoolWithStandIns:
    """Answers for an `Any` of unknown type with an empty message, so that parsing goes on."""

    def __init__(self) -> None:
        self.stood_in: dict[str, Descriptor] = {}

    def FindMessageTypeByName(self, name: str) -> Descriptor:
        if known := packed_class(name):
            return known.DESCRIPTOR
        if name not in self.stood_in:
            package, _, short_name = name.rpartition(".")
            file = FileDescriptorProto(name="stand_in.proto", package=package, syntax="proto3")
            file.message_type.add(name=short_name)
            scratch = descriptor_pool.DescriptorPool()
            scratch.Add(file)
            self.stood_in[name] = scratch.FindMessageTypeByName(name)
        return self.stood_in[name]

    def __getattr__(self, name: str) -> Any:
        return getattr(POOL, name)
