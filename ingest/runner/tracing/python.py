"""Profiling Python code, either every call through the profile hook or by sampling the stack."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack
from types import FrameType
from typing import Any

from benchhouse.ingest.runner.tracing.profilers import STEP, Event, Profiler
from benchhouse.ingest.schema.messages import TraceOpts

_MOST_EVENTS = 200_000
_SAMPLE_SECONDS = 1e-3
_OWN_FOLDER = str(Path(__file__).parent.parent)
# These events get a process id that no profiler uses, and a thread id for each kind of event.
_PROCESS = 9_000_000
_ROWS = {"step": 1, "native_call": 2, "python_function": 2, "sample": 3}


def span(name: str, category: str, start: float, seconds: float) -> Event:
    lane = {"pid": _PROCESS, "tid": _ROWS[category]}
    times = {"ts": start * 1e6, "dur": seconds * 1e6}
    return {"ph": "X", "name": name, "cat": category, **lane, **times}


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_OWN_FOLDER)


def _function_name(frame: FrameType) -> str:
    code = frame.f_code
    return f"{code.co_qualname} ({Path(code.co_filename).name}:{code.co_firstlineno})"


class PythonProfiler(Profiler):
    name = "python"
    without_kernels = "Python's profiler cannot see a GPU; for CuPy, use Nsight Systems"

    @contextmanager
    def recording(self, options: TraceOpts) -> Iterator[None]:
        self._options = options
        yield
        if len(self.document["traceEvents"]) >= _MOST_EVENTS:
            self.notes.append(f"only the first {_MOST_EVENTS:,} calls were recorded")

    @contextmanager
    def step(self) -> Iterator[None]:
        events, open_calls = self.document["traceEvents"], []
        natives, functions = self._options.use_kernel_profiler, self._options.use_extended_profiler

        def hook(frame: FrameType, event: str, callee: Any) -> None:
            now = time.perf_counter()
            if event in ("call", "c_call"):
                open_calls.append(now)
            elif open_calls:
                start = open_calls.pop()
                if _is_ours(frame) or len(events) >= _MOST_EVENTS:
                    return
                if event != "return" and natives:
                    name = getattr(callee, "__qualname__", repr(callee))
                    events.append(span(name, "native_call", start, now - start))
                elif event == "return" and functions:
                    name = _function_name(frame)
                    events.append(span(name, "python_function", start, now - start))

        events.append({"name": STEP, "ts": time.perf_counter() * 1e6})
        earlier = sys.getprofile()
        sys.setprofile(hook if natives or functions else earlier)
        try:
            yield
        finally:
            sys.setprofile(earlier)


class Sampler:
    """Samples the stack above the frame `base` from another thread, as often as the GIL allows."""

    def __init__(self, base: FrameType) -> None:
        self._base = base
        self._thread = threading.get_ident()
        self._stacks: list[tuple[float, list[str]]] = []

    @contextmanager
    def sampling(self) -> Iterator[None]:
        done, interval = threading.Event(), sys.getswitchinterval()

        def watch() -> None:
            while not done.wait(_SAMPLE_SECONDS):
                self._stacks.append((time.perf_counter(), self._stack()))

        watcher = threading.Thread(target=watch, daemon=True)
        sys.setswitchinterval(_SAMPLE_SECONDS)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            sys.setswitchinterval(interval)

    def _stack(self) -> list[str]:
        stack = (frame for frame, _ in walk_stack(sys._current_frames()[self._thread]))
        frames = list(takewhile(lambda frame: frame is not self._base, stack))
        # Between calls, the stack shows only the profiler starting and stopping.
        in_a_call = frames and frames[-1].f_code.co_name in ("call", "run")
        return [_function_name(f) for f in reversed(frames) if in_a_call and not _is_ours(f)]

    def spans(self, shift: float) -> Iterator[Event]:
        """Yield a span for each time that a function stayed on the stack in consecutive samples."""
        active: list[tuple[str, float]] = []
        last = self._stacks[-1][0] + _SAMPLE_SECONDS if self._stacks else 0.0
        for now, stack in [*self._stacks, (last, [])]:
            pairs = zip(active, stack, strict=False)
            kept = len(list(takewhile(lambda pair: pair[0][0] == pair[1], pairs)))
            for name, start in active[kept:]:
                yield span(name, "sample", start + shift, now - start)
            active[kept:] = [(name, now) for name in stack[kept:]]
