"""Each series' values at the report's points, and what `compare` needs to test a difference."""

from typing import NamedTuple

import numpy as np

from benchhouse.warehouse.analysis.compare.values import MainBranch
from benchhouse.warehouse.analysis.history import numbered
from benchhouse.warehouse.analysis.incidents.timeline import POINTS_FOR_A_RHYTHM, Timeline
from benchhouse.warehouse.analysis.overview.points import Points
from benchhouse.warehouse.analysis.series import keys_of, load_samples, load_series, sorted_samples
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.sql.files import internal
from benchhouse.warehouse.sql.session import Session
from benchhouse.warehouse.stats.arrays import Floats, Integers, grouped_median
from benchhouse.warehouse.stats.difference import FEWEST_FOR_A_RANK_TEST

_MOST_EVIDENCE = 50_000


class Track(NamedTuple):
    """One series' places, with its median value and its number of runs at each."""

    places: Integers
    values: Floats
    runs: Integers


class Evidence(NamedTuple):
    """The runs' values and the samples at one place, for a series without enough history."""

    key: SeriesKey
    place: int
    runs: Floats
    samples: Floats


NO_TRACK = Track(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))


class Values:
    """`noise` has the sigma and its uncertainty for each series that has enough history.

    `evidence` starts with the last place, and is complete from the place `evidence_from` on.
    `samples` are those at the last point of the main branch at which a series' setup ran.
    """

    def __init__(self, session: Session, points: Points, main: MainBranch) -> None:
        self._points = points
        runs = [run for own in points.runs for run in own]
        on_main = sum(map(len, points.runs[: points.main_count]))
        # `compare` takes the median of each run first, and then that of the runs.
        data = load_series(session, numbered(runs), session.policy, head_from=on_main)
        places = np.array([points.place_of_run[run.run_id] for run in runs])
        by_run = data.row * len(points.runs) + places[data.place]
        cells, values = grouped_median(by_run, data.value)
        counts = np.diff(np.searchsorted(by_run, cells), append=len(by_run))
        rows, columns = np.divmod(cells, len(points.runs))
        ends = np.searchsorted(rows, np.arange(len(data.keys) + 1)).tolist()
        self.tracks = {
            key: Track(columns[start:end], values[start:end], counts[start:end])
            for key, start, end in zip(data.keys, ends, ends[1:], strict=False)
        }
        self.better = dict(zip(data.keys, data.better, strict=True))
        self.noise: dict[SeriesKey, tuple[float, float]] = {}
        for group in {key.group for key in data.keys} & main.runs.keys():
            keys, _, noise = main.past(group)
            pairs = zip(noise.sigma.tolist(), noise.uncertainty.tolist(), strict=True)
            self.noise.update(zip(keys, pairs, strict=True))
        self.evidence, self.evidence_from = self._evidence(session)
        newest = [
            run
            for setup, axis in points.axes.items()
            for place in list(filter(points.is_main, axis))[-1:]
            for run in points.runs[place]
            if run.setup == setup
        ]
        samples = load_samples(session, newest, session.policy, data.keys) if data.keys else ()
        self.samples = dict(zip(data.keys, samples, strict=True))

    def on_main(self, key: SeriesKey) -> Integers:
        places = self.tracks[key].places
        return places[: places.searchsorted(self._points.main_count)]

    def stopped(self, timeline: Timeline) -> list[SeriesKey]:
        recent = ((key, self.on_main(key)[-POINTS_FOR_A_RHYTHM:].tolist()) for key in self.tracks)
        return [
            key
            for key, places in recent
            if places and places[-1] < timeline.places[key.setup][-1]
            if not timeline.still_measures(key.setup, places)
        ]

    def _evidence(self, session: Session) -> tuple[list[Evidence], int]:
        if not (wanted := self.tracks.keys() - self.noise.keys()):
            return [], 0
        points, policy = self._points, session.policy
        setups = {key.setup for key in wanted}
        places = {
            run.run_id: place
            for place, runs in enumerate(points.runs)
            for run in runs
            if run.setup in setups and run.run_mode != RunMode.CULPRIT
        }
        # The stored names of renamed benchmarks are not known here.
        names = None if policy.renames else sorted({key.benchmark for key in wanted})
        given = {"names": names, "fewest": FEWEST_FOR_A_RANK_TEST, "most": _MOST_EVIDENCE}
        table = session.run(internal("point_samples"), given, runs=places).to_arrow_table()
        at = table["place"].to_pylist()
        rows = zip(keys_of(table, policy), at, table["numbers"], table["samples"], strict=True)
        found = [
            Evidence(key, place, sorted_samples(runs), sorted_samples(samples))
            for key, place, runs, samples in rows
            if key in wanted
        ]
        return found, at[-1] + 1 if len(at) == _MOST_EVIDENCE else 0
