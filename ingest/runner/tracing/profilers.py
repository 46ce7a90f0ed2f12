"""The frameworks' own profilers. Each produces a Chrome trace with a marker for every step."""

import gzip
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from benchhouse.ingest.schema.messages import TraceOpts

STEP = "benchhouse_step"
Event = dict[str, Any]
# The levels of XLA's host tracer, which JAX and TensorFlow share.
_MARKS_ONLY, _OPERATIONS, _VERBOSE = 1, 2, 3


class Profiler:
    """`recording` surrounds the whole trace and `step` each call. `document` is the result."""

    name = ""
    without_kernels = "no GPU kernel was seen"

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.document: dict[str, Any] = {"traceEvents": []}

    def recording(self, options: TraceOpts) -> AbstractContextManager[object]:
        raise NotImplementedError

    def step(self) -> AbstractContextManager[object]:
        raise NotImplementedError

    def _keep(self, wanted: Callable[[Event], bool]) -> None:
        events = self.document["traceEvents"]
        self.document["traceEvents"] = [e for e in events if e.get("name") == STEP or wanted(e)]


class _TorchProfiler(Profiler):
    name = "torch"

    @contextmanager
    def recording(self, options: TraceOpts) -> Iterator[None]:
        api = import_module("torch.profiler")
        # The step markers are host events, so host events are always recorded.
        activities = [api.ProfilerActivity.CPU]
        if options.use_gpu_profiler and api.ProfilerActivity.CUDA in api.supported_activities():
            activities.append(api.ProfilerActivity.CUDA)
        verbose = options.use_extended_profiler
        with api.profile(
            activities=activities,
            record_shapes=verbose,
            profile_memory=verbose,
            with_stack=verbose,
        ) as profile:
            yield
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trace.json")
            profile.export_chrome_trace(str(path))
            self.document = json.loads(path.read_bytes().decode(errors="replace"), strict=False)
        dropped = ["Trace"] if options.use_kernel_profiler or verbose else ["Trace", "cpu_op"]
        self._keep(lambda event: event.get("cat") not in dropped)

    def step(self) -> Any:
        return import_module("torch.profiler").record_function(STEP)


class _XlaProfiler(Profiler):
    def _host_level(self, options: TraceOpts) -> int:
        if options.use_extended_profiler:
            return _VERBOSE
        return _OPERATIONS if options.use_kernel_profiler else _MARKS_ONLY

    def _keep_what_was_asked(self, options: TraceOpts) -> None:
        """Drop events that were not asked for. XLA records some host and GPU events regardless."""
        devices = {
            event["pid"]
            for event in self.document["traceEvents"]
            if event.get("name") == "process_name" and event["args"]["name"].startswith("/device:")
        }
        names = (str(event.get("name")) for event in self.document["traceEvents"])
        if options.use_extended_profiler and not any(name.startswith("$") for name in names):
            self.notes.append(f"use_extended_profiler: {self.name} recorded no Python calls")
        keep_host = self._host_level(options) > _MARKS_ONLY
        self._keep(
            lambda event: (
                event.get("ph") == "M"
                or (options.use_gpu_profiler if event.get("pid") in devices else keep_host)
            )
        )


class _JaxProfiler(_XlaProfiler):
    name = "jax"

    @contextmanager
    def recording(self, options: TraceOpts) -> Iterator[None]:
        api = import_module("jax.profiler")
        settings = api.ProfileOptions()
        settings.host_tracer_level = self._host_level(options)
        settings.python_tracer_level = int(options.use_extended_profiler)
        with tempfile.TemporaryDirectory() as folder:
            with api.trace(folder, profiler_options=settings):
                yield
            (path,) = Path(folder).rglob("*.trace.json.gz")
            self.document = json.loads(gzip.decompress(path.read_bytes()))
        self._keep_what_was_asked(options)

    def step(self) -> Any:
        return import_module("jax.profiler").TraceAnnotation(STEP)


class _TensorFlowProfiler(_XlaProfiler):
    name = "tensorflow"

    @contextmanager
    def recording(self, options: TraceOpts) -> Iterator[None]:
        api = import_module("tensorflow").profiler.experimental
        settings = api.ProfilerOptions(
            host_tracer_level=self._host_level(options),
            python_tracer_level=int(options.use_extended_profiler),
            device_tracer_level=int(options.use_gpu_profiler),
        )
        with tempfile.TemporaryDirectory() as folder:
            with api.Profile(folder, settings):
                yield
            (path,) = Path(folder).rglob("*.xplane.pb")
            schema = import_module("tensorflow.tsl.profiler.protobuf.xplane_pb2")
            planes = schema.XSpace.FromString(path.read_bytes()).planes
        self.document = {"traceEvents": list(_plane_events(planes))}
        self._keep_what_was_asked(options)

    def step(self) -> Any:
        return import_module("tensorflow").profiler.experimental.Trace(STEP)


def _plane_events(planes: Any) -> Iterator[Event]:
    """Convert TensorFlow's format, in which a plane is a device and a line a thread or stream."""
    for pid, plane in enumerate(planes, 1):
        yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": plane.name}}
        for tid, line in enumerate(plane.lines, 1):
            lane = {"pid": pid, "tid": tid}
            yield {"ph": "M", "name": "thread_name", **lane, "args": {"name": line.name}}
            for event in line.events:
                name = plane.event_metadata[event.metadata_id].name
                start = line.timestamp_ns / 1e3 + event.offset_ps / 1e6
                yield {"ph": "X", "name": name, **lane, "ts": start, "dur": event.duration_ps / 1e6}


class SessionProfiler(Profiler):
    """Records a TensorFlow session's step statistics. `run` is the call to trace."""

    name = "session"

    def __init__(self, sess: Any, op: Any, feed_dict: Any) -> None:
        super().__init__()
        self._api = import_module("tensorflow").compat.v1
        self._run = partial(sess.run, op, feed_dict=feed_dict)
        self._statistics: list[Any] = []
        self._level = self._api.RunOptions.FULL_TRACE
        self._began = 0.0

    def run(self) -> None:
        metadata = self._api.RunMetadata()
        self._run(options=self._api.RunOptions(trace_level=self._level), run_metadata=metadata)
        self._statistics.append(metadata.step_stats)

    def timeline(self) -> Any:
        """Merge all runs so far into a TensorFlow Timeline with one lane for each device."""
        merged = type(self._statistics[0])()
        lanes: dict[str, Any] = {}
        for device in (device for step in self._statistics for device in step.dev_stats):
            if device.device not in lanes:
                lanes[device.device] = merged.dev_stats.add()
            lanes[device.device].MergeFrom(device)
        return import_module("tensorflow.python.client.timeline").Timeline(merged)

    @contextmanager
    def recording(self, options: TraceOpts) -> Iterator[None]:
        if not options.use_gpu_profiler:
            self._level = self._api.RunOptions.SOFTWARE_TRACE
        yield
        verbose = options.use_extended_profiler
        text = self.timeline().generate_chrome_trace_format(
            show_dataflow=verbose, show_memory=verbose
        )
        self.document = json.loads(text)
        self._keep(lambda _: options.use_kernel_profiler or options.use_gpu_profiler or verbose)
        self.document["traceEvents"].append({"name": STEP, "ts": self._began * 1e6})

    @contextmanager
    def step(self) -> Iterator[None]:
        self._began = self._began or time.time()  # the statistics are in Unix time
        yield


FRAMEWORK_PROFILERS: dict[str, Callable[[], Profiler]] = {
    "torch": _TorchProfiler,
    "jax": _JaxProfiler,
    "tensorflow": _TensorFlowProfiler,
}
