"""The most that one file may hold. Parsed, a small item takes a hundred times its bytes.

The limits are checked before parsing where that is possible, so that a refusal is quick.
"""

from contextlib import suppress
from itertools import islice

from benchhouse.ingest.readers.reading import Rejected
from benchhouse.ingest.schema.messages import TestResults
from benchhouse.ingest.schema.wire import field_spans, payload_of

MOST_RUNS = 100_000
MOST_ENTRIES = 1_000_000
MOST_SAMPLES = 10_000_000
MOST_EVENTS = 5_000_000
# Of JSON and protobuf: objects and lists or messages, and values.
MOST_OBJECTS, MOST_VALUES = 3_000_000, 20_000_000
# Of tables, logs and protobuf's text format.
MOST_LINES, MOST_CELLS = 5_000_000, 50_000_000
_FIELDS_SAMPLED, _MESSAGES_SAMPLED, _LEVELS_SAMPLED = 5000, 4, 5


def refuse_over(most: int, count: float, what: str) -> None:
    if count > most:
        raise Rejected(f"it has more than {most:,} {what}, which is the limit; split it")


def check_nested_text(text: bytes) -> None:
    """Check JSON or protobuf's text format. Brackets and commas in strings are counted too."""
    if len(text) > MOST_OBJECTS:
        refuse_over(MOST_OBJECTS, text.count(b"{") + text.count(b"["), "objects and lists")
        refuse_over(MOST_VALUES, text.count(b","), "values")


def check_text_format(text: bytes) -> None:
    """Its parser is slow, and a file has one run, so samples are counted by their separators."""
    check_nested_text(text)
    if len(text) > MOST_SAMPLES:
        refuse_over(MOST_SAMPLES, max(map(text.count, (b"samples", b","))), "samples in one run")


def check_lines(text: bytes) -> None:
    if len(text) > MOST_LINES:
        refuse_over(MOST_LINES, max(text.count(b"\n"), text.count(b"\r")), "lines")
        refuse_over(MOST_CELLS, max(map(text.count, b",;\t")), "cells")


def check_wire(data: bytes) -> None:
    """Check a binary message of any type, by an estimate from the start of each of its lists."""
    if len(data) > MOST_OBJECTS:
        refuse_over(MOST_VALUES, _fields_in(memoryview(data), _LEVELS_SAMPLED), "fields")


def _fields_in(message: memoryview, levels: int) -> float:
    spans: list[tuple[int, int, int]] = []
    with suppress(EOFError, ValueError):
        spans = list(islice(field_spans(message), _FIELDS_SAMPLED))
    # Text and packed numbers seldom parse as fields, and a field's number is never 0.
    if not (spans and all(number for number, _, _ in spans)):
        return 0
    scale = len(message) / spans[-1][2]
    refuse_over(MOST_OBJECTS, len(spans) * scale, "entries or other items in one list")
    parts = [message[start:end] for _, start, end in spans] if levels else []
    largest = sorted(parts, key=len)[-_MESSAGES_SAMPLED:]
    inner = sum(_fields_in(payload_of(part), levels - 1) for part in largest)
    return len(spans) * scale + (inner and inner * len(message) / sum(map(len, largest)))


def check_run(run: TestResults, size: int) -> None:
    """`size` is the run's in bytes, of which a sample takes eight."""
    entries = run.entries.entry
    refuse_over(MOST_ENTRIES, len(entries), "entries in one run")
    refuse_over(MOST_EVENTS, sum(len(trace.events) for trace in run.traces), "trace events")
    if size > 8 * MOST_SAMPLES:
        counts = (len(e.samples) + sum(len(m.samples) for m in e.metrics) for e in entries)
        refuse_over(MOST_SAMPLES, sum(counts), "samples in one run")
