"""The benchmarks that began to fail, as moves like any other."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from benchhouse.warehouse.analysis.failures import troubled_runs
from benchhouse.warehouse.analysis.incidents.moves import Move
from benchhouse.warehouse.analysis.incidents.results import Kind
from benchhouse.warehouse.analysis.incidents.timeline import POINTS_FOR_A_RHYTHM, Timeline
from benchhouse.warehouse.analysis.incidents.tracks import Track
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.core.terms import BROKEN_VALUE
from benchhouse.warehouse.core.units import Better
from benchhouse.warehouse.sql.files import internal

# For ranking, a benchmark that fails counts as one that takes twice as long.
_LOSS = math.log(2)


def find_failures(timeline: Timeline) -> tuple[list[Move], list[SeriesKey]]:
    """Also returns the benchmarks that have failed since their suite's first run, and still do."""
    policy, never_passed = timeline.history.policy, []
    moves: list[Move] = []
    query, session = internal("failing_places"), timeline.history.session
    if not troubled_runs(session, timeline.history.main):  # That query is much quicker.
        return [], []
    rows = session.run(query, {"broken": BROKEN_VALUE}, runs=timeline.place_of_run)
    for suite, machine, build_mode, variant, name, failed, passed, message in rows.fetchall():
        key = SeriesKey(suite, name, "wall_time", machine, build_mode, None, "s", variant)
        if not policy.judges(key := policy.renamed(key)):
            continue
        # A rerun that passed clears a failure at the same point.
        outcomes = dict.fromkeys(failed, True) | dict.fromkeys(passed, False)
        is_current = timeline.still_measures(key.setup, sorted(outcomes)[-POINTS_FOR_A_RHYTHM:])
        # A crash is stored under a name that a good run never reports, so there absence is a pass.
        # A new benchmark begins to fail after the last run that lacked it.
        absent = (p for p in timeline.places[key.setup] if not passed or p < min(outcomes))
        outcomes = dict.fromkeys(absent, False) | outcomes
        track = Track(key, Better.LOWER, 0, 0, 0, None, None, max(outcomes), is_current)
        moves += _streaks(track, sorted(outcomes.items()), message)
        if is_current and all(outcomes.values()):
            never_passed.append(key)
    return moves, never_passed


def _streaks(track: Track, outcomes: Sequence[tuple[int, bool]], message: str) -> Iterator[Move]:
    """A move for each run of failures that is longer than the benchmark's flakiness explains."""
    runs = [
        (fails, [place for place, _ in own]) for fails, own in groupby(outcomes, lambda o: o[1])
    ]
    for number, (fails, places) in enumerate(runs):
        earlier = sorted(len(own) for failed, own in runs[1:number] if failed)
        is_over = number + 1 < len(runs)
        ordinary = 2 * earlier[-2] if len(earlier) > 1 else int(is_over)
        if number and fails and len(places) > ordinary:
            move = _move(track, _LOSS, runs[number - 1][1][-1], places[0])
            move.reason = message if number + 2 >= len(runs) else None
            if is_over:
                move.left = 0
                move.undone_by = _move(track, -_LOSS, places[-1], runs[number + 1][1][0])
                move.undone_by.is_recovery = True
                yield move.undone_by
            yield move


def _move(track: Track, size: float, last: int, first: int) -> Move:
    places = range(last + 1, first + 1)
    return Move(
        track=track,
        key=track.key,
        kind=Kind.FAILURE,
        size=size,
        left=size,
        places=places,
        span=places,
        start=places.start,
        costs=np.zeros(1),
        widths=len(places),
    )
