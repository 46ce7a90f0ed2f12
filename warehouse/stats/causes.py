"""Deciding which steps have one cause, and between which commits that lies.

A cause at place `p` lies after the point `p - 1`, up to and including the point `p`. Each step has
a cost for each place, which is minus twice the logarithm of the place's likelihood.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from benchhouse.warehouse.stats.arrays import Floats

# A range has the places that cost at most this much more than the best, which is odds of 1 in 20.
_IN_RANGE = 6.0
# What putting two steps in one place may cost: for steps that plainly coincide, for steps of one
# family, and for steps of one benchmark. The last allows for one outlier next to the step.
_PLAINLY, _IN_A_FAMILY, _IN_A_BENCHMARK = 3.0, 10.0, 13.0
# In a history where other causes cover more than this share of the places, coinciding says little.
_BUSY = 1 / 3
_SIMILAR_SIZE, _FAR_SMALLER = 1.5, 3


class Evidence(NamedTuple):
    """One step. `costs` are those of the places from `start` on. `size` is its absolute size."""

    series: Hashable
    benchmark: Hashable
    family: Hashable
    size: float
    start: int
    costs: Floats


@dataclass(frozen=True)
class Cause:
    """`members` are positions in the list of steps. `costs` is the sum over `parts` of them."""

    members: tuple[int, ...]
    series: frozenset[Hashable]
    log_sizes: float
    start: int
    costs: Floats
    parts: int = 1

    @cached_property
    def tempered(self) -> Floats:
        """Benchmarks share the noise of their runs, so they are not independent evidence."""
        return np.asarray((self.costs - self.costs.min()) / math.sqrt(self.parts))

    @cached_property
    def places(self) -> range:
        likely = np.flatnonzero(self.tempered <= _IN_RANGE)
        return range(self.start + int(likely[0]), self.start + int(likely[-1]) + 1)

    @cached_property
    def end(self) -> int:
        return self.start + len(self.costs)

    def size_gap(self, other: "Cause") -> float:
        return abs(self.log_sizes / len(self.members) - other.log_sizes / len(other.members))

    def cost_of_joining(self, other: "Cause") -> float:
        """The two must have costs for some of the same places."""
        if not self.series.isdisjoint(other.series):
            return math.inf
        start, end = max(self.start, other.start), min(self.end, other.end)
        own, theirs = (c.tempered[start - c.start : end - c.start] for c in (self, other))
        return float((own + theirs).min())


def _joined(causes: Sequence[Cause]) -> Cause:
    if len(causes) == 1:
        return causes[0]
    start, end = min(c.start for c in causes), max(c.end for c in causes)
    # Beyond a step's reach, a place costs a little more than the furthest one within it.
    slopes, costs = np.zeros(end - start + 1), np.zeros(end - start)
    for cause in causes:
        low, high = cause.start - start, cause.end - start
        costs[low:high] += cause.costs
        slopes[0] += (left := cause.costs[0] + _IN_A_BENCHMARK)
        slopes[low] -= left
        slopes[high] += cause.costs[-1] + _IN_A_BENCHMARK
    return Cause(
        members=tuple(member for cause in causes for member in cause.members),
        series=frozenset().union(*(cause.series for cause in causes)),
        log_sizes=sum(cause.log_sizes for cause in causes),
        start=start,
        costs=costs + np.cumsum(slopes)[:-1],
        parts=sum(cause.parts for cause in causes),
    )


def _merged(causes: Iterable[Cause], limit: Callable[[Cause, Cause], float]) -> list[Cause]:
    """Join each cause to the one that it fits best, if that costs no more than `limit` says.

    Large and well-placed causes go first, so that a vague one has all of them to choose from.
    """
    merged: list[Cause] = []
    for cause in sorted(causes, key=lambda c: (-c.parts, len(c.places), -c.log_sizes, c.members)):
        fits = [
            (cost + other.size_gap(cause), number)
            for number, other in enumerate(merged)
            if other.start < cause.end and cause.start < other.end
            if (cost := other.cost_of_joining(cause)) < math.inf and cost <= limit(other, cause)
        ]
        if fits:
            merged[min(fits)[1]] = _joined([merged[min(fits)[1]], cause])
        else:
            merged.append(cause)
    return merged


def find_causes(
    steps: Sequence[Evidence], places: int, has_one_cause: Callable[[range], bool]
) -> list[tuple[tuple[int, ...], range]]:
    """Group steps of one direction. Returns each cause's members and the places where it may lie.

    Steps are joined within a benchmark first, then within a family, and then across families.
    `has_one_cause` says whether it is known that all steps in some places belong together.
    """
    by_benchmark: dict[tuple[Hashable, Hashable], list[Cause]] = defaultdict(list)
    alone = [
        Cause((number,), frozenset([step.series]), math.log(step.size), step.start, step.costs)
        for number, step in enumerate(steps)
    ]
    for step, cause in zip(steps, alone, strict=True):
        by_benchmark[step.family, step.benchmark].append(cause)
    by_family: dict[Hashable, list[Cause]] = defaultdict(list)
    for (family, _), own in by_benchmark.items():
        joined = _merged(own, lambda *_: _IN_A_BENCHMARK)
        by_family[family] += (replace(cause, parts=1) for cause in joined)
    causes = []
    for own in by_family.values():
        causes += _merged(_merged(own, lambda *_: _PLAINLY), _limit_in_a_family)
    covered = np.zeros(places, bool)
    for cause in causes:
        covered[cause.places.start : cause.places.stop] = True

    def may_be_chance(where: range) -> bool:
        elsewhere = np.count_nonzero(covered) - np.count_nonzero(covered[where.start : where.stop])
        return bool(elsewhere > _BUSY * places) and not has_one_cause(where)

    def limit(one: Cause, other: Cause) -> float:
        is_alike = one.places == other.places and one.size_gap(other) <= math.log(_SIMILAR_SIZE)
        return _IN_RANGE if is_alike or not may_be_chance(_hull([one.places, other.places])) else -1

    found = []
    for cause in _merged(causes, limit):
        # A small step that coincides by chance must not narrow the range of a large one.
        flags = leading([steps[member].size for member in cause.members])
        large = _joined([alone[member] for member in compress(cause.members, flags)]).places
        found.append((cause.members, large if may_be_chance(large) else cause.places))
    return found


def leading(sizes: Sequence[float]) -> list[bool]:
    """Which of a cause's steps are large enough to say where it lies, and whether it is over."""
    top = sorted(sizes)[-1 - len(sizes) // 10]
    return [size * _FAR_SMALLER >= top for size in sizes]


def _limit_in_a_family(large: Cause, small: Cause) -> float:
    """Among many series, noise is expected to misplace a few."""
    return _IN_A_FAMILY + 2 * math.log(max(large.parts / small.parts, 1))


def _hull(ranges: Sequence[range]) -> range:
    return range(min(r.start for r in ranges), max(r.stop for r in ranges))
