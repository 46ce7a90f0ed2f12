"""Reading TensorFlow's messages in protobuf's text format."""

import re
from typing import Any

from google.protobuf import descriptor_pool, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError, Message

from benchhouse.ingest.options import Encoding, MessageType
from benchhouse.ingest.readers import limits
from benchhouse.ingest.readers.reading import MAX_DEPTH, TOO_DEEP, Reading, Rejected
from benchhouse.ingest.readers.tensorflow import runs
from benchhouse.ingest.readers.text import decode
from benchhouse.ingest.schema import Descriptor, packed_class

_STRING_OR_COMMENT = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\#.*"""
_TOKEN = re.compile(
    rf"{_STRING_OR_COMMENT}|(?<!\w)(\w++)\s*+(:?\s*+\[?\s*+[{{<]|:)|([{{<])|([}}>])"
)
_FIRST_FIELD = re.compile(
    rb"""(?:\s|#.*)*+(\w++)\s*+(?:[{<]|:\s*+(?:[\[{<"'\d.-]|\w+\s*$))""", re.M
)
_ALL_FIELDS = {name for kind in runs.CLASSES.values() for name in kind.DESCRIPTOR.fields_by_name}
_OPENS_LIKE_JSON = re.compile(rb'[\s\[]*\{\s*"')
_SIGN_OF_RESULTS = re.compile(
    rb"^(?:entries *:? *\{\s*entry|entry *:? *\{\s*name|op_performance) *[:{]", re.M
)
_FIRST_KNOWN_LINE = re.compile(rf'^(?:{"|".join(sorted(_ALL_FIELDS))})(?::? *{{|: *")', re.M)
# The text just before a value of one of the schema's enum fields, alone or in a list.
_ENUM_FIELD = re.compile(r"\b(benchmark_type|status|better|d?type)\s*:\s*(\[[\w\s,]*)?\Z")
_WORD = re.compile(r"\w+")
_UNKNOWN_ENUMS_ALLOWED = 20
_LONGEST_CAUSE = 160


def read(text: bytes, forced: MessageType | None) -> Reading | None:
    """Read one message. Return None if the text does not begin like one."""
    if _OPENS_LIKE_JSON.match(text):  # spares a large file the search below
        return None
    first, sign = _FIRST_FIELD.match(text), _SIGN_OF_RESULTS.search(text)
    familiar = bool(first and first[1].decode() in _ALL_FIELDS)
    if not familiar and not sign:
        return None
    limits.check_text_format(text)
    source = decode(text).replace("\r\n", "\n").replace("\r", "\n")
    if not first and (start := _FIRST_KNOWN_LINE.search(source)):
        # TensorFlow prints to stdout, after its logs. Blank lines preserve the line numbers.
        source = "\n" * source.count("\n", 0, start.start()) + source[start.start() :]
    scalars, messages, unclosed = _outline(source)
    default = MessageType.TEST_RESULTS if "entries" in messages else None
    kind = runs.checked_type(runs.type_with_fields(scalars, messages) or default, forced)
    if unclosed and (kind or familiar):
        raise Rejected("text format is cut short: a message is not closed")
    if kind is None and sign:
        raise Rejected("benchmark entries are mixed with other text")
    if kind is None:
        return None
    reading = Reading()
    message = _parse(source, runs.CLASSES[kind], reading)
    reading.runs.append(runs.as_run(message, Encoding.TEXT))
    return reading


def _outline(source: str) -> tuple[set[str], set[str], bool]:
    """Return the top-level scalar and message field names, and whether a brace is left open."""
    scalars: set[str] = set()
    messages: set[str] = set()
    depth = 0
    for name, separator, opening, closing in _TOKEN.findall(source):
        opens = bool(opening) or separator.endswith(("{", "<"))
        if name and depth == 0:
            (messages if opens else scalars).add(name)
        depth += opens - bool(closing)
        if depth > MAX_DEPTH:
            raise Rejected(TOO_DEEP)
    return scalars, messages, depth > 0


def _parse(source: str, kind: type[Message], reading: Reading) -> Message:
    """Parse strictly, then relax one rule at a time so that each loss gets a warning."""
    pool: Any = _PoolWithStandIns()
    unknown_field = ""
    for _ in range(_UNKNOWN_ENUMS_ALLOWED + 2):
        try:
            message = text_format.Parse(
                source, kind(), descriptor_pool=pool, allow_unknown_field=bool(unknown_field)
            )
        except (text_format.ParseError, DecodeError, ValueError, TypeError) as error:
            cause, (before, word) = str(error), _place_of(error, source)
            if (field := _ENUM_FIELD.search(before)) and word.isidentifier():
                reading.warn(f"unknown enum value {word!r} was left out")
                source = _with_word_replaced(source, word, runs.unknown_enum_stand_in(field[1]))
            elif word and not unknown_field:
                # If the next attempt gets past this word, it was the name of an unknown field.
                unknown_field = word
                if not pool.stood_in:
                    reading.warn(f"unknown fields were left out, such as {word!r}")
            else:
                break
        else:
            for name in pool.stood_in:
                reading.warn(f"contents of unknown type {name!r} were left out")
            return message
    raise Rejected(f"not valid {kind.DESCRIPTOR.name} text: {_brief(cause)}")


def _place_of(error: Exception, source: str) -> tuple[str, str]:
    """Return the text before the position of a parse error, and the word at that position."""
    if not isinstance(error, text_format.ParseError) or not (line := error.GetLine()):
        return "", ""
    start = len(source) - len(source.split("\n", line - 1)[-1]) + (error.GetColumn() or 1) - 1
    word = _WORD.match(source, start)
    return source[:start], word[0] if word else ""


def _with_word_replaced(source: str, name: str, number: int) -> str:
    token = re.compile(rf"{_STRING_OR_COMMENT}|\b({name})\b")
    return token.sub(lambda found: str(number) if found[1] else found[0], source)


def _brief(cause: str) -> str:
    """Shorten a parser's message, which quotes a line that can be the whole file."""
    if found := re.match(r"(\d+):(\d+) : (?:'.*': )?(.*)", cause, re.DOTALL):
        cause = f"line {found[1]}, column {found[2]}: {found[3]}"
    # Text that is not a string may be a secret from the environment, with its quotes lost.
    return re.sub(r"(Expected string|String missing ending quote).*", r"\1", cause)[:_LONGEST_CAUSE]


class _PoolWithStandIns:
    """A descriptor pool that resolves an unknown `Any` type to an empty message."""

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
