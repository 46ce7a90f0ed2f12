"""What the Benchmark class needs from TensorFlow's graph sessions."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from benchhouse.ingest.runner.reports import say
from benchhouse.ingest.runner.tracing import as_trace, options_now, trace_calls
from benchhouse.ingest.runner.tracing.profilers import SessionProfiler
from benchhouse.ingest.schema.messages import Trace, TraceOpts


@dataclass
class Inspection:
    memory: dict[str, int] = field(default_factory=dict)
    timeline: str | None = None
    trace: Trace | None = None


def inspect(
    sess: Any, op: Any, feed_dict: Any, name: str, store_trace: bool, store_memory_usage: bool
) -> Inspection:
    """Run an op once more, untimed, to record its trace or its memory use if those are wanted."""
    found, options = Inspection(), options_now()
    if "tensorflow" not in sys.modules:
        if store_trace or store_memory_usage or options is not None:
            say(f"{name}: no trace or memory use is stored, since TensorFlow is not loaded")
        return found
    if store_trace or store_memory_usage:
        profiler = SessionProfiler(sess, op, feed_dict)
        profiler.run()
        if store_trace:
            found.timeline = profiler.timeline().generate_chrome_trace_format()
            everything = TraceOpts(use_kernel_profiler=True, use_gpu_profiler=True)
            found.trace = as_trace(json.loads(found.timeline), everything, [])
        if store_memory_usage:
            peaks = profiler.timeline().analyze_step_stats(show_memory=True).allocator_maximums
            found.memory = {
                f"allocator_maximum_num_bytes_{allocator}": peak.num_bytes
                for allocator, peak in peaks.items()
            }
    if options is not None:
        profiler = SessionProfiler(sess, op, feed_dict)
        found.trace = trace_calls(profiler.run, options, profiler)
    return found


def evaluate(tensors: Any, cached_session: Callable[[], Any] | None) -> Any:
    tf = import_module("tensorflow")
    if session := tf.compat.v1.get_default_session():
        return session.run(tensors)
    if tf.executing_eagerly():
        return tf.nest.map_structure(lambda t: t.numpy() if hasattr(t, "numpy") else t, tensors)
    with (cached_session or tf.compat.v1.Session)() as session:
        return session.run(tensors)
