"""Joining series across changes of their timing method, so that a step there is seen."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchhouse.warehouse.analysis.series import SeriesData
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.stats.arrays import Floats, Integers, padded_rows


@dataclass(frozen=True)
class Track:
    """A series, joined with those that it replaced by a change of timing method.

    `noise` is its standard deviation without outliers. `spread` is how far its worst tenth lie.
    `departure` is how far its newest values have moved without making a step.
    """

    key: SeriesKey
    better: str | None
    noise: float
    spread: float
    departure: float
    level: float | None
    latest: float | None
    last_place: int
    still_measured: bool


@dataclass(frozen=True)
class Tracks:
    """A row for each track. `series` has, for each value, the position of its key in `keys`."""

    keys: Sequence[SeriesKey]
    better: Sequence[str | None]
    values: Floats
    places: Floats
    series: Floats

    @classmethod
    def of(cls, data: SeriesData, rows: Integers) -> "Tracks":
        track = _track_numbers(data, rows)[data.row]
        cells = np.flatnonzero(track >= 0)
        span = data.place.max() + 1
        cells = cells[np.argsort(track[cells] * span + data.place[cells], kind="stable")]
        lengths = np.bincount(track[cells])
        arrays = (
            padded_rows(own[cells].astype(np.float64), lengths)
            for own in (data.value, data.place, data.row)
        )
        return cls(data.keys, data.better, *arrays)


def _track_numbers(data: SeriesData, rows: Integers) -> Integers:
    """Series that differ only in timing method share a track, unless they ran side by side."""
    numbers = np.full(len(data.keys), -1)
    edges = data.bounds.tolist()
    tracks: list[Integers] = []
    alike: dict[SeriesKey, list[int]] = defaultdict(list)
    for row in sorted(rows.tolist(), key=lambda row: data.place[edges[row]]):
        places = data.place[edges[row] : edges[row + 1]]
        others = alike[data.keys[row]._replace(timing_method=None)]
        # The two methods may both have run at the commit that changed it.
        free = (n for n in others if np.count_nonzero(np.isin(places[1:], tracks[n])) == 0)
        if (number := next(free, None)) is None or (
            len(places) == 1 and places[0] in tracks[number]
        ):
            others.append(number := len(tracks))
            tracks.append(places)
        else:
            tracks[number] = np.concatenate([tracks[number], places])
        numbers[row] = number
    return numbers
