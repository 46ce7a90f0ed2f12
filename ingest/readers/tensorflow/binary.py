"""TensorFlow's messages in protobuf's wire format, which does not say what type it holds.

Almost any bytes parse as several types, because a field of the wrong shape is kept as an
unknown one. So a type is ruled out when it would have to do that, or when its names would be
a nested message read as text. Of the types left, the one that knows the most bytes is taken.
"""

from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import islice

from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from benchhouse.ingest.options import Encoding, MessageType
from benchhouse.ingest.readers.reading import Reading, Rejected
from benchhouse.ingest.readers.tensorflow.runs import CLASSES, TOO_DEEP, as_run
from benchhouse.ingest.schema import Descriptor, is_map, is_repeated
from benchhouse.ingest.schema.messages import (
    BenchmarkEntries,
    BenchmarkEntry,
    TestResults,
    TraceOpts,
)
from benchhouse.ingest.schema.wire import field_spans

_NAME_FIELDS = ("target", "name", "node", "op")
_ONCE_IN_A_RUN = (TestResults.COMMIT_ID_FIELD_NUMBER, TestResults.START_TIME_FIELD_NUMBER)
_LEVELS_INSPECTED = 3
_MOST_FIELDS_WALKED = 10**6
_FIRST_TAG = b"\n"  # field 1, delimited: how most of these messages start
_OPENING_TAGS = tuple(bytes([number << 3 | 2]) for number in (1, 2, 3, 4))  # if field 1 is unset


def read(data: bytes, forced: MessageType | None) -> Reading:
    message, _, errors = _identify(data, forced)
    if isinstance(message, TestResults) and _is_several_runs(data):
        raise Rejected("several runs joined end to end, which protobuf would merge into one")
    if message is not None:
        return Reading([as_run(message, Encoding.BINARY, data)])
    wanted = forced or "benchmark message"
    if data.startswith(_OPENING_TAGS) and _runs_past_its_end(data):
        raise Rejected(f"cut short: a protobuf field runs past the end, at byte {len(data)}")
    if _has_only_its_first_field(data):
        raise Rejected("cut short, or a bare name with no entries; --type says what it is")
    if any("depth" in error.lower() for error in errors):
        raise Rejected(TOO_DEEP)
    if data.startswith(_OPENING_TAGS):
        raise Rejected(f"not a valid {wanted}: damaged, {TOO_DEEP}, or of another type")
    raise Rejected(f"binary data that is not a {wanted}")


def read_if_exact(data: bytes, forced: MessageType | None) -> Reading | None:
    """Read data that also looks like text, if every byte of it is accounted for."""
    if not data.startswith(_FIRST_TAG):
        return None
    message, share, _ = _identify(data, forced)
    if message is None or share < 1:
        return None
    return Reading([as_run(message, Encoding.BINARY, data)])


def is_cut_short(data: bytes) -> bool:
    """Whether printable bytes are the start of a message: a text would end its last line."""
    return data.startswith(_FIRST_TAG) and not data.endswith(b"\n") and _runs_past_its_end(data)


def _identify(data: bytes, forced: MessageType | None) -> tuple[Message | None, float, list[str]]:
    best, best_share, errors = None, 0.0, []
    for kind in [forced] if forced else MessageType:
        try:
            message = CLASSES[kind].FromString(data)
        except DecodeError as error:
            errors.append(str(error))
            continue
        if isinstance(message, TestResults) and _has_named_entry(message.entries):
            parts = [message, message.entries, message.entries.entry[0]]  # evidence enough
        else:
            parts = list(_sample(message, _LEVELS_INSPECTED))
        if not message.ListFields() or any(map(_has_misfit_field, parts)):
            continue
        if forced:
            return message, 1, errors
        if not _has_real_names(message, parts):
            continue
        if isinstance(message, TestResults) and _has_named_entry(message.entries):
            return message, 1, errors  # the usual case, settled without a second pass
        share = _known_share(message)
        if share > best_share and share >= _least_share(message):
            best, best_share = message, share
        if best_share >= 1:
            break
    return best, best_share, errors


def _sample(message: Message, levels: int) -> Iterator[Message]:
    """The message and its descendants, taking only the first of each list."""
    yield message
    for field, value in message.ListFields() if levels > 1 else ():
        if field.message_type is not None and not is_map(field):
            yield from _sample(value[0] if is_repeated(field) else value, levels - 1)


def _has_misfit_field(message: Message) -> bool:
    """A newer schema adds numbers. It never gives a known number another wire type."""
    known = message.DESCRIPTOR.fields_by_number
    unknown = UnknownFieldSet(message)
    return any(unknown[i].field_number in known for i in range(len(unknown)))


def _has_real_names(message: Message, parts: list[Message]) -> bool:
    if isinstance(message, TraceOpts):
        return True
    values = (getattr(part, field) for part in parts for field in _name_fields(part.DESCRIPTOR))
    names = list(filter(None, values))
    if isinstance(message, TestResults):
        if [field.number for field, _ in message.ListFields()] == [1]:
            return False  # the same bytes as any other message that has only its first field
        if message.HasField("trace_opts") or message.traces:
            names.append("trace")
    elif len(parts) == 1 and [field.number for field, _ in message.ListFields()] == [1]:
        return False
    return bool(names) and all(name[0] >= " " or name[0] in "\t\x1b" for name in names)


@cache
def _name_fields(descriptor: Descriptor) -> list[str]:
    texts = (field for field in descriptor.fields if field.type == field.TYPE_STRING)
    return [field.name for field in texts if field.name in _NAME_FIELDS]


def _has_named_entry(entries: BenchmarkEntries) -> bool:
    return bool(entries.entry and entries.entry[0].name)


def _least_share(message: Message) -> float:
    if isinstance(message, TraceOpts):
        return 0.75  # it has no names to vouch for it
    entry = message.entry[0] if isinstance(message, BenchmarkEntries) else message
    measured = isinstance(entry, BenchmarkEntry) and (entry.wall_time or entry.metrics)
    return 0 if measured else 0.5


def _known_share(message: Message) -> float:
    known = type(message)()
    known.CopyFrom(message)
    known.DiscardUnknownFields()
    return known.ByteSize() / message.ByteSize()


def _is_several_runs(data: bytes) -> bool:
    numbers = [number for number, _, _ in field_spans(data)]
    return any(numbers.count(number) > 1 for number in _ONCE_IN_A_RUN)


def _has_only_its_first_field(data: bytes) -> bool:
    try:
        run = TestResults.FromString(data)
    except DecodeError:
        return False
    return run == TestResults(target=run.target) and run.target.isprintable()


def _runs_past_its_end(data: bytes) -> bool:
    try:
        deque(islice(field_spans(data), _MOST_FIELDS_WALKED), maxlen=0)
    except (EOFError, ValueError) as error:
        return isinstance(error, EOFError)
    return False
