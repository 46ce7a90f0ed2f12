"""The page's table of series, stored by column. scripts/data.js unpacks it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from benchhouse.warehouse.analysis.incidents.results import Kind
from benchhouse.warehouse.analysis.overview import Overview
from benchhouse.warehouse.analysis.overview.values import NO_TRACK
from benchhouse.warehouse.analysis.series import thinned
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import SeriesKey, Setup
from benchhouse.warehouse.core.units import STANDARD_METRICS
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.report.html.packing import PageLimits, out_of_range, packed, rounded
from benchhouse.warehouse.report.markup import clipped
from benchhouse.warehouse.report.shortening import shortened
from benchhouse.warehouse.stats.arrays import Floats, Integers

Data = dict[str, Any]
LONGEST_REASON = 500
# The widths of a name in a chart or on a phone, and in a table.
_NAME_WIDTHS = {"short": 56, "label": 110}
_TIME = "wall_time"
_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Positions:
    """The position of each series in the page. A failure's key finds a series of its benchmark."""

    def __init__(self, keys: Sequence[SeriesKey]) -> None:
        self._own = {key: position for position, key in enumerate(keys)}

    @cached_property
    def _of_benchmark(self) -> dict[SeriesKey, int]:
        by_metric = sorted(self._own.items(), key=lambda item: item[0].metric == _TIME)
        return {key.of_whole_benchmark(): position for key, position in by_metric}

    def of(self, key: SeriesKey) -> int | None:
        if key in self._own or key.metric not in ("", _TIME):
            return self._own.get(key)
        return self._of_benchmark.get(key.of_whole_benchmark())


