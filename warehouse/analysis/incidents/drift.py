"""Telling slow drifts from steps. The search for levels finds a drift as many small steps."""

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.analysis.incidents.moves import Move
from benchhouse.warehouse.analysis.incidents.results import Kind
from benchhouse.warehouse.stats.steps import CAP

# A step that fits this much better than a ramp is a step, even in the middle of a drift.
_CLEARLY_A_STEP = 10
_SHORTEST_DRIFT, _LONGEST_PAUSE = 8, 5  # places
# A drift's share of a step is not taken out of it below this.
_NEGLIGIBLE = 0.05
# The median of the values next to a step is known to within this many standard deviations.
_DOUBT = 1.5


@dataclass(frozen=True)
class Drift:
    """The moves of one family in one direction and period."""

    moves: list[Move]

    @cached_property
    def places(self) -> range:
        """From where a quarter of its series had begun to move until three quarters had ended."""
        tracks = grouped(self.moves, lambda move: move.track).values()
        starts = sorted(min(move.ramp.start for move in own) for own in tracks)
        stops = sorted(max(move.ramp.stop for move in own) for own in tracks)
        return range(starts[len(starts) // 4] + 1, stops[-1 - len(stops) // 4])

    @cached_property
    def size(self) -> float:
        """How far a typical series moved in all, judged by the parts that were found."""
        covered = sum(sum(self.shares(move)) for move in self.moves)
        return sum(move.size for move in self.moves) / covered if covered else 0

    @cached_property
    def _typical_step_and_pause(self) -> tuple[float, float]:
        sizes, pauses = zip(*((abs(m.size), len(m.span) / 2) for m in self.moves), strict=True)
        return statistics.median(sizes), statistics.median(pauses)

    def is_continued_by(self, move: Move) -> bool:
        """Whether a step is no larger, and no further away, than the drift's own steps are."""
        size, pause = self._typical_step_and_pause
        is_near = self.places.start - pause <= move.places[-1] < self.places.stop + pause
        return is_near and abs(move.size) <= min(size, CAP * move.track.noise)

    def touches(self, move: Move) -> bool:
        return move.span.start < self.places.stop and self.places.start < move.span.stop

    def shares(self, move: Move) -> tuple[float, float]:
        """The shares of the drift from the move's old level to it, and on to its new level."""
        place = move.places[-1]
        old, new = range(move.span.start, place), range(place, move.span.stop)
        here = self._progress(range(place - 1, place + 1))
        return here - self._progress(old), self._progress(new) - here

    def _progress(self, places: range) -> float:
        """The mean share of the drift that has happened at these places."""
        length = max(len(self.places), 1)

        def area_up_to(place: int) -> float:
            distance = max(place - self.places.start + 0.5, 0)
            return min(distance, length) ** 2 / (2 * length) + max(distance - length, 0)

        return (area_up_to(places.stop) - area_up_to(places.start)) / max(len(places), 1)


def _related(moves: Iterable[Move], families: Mapping[str, str]) -> Iterable[list[Move]]:
    """The moves of each family in each direction."""
    return grouped(moves, lambda move: (families[move.key.benchmark], move.size > 0)).values()


def drifts(moves: Sequence[Move], families: Mapping[str, str]) -> Iterator[Drift]:
    """Divide moves that are drift among families, directions and periods."""
    for own in _related(moves, families):
        periods: list[list[Move]] = []
        end = -math.inf
        for move in sorted(own, key=lambda move: move.span.start):
            if move.span.start >= end + _LONGEST_PAUSE:
                periods.append([])
            periods[-1].append(move)
            end = max(end, move.span.stop)
        yield from map(Drift, periods)


def with_drifts_separated(
    moves: Sequence[Move], families: Mapping[str, str], places: int
) -> list[Move]:
    """Mark the moves that are drift, and take the drift out of the steps that lie in one."""
    _mark_drift(moves, families, places)
    by_family = grouped(moves, lambda move: families[move.key.benchmark])
    parts: dict[Move, list[Move]] = {}
    for drift in drifts([move for move in moves if move.kind is Kind.DRIFT], families):
        family = by_family[families[drift.moves[0].key.benchmark]]
        during = [move for move in family if move not in parts and drift.touches(move)]
        for own in grouped(during, lambda move: move.track).values():
            if size := _size_in_track(drift, own):
                parts |= {step: _parts(step, drift, size) for step in filter(_can_be_split, own)}
    return [part for move in moves for part in parts.get(move, [move])]


def _mark_drift(moves: Sequence[Move], families: Mapping[str, str], places: int) -> None:
    steps = (move for move in moves if move.kind is Kind.STEP)
    gradual = [move for own in _related(steps, families) for move in _gradual(own, places)]
    for drift in drifts(gradual, families):
        if len(drift.places) >= _SHORTEST_DRIFT:
            for move in drift.moves:
                move.kind = Kind.DRIFT


def _gradual(steps: Sequence[Move], places: int) -> list[Move]:
    """A family's doubtful steps at the places where ramps fit its values better than steps do."""
    advantage, doubtful = np.zeros(places), []
    for move in steps:
        if move.advantage_of_a_ramp > -_CLEARLY_A_STEP:
            doubtful.append(move)
            # A ramp that fits says nothing about a step far along one of its flat parts.
            reach = len(move.ramp if move.advantage_of_a_ramp > 0 else move.span)
            start = max(move.span.start, move.ramp.start - reach)
            stop = min(move.span.stop, move.ramp.stop + reach)
            advantage[start:stop] += move.advantage_of_a_ramp
        else:
            advantage[move.places[-1]] -= _CLEARLY_A_STEP
    return [move for move in doubtful if advantage[move.places[-1]] > 0]


def _size_in_track(drift: Drift, moves: Sequence[Move]) -> float:
    """How far one series drifted, given its moves during the drift. It is 0 if it took no part."""
    if own := [move for move in moves if move.kind is Kind.DRIFT and move.size * drift.size > 0]:
        # The typical series counts as half a drift's worth of evidence.
        covered = sum(sum(drift.shares(move)) for move in own)
        return (sum(move.size for move in own) + drift.size / 2) / (covered + 1 / 2)
    # A rise and its end, as on a hot runner, can hide all of a drift between their levels. And
    # among many series, noise makes the drift of a few look like a step.
    has_turned = len({move.size > 0 for move in moves}) > 1
    sharpness = -min(move.advantage_of_a_ramp for move in moves)
    may_drift = has_turned or sharpness < _CLEARLY_A_STEP + 2 * math.log(len(drift.moves))
    net = sum(move.size for move in moves)
    return net if may_drift and drift.size and 1 / 2 < net / drift.size < 2 else 0


def _can_be_split(move: Move) -> bool:
    """No ramp is fitted to a step at a change of timing method."""
    return move.kind is Kind.STEP and bool(move.size) and math.isfinite(move.advantage_of_a_ramp)


def _as_far_as_seen(expected: float, seen: float, noise: float) -> float:
    """The drift's even pace is only an estimate, so a level that is plainly flat overrules it."""
    if abs(expected) <= abs(seen) + _DOUBT * noise:
        return expected
    return seen if seen * expected > 0 else 0


def _parts(step: Move, drift: Drift, size: float) -> list[Move]:
    """The drift that led up to a step, the step itself, and the drift after it."""
    before, after = (
        _as_far_as_seen(size * share, seen, step.track.noise)
        for share, seen in zip(drift.shares(step), step.approaches, strict=True)
    )
    rest = step.size - before - after
    if step.size * size > 0 and (drift.is_continued_by(step) or rest / step.size < 1 / 2):
        return [replace(step, kind=Kind.DRIFT)]
    if abs(before + after) < _NEGLIGIBLE * abs(step.size):
        return [step]

    def part(kind: Kind, start: float, length: float) -> Move:
        old, new = _value(step, start), _value(step, start + length)
        ramp = range(drift.places.start - 1, drift.places.stop)
        return replace(step, kind=kind, size=length, left=length, ramp=ramp, before=old, after=new)

    parts = (Kind.DRIFT, 0, before), (Kind.STEP, before, rest), (Kind.DRIFT, before + rest, after)
    return [part(*own) for own in parts if own[2]]


def _value(step: Move, moved: float) -> float:
    """The level after part of a step. Sizes are logarithms, unless the series touches zero."""
    old, new, share = step.before or 0, step.after or 0, moved / step.size
    if min(old, new) > 0 and math.isclose(abs(math.log(new / old)), abs(step.size), rel_tol=0.1):
        return old * math.pow(new / old, share)
    return old + (new - old) * share
