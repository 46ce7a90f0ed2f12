"""Reading and writing Chrome's trace format, which PyTorch, JAX and TensorFlow all produce.

Its times are in microseconds, and ours in seconds. A lane is one device and stream in a trace.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

KERNEL = "kernel"
_MICROSECONDS = 1e6
# Kineto before PyTorch 1.13 had other names for these.
_CATEGORIES = {"Kernel": KERNEL, "Memcpy": "gpu_memcpy", "Memset": "gpu_memset"}
# TensorFlow's timeline has a process for each stream, and one named "all" that repeats them.
_TIMELINE_LANE = re.compile(r"(.*gpu:\d+)/stream:(\w+)", re.IGNORECASE)
# XLA's profiler has a thread for each stream, and other threads that summarise the same work.
_XLA_DEVICE, _XLA_STREAM = re.compile(r"/device:GPU:\d+"), re.compile(r"Stream #(\d+)")
_TRANSFER = re.compile("mem(cpy|set)", re.IGNORECASE)


class Span(NamedTuple):
    """The fields of a TraceEvent."""

    name: str
    category: str
    start: float
    duration: float
    device: str
    stream: str


class _Lane(NamedTuple):
    device: str
    stream: str
    has_kernels: bool = False


def events_of(events: Iterable[Any]) -> Iterator[Span]:
    """Extract the spans, timed from the first. Each GPU kernel appears once as a `kernel`."""
    names: dict[tuple[str, ...], str] = {}
    begun: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    found: list[tuple[Any, ...]] = []
    texts: dict[Any, Any] = {}  # shares repeated labels, since a trace can have millions
    for event in events:
        if not isinstance(event, dict):
            continue
        phase = event.get("ph")
        if phase not in ("X", "B", "E", "M"):
            continue
        place = str(event.get("pid", "")), str(event.get("tid", ""))
        if phase == "B":
            begun[place].append(event)
            continue
        start, duration = _number(event.get("ts")), _number(event.get("dur"))
        if phase == "E":
            event = begun[place].pop() if begun[place] else {}
            duration = start - (start := _number(event.get("ts")))
        details = event.get("args")
        details = details if isinstance(details, dict) else {}
        if phase == "M":
            if event.get("name") in ("process_name", "thread_name"):
                key = place if event["name"] == "thread_name" else place[:1]
                names[key] = str(details.get("name", ""))
        elif math.isfinite(start) and 0 <= duration < math.inf:
            on_gpu = "stream" in details and "device" in details
            labels = (
                str(event.get("name") or ""),
                str(event.get("cat", "")),
                place,
                (str(details["device"]), str(details["stream"])) if on_gpu else None,
            )
            found.append((start, duration, texts.setdefault(labels, labels)))
    return _spans(found, names)


def _number(value: Any) -> Any:
    """Parse a time. Integers are kept, as a float rounds Unix time to a quarter microsecond."""
    if type(value) is float or (type(value) is int and abs(value) < 2**63):
        return value
    try:
        return float(value) if isinstance(value, str) else math.nan
    except ValueError:
        return math.nan


def _spans(found: Sequence[tuple[Any, ...]], names: dict[tuple[str, ...], str]) -> Iterator[Span]:
    origin = min((start for start, _, _ in found), default=0)
    summed = {
        m[1] for name in names.values() if (m := _TIMELINE_LANE.match(name)) and m[2] == "all"
    }
    described: dict[int, tuple[str, str, str, str]] = {}
    for start, duration, labels in found:
        if id(labels) not in described:
            name, category, place, gpu = labels
            lane = _Lane(*gpu) if gpu else _lane(place, names, summed)
            if lane.has_kernels:
                transfer = _TRANSFER.match(name)
                category = f"gpu_{transfer[0].lower()}" if transfer else KERNEL
            category = _CATEGORIES.get(category, category)
            cleaned = (
                text.encode(errors="replace").decode() for text in (name, category, *lane[:2])
            )
            described[id(labels)] = tuple(cleaned)  # type: ignore[assignment]
        name, category, device, stream = described[id(labels)]
        seconds = (start - origin) / _MICROSECONDS, duration / _MICROSECONDS
        yield Span(name, category, *seconds, device, stream)


def _lane(place: tuple[str, str], names: dict[tuple[str, ...], str], summed: set[str]) -> _Lane:
    process, thread = names.get(place[:1], ""), names.get(place, place[1])
    if lane := _TIMELINE_LANE.match(process):
        return _Lane(lane[1], lane[2], lane[2] == "all" or lane[1] not in summed)
    if (device := _XLA_DEVICE.match(process)) and (stream := _XLA_STREAM.match(thread)):
        return _Lane(device[0], stream[1], has_kernels=True)
    return _Lane(process.removesuffix(" Compute"), thread)


def as_document(spans: Iterable[Any]) -> dict[str, Any]:
    """Build a trace that Perfetto can open from objects that have the fields of a Span."""
    events: list[dict[str, Any]] = []
    numbers: dict[tuple[str, ...], int] = {}
    for span in spans:
        lane = {}
        for field, kind, key in (
            ("pid", "process_name", (span.device,)),
            ("tid", "thread_name", (span.device, span.stream)),
        ):
            is_new = key not in numbers
            lane[field] = numbers.setdefault(key, len(numbers) + 1)
            if is_new:
                events.append({"ph": "M", "name": kind, **lane, "args": {"name": key[-1]}})
        times = {"ts": span.start * _MICROSECONDS, "dur": span.duration * _MICROSECONDS}
        if all(map(math.isfinite, times.values())):
            events.append({"ph": "X", "name": span.name, "cat": span.category, **lane, **times})
    return {"traceEvents": events}
