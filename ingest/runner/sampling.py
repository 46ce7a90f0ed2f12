"""The timing loop: warm up, then take samples until their median is known well enough."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from benchhouse.ingest.runner.gpus import Gpu, is_throttled
from benchhouse.ingest.runner.timers import Timer
from benchhouse.ingest.schema.messages import GpuState

# Short calls are timed several to a sample, so that the timer's own cost is a small share of it.
_SAMPLE_SECONDS = 1e-3
_MOST_GROWTH = 10
_FEWEST_SAMPLES = 10
# A few quick samples can agree by chance, inside one quiet or busy spell.
_LEAST_SECONDS = 0.2
_MOST_SAMPLES = 5000
_Z_95 = 1.96


@dataclass(frozen=True)
class Budget:
    """Seconds, but for `precision`, which is a fraction of the median."""

    warmup: float
    max_time: float
    precision: float


@dataclass
class Samples:
    calls_in_each: int
    seconds: list[float] = field(default_factory=list)
    throttled: list[int] = field(default_factory=list)
    gpu_state: GpuState | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def uncertainty(self) -> float:
        """Half of the median's 95% interval, from the ranks, as a fraction of the median."""
        count = len(self.seconds)
        if count < _FEWEST_SAMPLES or self.median <= 0:
            return math.inf
        ordered = sorted(self.seconds)
        rank = math.floor((count - _Z_95 * math.sqrt(count)) / 2)
        return (ordered[-1 - rank] - ordered[rank]) / 2 / self.median


def take_samples(
    timer: Timer, budget: Budget, gpu: Gpu | None, setup: Callable[[], object] | None = None
) -> Samples:
    def seconds(calls: int) -> float:
        if setup:
            setup()
        return timer.seconds(calls)

    samples = Samples(_warm_up(seconds, budget.warmup, timer.batches and setup is None))
    masks, next_look, began = [], _FEWEST_SAMPLES, time.monotonic()
    while len(samples.seconds) < _MOST_SAMPLES:
        samples.seconds.append(seconds(samples.calls_in_each) / samples.calls_in_each)
        masks.append(gpu.throttle_mask() if gpu else None)
        spent = time.monotonic() - began
        if spent >= budget.max_time:
            break
        if spent >= _LEAST_SECONDS and len(samples.seconds) >= next_look:
            if samples.uncertainty <= budget.precision:
                break
            next_look = len(samples.seconds) * 5 // 4
    samples.throttled = [number for number, mask in enumerate(masks) if is_throttled(mask)]
    if gpu:
        samples.gpu_state = gpu.state()
        for mask in set(filter(None, masks)):
            samples.gpu_state.throttle_mask |= mask
    return samples


def _warm_up(seconds: Callable[[int], float], duration: float, batches: bool) -> int:
    """Run for `duration`, and give the number of calls that fill a sample."""
    calls, end = 1, time.monotonic() + duration
    while batches or time.monotonic() < end:
        began = time.monotonic()
        taken = seconds(calls)
        # Events read zero around work that never reaches the stream, however much there is.
        taken = max(taken, (time.monotonic() - began) / _MOST_GROWTH)
        if batches and taken < _SAMPLE_SECONDS:
            growth = 1.2 * _SAMPLE_SECONDS / max(taken, _SAMPLE_SECONDS / _MOST_GROWTH)
            calls = math.ceil(calls * growth)
        elif time.monotonic() >= end:
            break
    return calls
