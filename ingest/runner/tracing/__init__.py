"""Tracing a benchmark in extra, untimed calls. docs/runner.md explains each TraceOpts switch."""

import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from benchhouse.ingest.runner.reports import TRACE_VARIABLE, say
from benchhouse.ingest.runner.tracing.profilers import (
    FRAMEWORK_PROFILERS,
    STEP,
    Profiler,
    SessionProfiler,
)
from benchhouse.ingest.runner.tracing.python import PythonProfiler, Sampler, span
from benchhouse.ingest.schema.chrome_trace import KERNEL, events_of
from benchhouse.ingest.schema.messages import Trace, TraceOpts
from benchhouse.warehouse.core.errors import UsageError

SWITCHES = ("step", "kernel", "extended", "gpu", "sample")
_PROFILERS: dict[str, Callable[[], Profiler]] = {**FRAMEWORK_PROFILERS, "python": PythonProfiler}
_MOST_STEPS = 1000


def parse_options(text: str) -> TraceOpts:
    """Parse trace options such as "step,kernel,duration=0.5"."""
    options = TraceOpts()
    for word in map(str.strip, text.split(",")):
        if word in SWITCHES:
            setattr(options, f"use_{word}_profiler", True)
            continue
        try:
            options.duration = float(word.removeprefix("duration="))
        except ValueError:
            options.duration = math.nan
        if not (word.startswith("duration=") and 0 <= options.duration < math.inf):
            raise UsageError(f"trace: {word!r} is not {', '.join(SWITCHES)} or duration=SECONDS")
    return options


def options_now() -> TraceOpts | None:
    """The options that `benchhouse run --trace` has set for every benchmark, if any."""
    text = os.environ.get(TRACE_VARIABLE)
    return parse_options(text) if text else None


def checked_options(trace: object, profiler: str | None) -> TraceOpts | None:
    if profiler is not None and profiler not in _PROFILERS:
        raise UsageError(f"profiler {profiler!r} is not one of {', '.join(_PROFILERS)}")
    if isinstance(trace, TraceOpts):
        return trace
    if not isinstance(trace, str | None):
        raise UsageError('trace takes a TraceOpts, or words such as "step,kernel"')
    return options_now() if trace is None else parse_options(trace)


def framework_of(result: Any, timed_with: str | None) -> str:
    """Choose a profiler: that of the timer's framework, the result's, or the only one loaded."""
    if isinstance(result, list | tuple) and result:
        result = result[0]
    package = type(result).__module__.partition(".")[0]
    loaded = [name for name in FRAMEWORK_PROFILERS if name in sys.modules]
    if timed_with or package in (*loaded, "numpy", "cupy"):
        framework = timed_with or package
        return framework if framework in loaded else "python"
    return loaded[0] if len(loaded) == 1 else "python"


def trace_session(
    sess: Any, op: Any, feed_dict: Any, name: str, store_trace: bool, store_memory_usage: bool
) -> tuple[Trace | None, str | None, dict[str, int]]:
    """Return a TensorFlow op's trace, timeline and peak memory, each only if it was asked for."""
    trace, timeline, peaks, options = None, None, {}, options_now()
    if "tensorflow" not in sys.modules:
        if store_trace or store_memory_usage or options is not None:
            say(f"{name}: no trace or memory use is stored, since TensorFlow is not loaded")
        return None, None, {}
    if store_trace or store_memory_usage:
        profiler = SessionProfiler(sess, op, feed_dict)
        profiler.run()
        if store_trace:
            timeline = profiler.timeline().generate_chrome_trace_format()
            everything = TraceOpts(use_kernel_profiler=True, use_gpu_profiler=True)
            trace = _as_trace(json.loads(timeline), everything, [])
        if store_memory_usage:
            peaks = profiler.timeline().analyze_step_stats(show_memory=True).allocator_maximums
    if options is not None:
        profiler = SessionProfiler(sess, op, feed_dict)
        trace = trace_calls(profiler.run, options, profiler)
    memory = {f"allocator_maximum_num_bytes_{key}": peak.num_bytes for key, peak in peaks.items()}
    return trace, timeline, memory


def trace_calls(
    call: Callable[[], object],
    options: TraceOpts,
    profiler: Profiler | str,
    setup: Callable[[], object] | None = None,
) -> Trace:
    """Trace some calls. If the profiler fails, the trace is empty and has a note that says why."""
    cause = "no profiler is switched on"
    if any(getattr(options, f"use_{switch}_profiler") for switch in SWITCHES):
        try:
            chosen = _PROFILERS[profiler]() if isinstance(profiler, str) else profiler
            return _record(call, options, chosen, setup)
        except Exception as error:
            cause = repr(error)
    return _as_trace({"traceEvents": []}, options, [f"nothing was recorded: {cause}"])


def _record(
    call: Callable[[], object],
    options: TraceOpts,
    profiler: Profiler,
    setup: Callable[[], object] | None,
) -> Trace:
    steps: list[tuple[float, float]] = []
    sampler = Sampler(sys._getframe())
    if setup:
        setup()
    with ExitStack() as stack:
        if options.use_sample_profiler:
            stack.enter_context(sampler.sampling())
        stack.enter_context(profiler.recording(options))
        while not steps or (len(steps) < _MOST_STEPS and _elapsed(steps) < options.duration):
            if setup and steps:
                setup()
            with profiler.step():
                start = time.perf_counter()
                call()
                steps.append((start, time.perf_counter()))
    document = profiler.document
    # The profiler has its own clock. Its marker of the first step gives the offset from ours.
    marks = [event["ts"] for event in document["traceEvents"] if event.get("name") == STEP]
    shift = min(marks, default=0) / 1e6 - steps[0][0]
    document["traceEvents"] = [e for e in document["traceEvents"] if e and e.get("name") != STEP]
    if options.use_step_profiler:
        document["traceEvents"] += (
            span("step", "step", start + shift, end - start) for start, end in steps
        )
    document["traceEvents"] += sampler.spans(shift)
    categories = {event.category for event in events_of(document["traceEvents"])}
    notes = list(profiler.notes)
    if _elapsed(steps) < options.duration:
        notes.append(f"duration: stopped at {len(steps):,} calls, after {_elapsed(steps):.3g} s")
    notes += _unmet_switches(options, categories, profiler)
    if setup and len(steps) > 1:
        notes.append("duration: the work of `setup` is in the trace too, between the steps")
    return _as_trace(document, options, notes)


def _elapsed(steps: Sequence[tuple[float, float]]) -> float:
    return steps[-1][1] - steps[0][0]


def _unmet_switches(options: TraceOpts, categories: set[str], profiler: Profiler) -> Iterator[str]:
    if options.use_kernel_profiler and categories <= {"step", "sample"}:
        yield f"use_kernel_profiler: the {profiler.name} profiler saw no operation"
    if options.use_gpu_profiler and KERNEL not in categories:
        yield f"use_gpu_profiler: {profiler.without_kernels}"
    if options.use_sample_profiler and "sample" not in categories:
        yield "use_sample_profiler: the call ended before the first sample; set a duration"


def _as_trace(document: dict[str, Any], options: TraceOpts, notes: Sequence[str]) -> Trace:
    asked = {field.name: value for field, value in options.ListFields()}
    described = document | {"benchhouse": {"trace_opts": asked, "notes": notes}}
    trace = Trace(options=options, notes=notes, chrome_json=json.dumps(described).encode())
    for event in events_of(document["traceEvents"]):
        trace.events.add(**event._asdict())
    return trace