class SeriesTable:
    """Prepares every series once, so that `contents` can be called cheaply with other limits."""

    def __init__(self, found: Overview, policy: Policy) -> None:
        self._found, self._policy, self._tracks = found, policy, found.values.tracks
        judged = [
            result
            for verdicts in found.main
            for result in verdicts.check.results
            if (result.suite, result.machine) in verdicts.groups
        ]
        proposed = found.proposal.check.results if found.proposal else ()
        named = [own.key for own in (*judged, *proposed)] + [own.key for own in found.troubles]
        self.keys = _with_unmeasured(list(self._tracks), named)
        positions = Positions(self.keys)
        self._judged, self._proposed = (
            {self.keys[n]: result for result in own if (n := positions.of(result.key)) is not None}
            for own in (judged, proposed)
        )
        self._steps = self._find_steps()
        self._samples = {key: own[np.isfinite(own)] for key, own in found.values.samples.items()}
        self._most_samples = max(map(len, self._samples.values()), default=0)
        self._on_main = {
            setup: sum(map(found.points.is_main, axis)) for setup, axis in found.points.axes.items()
        }
        self._longest = max(self._on_main.values())
        self._by_urgency = sorted(self.keys, key=self._urgency)
        names = frozenset(key.benchmark for key in self.keys)
        self.names = {field: short_names(names, width) for field, width in _NAME_WIDTHS.items()}

    def _find_steps(self) -> dict[SeriesKey, list[list[Any]]]:
        """Each series' steps in order, as [place, before, after, change, verdict, incident]."""
        points, incidents = self._found.points, self._found.incidents
        firsts = points.firsts[: points.main_count]
        places = {(run.night_time, run.commit_id): place for place, run in enumerate(firsts)}
        steps: dict[SeriesKey, list[list[Any]]] = defaultdict(list)
        for step in incidents.steps if incidents else ():
            sizes = map(rounded, (step.before, step.after, step.change))
            verdict = step.kind if step.kind is Kind.NOISE else step.verdict
            place = places[step.time, step.commit_id]
            steps[step.key].append([place, *sizes, verdict, step.incident_id])
        return {key: sorted(own, key=lambda step: step[0]) for key, own in steps.items()}

    def largest(self) -> PageLimits:
        """Return limits no larger than the data, so that tightening them always has an effect."""
        most = PageLimits()
        return PageLimits(
            min(most.samples, self._most_samples),
            min(most.commits, self._longest),
            min(most.series, len(self.keys)),
        )

    def _urgency(self, key: SeriesKey) -> tuple[int, bool, bool]:
        """Sort by worst verdict, then series with steps, then those with a known direction."""
        results = filter(None, (self._judged.get(key), self._proposed.get(key)))
        rank = min((_RANKS[result.verdict] for result in results), default=len(Verdict))
        # An old step may be an open incident, which comes before anything that is not a new fault.
        rank = min(rank, _RANKS[Verdict.SUSPECT]) if key in self._steps else rank
        return rank, key not in self._steps, self._found.values.better.get(key) is None

    def contents(self, limits: PageLimits) -> tuple[Data, Positions, list[str]]:
        """Return the columns, each series' position in them, and notes on what was left out."""
        kept = set(self._by_urgency[: limits.series])
        keys = [key for key in self.keys if key in kept]
        positions, values = Positions(keys), self._found.values
        dropped = {setup: max(own - limits.commits, 0) for setup, own in self._on_main.items()}
        axes = {s: np.array(axis[dropped[s] :]) for s, axis in self._found.points.axes.items()}
        kinds = [self._kind(key) for key in keys]
        numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        names = {name: n for n, name in enumerate(dict.fromkeys(k.benchmark for k in keys))}
        setups = {setup: number for number, setup in enumerate(axes)}
        windows = [self._window(key, axes.get(key.setup)) for key in keys]
        runs = np.concatenate([NO_TRACK.runs, *(own for _, _, own in windows)])
        samples = [thinned(self._samples.get(key, np.empty(0)), limits.samples) for key in keys]
        judged = [self._judged.get(key) for key in keys]
        proposed = [self._proposed.get(key) for key in keys]
        noise = np.array([values.noise.get(key, (np.nan, np.nan)) for key in keys]).reshape(-1, 2)
        data = {
            "axes": [self._axis(setup, dropped[setup]) for setup in axes],
            "kinds": [
                key._asdict()
                | thresholds._asdict()
                | {"qualifiers": key.qualifiers, "axis": setups.get(key.setup)}
                for key, thresholds in numbers
            ],
            "names": list(names),
            **{
                field: {n: own[name] for name, n in names.items() if name in own}
                for field, own in self.names.items()
            },
            "name": [names[key.benchmark] for key in keys],
            "kind": [numbers[kind] for kind in kinds],
            "start": [start for start, _, _ in windows],
            "length": [len(own) for _, own, _ in windows],
            "values": packed(np.concatenate([[], *(own for _, own, _ in windows)])),
            "runs": packed(np.minimum(runs, 255), "u1") if (runs > 1).any() else "",
            "sigma": packed(noise[:, 0]),
            "uncertainty": packed(noise[:, 1]),
            "verdict": [result and result.verdict for result in judged],
            "change": packed([result.change if result else None for result in judged]),
            "noise": packed([result.noise if result else None for result in judged]),
            "proposed": [result and result.verdict for result in proposed],
            "proposed_change": packed([result.change if result else None for result in proposed]),
            "reason": {
                n: clipped(r.reason, LONGEST_REASON) for n, r in enumerate(judged) if r and r.reason
            },
            "steps": {positions.of(k): steps for k, steps in self._steps.items() if k in kept},
            "stopped": [positions.of(key) for key in self._found.stopped if key in kept],
            "troubles": list(self._troubles(positions, limits)),
            "sample_count": list(map(len, samples)),
            "samples": packed(np.concatenate([[], *samples])),
            **self._evidence(positions, limits),
        }
        return data, positions, list(self._left_out(limits, len(keys)))

    def _kind(self, key: SeriesKey) -> tuple[SeriesKey, Any]:
        """Return what many series share and the page stores once: all but the benchmark's name."""
        thresholds = self._policy.thresholds(key, self._found.values.better.get(key))
        return key._replace(benchmark=""), thresholds

    def _axis(self, setup: Setup, dropped: int) -> Data:
        points = self._found.points
        places, at = points.axes[setup][dropped:], self._found.environments[setup][dropped:]
        run = next(run for run in points.runs[places[-1]] if run.setup == setup)
        return {
            "points": places,
            "any_suite": run.suite_on_any_machine,
            "versions": _only_changes([own.versions for own in at]),
            "others": _only_changes([own.others for own in at]),
            "markers": [[n, own.changes] for n, own in zip(places, at, strict=True) if own.changes],
        }

    def _window(self, key: SeriesKey, axis: Integers | None) -> tuple[int, Floats, Integers]:
        """Return a series' first column on its axis, and its values and runs from there."""
        places, values, runs = self._tracks.get(key, NO_TRACK)
        if axis is not None and len(places) == len(axis) and places[0] == axis[0]:
            return 0, values, runs
        if axis is None or not len(columns := np.searchsorted(axis, places[places >= axis[0]])):
            return 0, NO_TRACK.values, NO_TRACK.runs
        if (size := columns[-1] - columns[0] + 1) == len(columns):
            return int(columns[0]), values[-size:], runs[-size:]
        window, counts = np.full(size, np.nan), np.zeros(size, np.int64)
        window[columns - columns[0]] = values[-len(columns) :]
        counts[columns - columns[0]] = runs[-len(columns) :]
        return int(columns[0]), window, counts

    def _troubles(self, positions: Positions, limits: PageLimits) -> Iterator[list[Any]]:
        """The newest, as [series, is of the whole benchmark, status, reason, first, last]."""
        for own in sorted(self._found.troubles, key=lambda own: -own.last)[: limits.short_rows]:
            if (position := positions.of(own.key)) is not None:
                status = "skipped" if own.is_skip else "failed"
                reason = clipped(own.reason, LONGEST_REASON)
                yield [position, not own.key.metric, status, reason, own.first, own.last]

    def _evidence(self, positions: Positions, limits: PageLimits) -> Data:
        """The runs and samples that Compare tests, and the first place that has all of them."""
        values = self._found.values
        known = [own for own in values.evidence if positions.of(own.key) is not None]
        totals = accumulate(len(own.runs) + len(own.samples) + 3 for own in known)
        kept = known[: sum(total <= limits.evidence for total in totals)]
        return {
            "evidence_from": known[len(kept)].place + 1
            if known[len(kept) :]
            else values.evidence_from,
            "evidence": [[positions.of(e.key), e.place, len(e.runs), len(e.samples)] for e in kept],
            "evidence_values": packed(np.concatenate([[], *(n for e in kept for n in e[2:])])),
        }

    def _left_out(self, limits: PageLimits, series: int) -> Iterator[str]:
        thinning = f"samples are thinned evenly to {limits.samples} for each series"
        if out_of_range(np.concatenate([[], *(own.values for own in self._tracks.values())])).any():
            yield "values above 1e38 or under 1e-38 are not drawn"
        if self._longest > limits.commits:
            yield f"only the newest {limits.commits:,} of {self._longest:,} commits are drawn"
        if series < len(self.keys):
            yield f"the {len(self.keys) - series:,} series with the least to report are omitted"
        if self._most_samples > limits.samples:
            yield thinning if limits.samples else "samples are omitted"
        if len(self._found.troubles) > limits.short_rows:
            yield f"only the newest {limits.short_rows:,} failures and skips are listed"


def short_names(names: frozenset[str], width: int) -> dict[str, str]:
    """A distinct short form for each of the names that is longer than `width`."""
    if max(map(len, names), default=0) <= width:
        return {}
    return {name: short for name, short in shortened(names, width).items() if short != name}


def _with_unmeasured(keys: list[SeriesKey], named: Iterable[SeriesKey]) -> list[SeriesKey]:
    """Add a series for what only ever failed or was skipped, and sort them all by name."""
    known = Positions(keys)
    unit = STANDARD_METRICS[_TIME].unit
    added = {
        key._replace(metric=_TIME, unit=unit, timing_method=None)
        if key.metric in ("", _TIME)
        else key
        for key in named
        if known.of(key) is None
    }
    return sorted([*keys, *added], key=lambda key: (key.benchmark, key.order()))


def _only_changes(states: Sequence[Mapping[str, str]]) -> dict[int, dict[str, str | None]]:
    """For each column, the values that differ from the column before. None is one that went."""
    changes = (
        {name: now.get(name) for name in {**before, **now} if before.get(name) != now.get(name)}
        for before, now in zip([{}, *states], states, strict=False)
    )
    return {column: own for column, own in enumerate(changes) if own}
