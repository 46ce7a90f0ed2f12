"""Telling a message's type from its top-level field names, for JSON and the text format."""

from collections.abc import Collection
from functools import cache

from benchhouse.ingest.options import MessageType
from benchhouse.ingest.readers.reading import Rejected
from benchhouse.ingest.readers.tensorflow.runs import CLASSES
from benchhouse.ingest.schema import Descriptor, Field
from benchhouse.ingest.schema.messages import BenchmarkEntry

# One of these must be there. Names such as "name" and "target" are in all sorts of files.
_TELLING_FIELDS = {
    MessageType.TEST_RESULTS: (
        "entries build_configuration commit_id machine_configuration run_configuration "
        "benchmark_type run_mode tf_version trace_opts traces"
    ),
    MessageType.BENCHMARK_ENTRIES: "entry",
    MessageType.OP_PERFORMANCE_LIST: "op_performance",
    MessageType.OP_INFO: "op",
    MessageType.OP_PERFORMANCE: "op compute_cost",
    MessageType.BENCHMARK_ENTRY: "iters cpu_time wall_time throughput extras metrics op_info",
    MessageType.TRACE_OPTS: " ".join(CLASSES[MessageType.TRACE_OPTS].DESCRIPTOR.fields_by_name),
}


def unknown_enum_stand_in(enum: str) -> int:
    """The number for a value whose name is unknown. An unknown status must not read as OK."""
    return BenchmarkEntry.ERROR if enum == "tensorflow.BenchmarkEntry.Status" else 0


@cache
def fields_by_spelling(descriptor: Descriptor) -> dict[str, Field]:
    """Each field under both its snake_case and its camelCase name."""
    return {name: field for field in descriptor.fields for name in (field.name, field.json_name)}


def checked_type(found: MessageType | None, forced: MessageType | None) -> MessageType | None:
    """Forcing a type settles doubt. It must not drop the fields of a file that leaves none."""
    if found and forced and found is not forced:
        raise Rejected(f"its fields are those of {found}, not {forced}")
    return forced or found


def type_with_fields(scalars: Collection[str], messages: Collection[str]) -> MessageType | None:
    """The type that best fits the names, given those that hold messages and those that don't."""
    best, best_count = None, 0
    for kind, telling in _TELLING_FIELDS.items():
        fields = fields_by_spelling(CLASSES[kind].DESCRIPTOR)
        fitting = {
            field.name
            for name, field in fields.items()
            if name in (messages if field.message_type else scalars)
        }
        if kind is MessageType.BENCHMARK_ENTRY and "name" not in fitting:
            continue
        # TraceOpts has so few fields that a stranger's {"duration": 5, ...} would pass for one.
        needed = 0.75 if kind is MessageType.TRACE_OPTS else 0.5
        enough = len(fitting) >= needed * (len(scalars) + len(messages))
        if enough and len(fitting) > best_count and not fitting.isdisjoint(telling.split()):
            best, best_count = kind, len(fitting)
    return best
