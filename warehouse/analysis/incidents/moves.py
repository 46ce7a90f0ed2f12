"""The steps of every series, each with what became of it."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from benchhouse.warehouse.analysis.findings.grouping import family_of, wide_families
from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.analysis.incidents.results import Kind
from benchhouse.warehouse.analysis.incidents.timeline import POINTS_FOR_A_RHYTHM, Timeline
from benchhouse.warehouse.analysis.incidents.tracks import Track, Tracks
from benchhouse.warehouse.analysis.series import series_in_parts
from benchhouse.warehouse.core.series import SeriesKey, Setup
from benchhouse.warehouse.core.units import worse_sign
from benchhouse.warehouse.stats import shapes
from benchhouse.warehouse.stats.agreement import Grouping, with_shared_steps
from benchhouse.warehouse.stats.arrays import Flags, Floats, Integers, count, quantile
from benchhouse.warehouse.stats.steps import (
    FEWEST_POINTS,
    Steps,
    level_starts,
    residuals_of,
    standardised,
    steps_at,
    with_known_starts,
    with_short_levels,
)

# Two levels that are closer than this are no problem for a check.
_LEAST_FLIP = 0.05


@dataclass(eq=False, kw_only=True)
class Move:
    """A step or the start of a failure. Sizes are logarithms, and positive if for the worse.

    `costs` are those of the gaps between its series' values from `start` on, and `widths` has the
    number of places in each gap. `places` are where its own series puts it. `span` covers the two
    levels that it joins, and `ramp` is the part of those that changes if it is taken for a drift.
    `approaches` are the parts of `size` that came before and after the values next to it. `key`
    has the timing method after it.
    """

    track: Track
    key: SeriesKey
    kind: Kind
    size: float
    left: float
    places: range
    span: range
    start: int
    costs: Floats
    widths: Integers | int
    before: float | None = None
    after: float | None = None
    previous_timing_method: str | None = None
    ramp: range = range(0)
    advantage_of_a_ramp: float = -np.inf
    approaches: tuple[float, float] = (0, 0)
    is_recovery: bool = False
    undone_by: "Move | None" = field(default=None, repr=False)
    reason: str | None = None

    @property
    def new_method(self) -> bool:
        return self.previous_timing_method != self.key.timing_method


@dataclass
class Moves:
    """`measured` counts the series of each setup and metric at each place."""

    found: list[Move] = field(default_factory=list)
    noisy: list[SeriesKey] = field(default_factory=list)
    keys: list[SeriesKey] = field(default_factory=list)
    measured: dict[tuple[Setup, str], Integers] = field(default_factory=dict)
    searched: int = 0
    too_short: int = 0


def find_moves(timeline: Timeline) -> Moves:
    session, policy, moves = timeline.history.session, timeline.history.policy, Moves()
    for data, rows in series_in_parts(session, timeline.place_of_run, policy, policy.judges):
        if len(rows):
            _search(Tracks.of(data, rows), timeline, moves)
    return moves


def _numbered(labels: Iterable[Hashable]) -> Integers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)


def _search(tracks: Tracks, timeline: Timeline, moves: Moves) -> None:
    policy, last = timeline.history.policy, tracks.series[:, -1].astype(np.int64).tolist()
    keys = [tracks.keys[row] for row in last]
    better = [policy.thresholds(tracks.keys[row], tracks.better[row]).better for row in last]
    values, noise = standardised(tracks.values)
    values *= np.array(list(map(worse_sign, better)))[:, None]
    is_long = count(values) >= FEWEST_POINTS
    moves.searched += int(is_long.sum())
    moves.too_short += int((~is_long).sum())
    moves.keys += keys
    for label, rows in grouped(range(len(keys)), lambda n: (keys[n].setup, keys[n].metric)).items():
        places = tracks.places[rows]
        sizes = np.bincount(places[places >= 0].astype(np.int64), minlength=len(timeline.points))
        moves.measured[label] = moves.measured.get(label, 0) + sizes
    boundaries = np.abs(np.diff(tracks.series, prepend=np.nan)) > 0
    starts = with_known_starts(values, level_starts(values), boundaries)
    setups = _numbered(key.setup for key in keys)
    starts = with_shared_steps(values, tracks.places, starts, setups, _groupings(keys, is_long))
    starts = with_short_levels(values, starts)
    flipping = shapes.two_level_gap(values) * noise >= _LEAST_FLIP
    newest = shapes.newest_of_last_level(tracks.values, starts)

    def track_of(row: int, spread: float, departure: float) -> Track:
        places = tracks.places[row, -POINTS_FOR_A_RHYTHM:]
        is_current = timeline.still_measures(keys[row].setup, places[places >= 0].tolist())
        level, latest = float(newest[row]), float(tracks.values[row, -1])
        numbers = float(noise[row]), spread, departure, level, latest, int(places[-1])
        return Track(keys[row], better[row], *numbers, is_current)

    rows = np.flatnonzero(starts.any(axis=1) | flipping).tolist()
    spreads = quantile(np.abs(residuals_of(values[rows], starts[rows])), 0.9) * noise[rows]
    departures = shapes.newest_departure(values[rows], starts[rows]) * noise[rows]
    described = map(track_of, rows, spreads.tolist(), departures.tolist())
    known = dict(zip(rows, described, strict=True))
    moves.found += _moves(tracks, known, values, starts, steps_at(values, starts))
    moves.noisy += [keys[row] for row in rows if flipping[row] and known[row].still_measured]


def _groupings(keys: Sequence[SeriesKey], is_long: Flags) -> list[Grouping]:
    wide = wide_families({key.benchmark for key in keys})

    def by(labels: Iterable[Hashable]) -> Integers:
        return np.where(is_long, _numbered(labels), -1)

    return [
        Grouping(by((family_of(key.benchmark), key.metric) for key in keys)),
        Grouping(by((wide[key.benchmark], key.metric) for key in keys)),
        Grouping(by((key.benchmark, key.metric) for key in keys)),
        Grouping(by((key.suite, key.metric) for key in keys), few_move=True),
        Grouping(by((key.setup, key.metric) for key in keys)),
    ]


def _moves(
    tracks: Tracks, known: dict[int, Track], values: Floats, starts: Flags, steps: Steps
) -> Iterator[Move]:
    measured, near = steps_at(tracks.values, starts), shapes.Surroundings.of(values, starts, steps)
    costs, flips = near.position_costs(), near.is_flip()
    (advantages, sloping), approaches = near.best_ramp(), near.approaches()
    places = shapes.around(tracks.places, steps, shapes.REACH + 1)
    spans, ramps = shapes.ranges_of([near.own, sloping], tracks.places, steps)
    series = shapes.around(tracks.series, steps, 1).astype(np.int64).tolist()
    for n, row in enumerate(steps.row.tolist()):
        old, new = (tracks.keys[number] for number in series[n])
        possible = np.flatnonzero(~np.isnan(costs[n]))
        edges = places[n, possible[0] : possible[-1] + 2].astype(np.int64)
        last, first = places[n, shapes.REACH : shapes.REACH + 2].astype(np.int64).tolist()
        size = float((steps.after[n] - steps.before[n]) * known[row].noise)
        move = Move(
            track=known[row],
            key=new,
            kind=Kind.NOISE if flips[n] else Kind.STEP,
            size=size,
            left=size,
            places=range(min(last + 1, first), first + 1),
            span=range(*spans[n]),
            start=int(edges[0]) + 1,
            costs=costs[n, possible],
            widths=np.diff(edges),
            before=float(measured.before[n]),
            after=float(measured.after[n]),
            previous_timing_method=old.timing_method,
            ramp=range(*ramps[n]),
            advantage_of_a_ramp=float(advantages[n]),
            approaches=tuple((approaches[n] * known[row].noise).tolist()),
        )
        if move.new_method or first == last:
            move.start, move.costs, move.widths = move.places.start, np.zeros(1), len(move.places)
            move.advantage_of_a_ramp = -np.inf
        yield move
