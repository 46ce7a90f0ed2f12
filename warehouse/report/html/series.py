"""The page's table of series, stored by column, with numbers packed as 32-bit floats in base64."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from benchhouse.warehouse.analysis.check.results import Judgement
from benchhouse.warehouse.analysis.history import numbered
from benchhouse.warehouse.analysis.overview import Overview
from benchhouse.warehouse.analysis.series import load_samples
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import Group, SeriesKey, Setup
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.sql.files import internal
from benchhouse.warehouse.sql.runs import RunRow
from benchhouse.warehouse.sql.session import Session
from benchhouse.warehouse.stats.arrays import Flags, Floats, median

_FEWEST_COMMITS = 20
_FEWEST_SAMPLES = 20


@dataclass(frozen=True)
class PageLimits:
    """The most samples for a series, commits, series and table rows that a page may hold."""

    samples: int = 100
    commits: int = 2000
    series: int = 200_000
    rows: int = 5000

    @property
    def other_values(self) -> int:
        """The most presubmit and culprit values."""
        return 10 * self.rows

    def tightened(self, share: float) -> "PageLimits | None":
        """Return limits for about `share` of the data, or None if nothing more can be left out.

        Samples are left out first, then old commits, then the series with the least to report.
        """
        share = min(share * 0.95, 0.85)
        if self.samples:
            return replace(self, samples=_FEWEST_SAMPLES if self.samples > _FEWEST_SAMPLES else 0)
        if self.commits > _FEWEST_COMMITS:
            return replace(self, commits=max(int(self.commits * share), _FEWEST_COMMITS))
        if self.series > 1:
            return replace(self, series=int(self.series * share), rows=int(self.rows * share))
        return None


def rounded(value: float | None) -> float | None:
    """Round to seven significant digits, about the precision of the packed numbers."""
    return None if value is None else float(f"{value:.7g}")


def _packed(values: ArrayLike | Sequence[float | None], dtype: str = "<f4") -> str:
    numbers = np.asarray(values, float)
    held = np.where(_out_of_range(numbers), np.nan, numbers).astype(dtype)
    return base64.b64encode(held.tobytes()).decode()


def _out_of_range(values: Floats) -> Flags:
    sizes, single = np.abs(values), np.finfo(np.float32)
    outside: Flags = (sizes > float(single.max)) | ((sizes > 0) & (sizes < float(single.tiny)))
    return outside


class SeriesTable:
    """Loads every series once, so that `contents` can be called cheaply with different limits."""

    def __init__(self, session: Session, policy: Policy, found: Overview) -> None:
        self._found, self._policy = found, policy
        self.axes = found.axes()
        self._judged: dict[SeriesKey, Judgement] = {
            result.key: result
            for verdicts in found.main
            for result in verdicts.check.results
            if (result.suite, result.machine) in verdicts.groups
        }
        proposed = found.proposal.check.results if found.proposal else ()
        self._proposed = {result.key: result for result in proposed}
        known = {*found.history.keys, *found.aside.keys, *self._judged, *self._proposed}
        self.keys = sorted(known, key=lambda key: (key.benchmark, key.order()))
        self._directions = {
            key: better
            for data in (found.aside, found.history)
            for key, better in zip(data.keys, data.better, strict=True)
        }
        self._history = {key: row for row, key in enumerate(found.history.keys)}
        self._bounds = np.searchsorted(found.history.row, np.arange(len(self._history) + 1))
        self._levels = median(found.history.matrix()) if self._history else np.empty(0)
        newest = [
            r for g, axis in self.axes.items() for r in found.points[axis[-1]] if r.group == g
        ]
        samples = load_samples(session, newest, policy, self.keys) if self.keys else np.empty(0)
        self._samples = dict(zip(self.keys, samples, strict=True))
        self._any_suite = {r.suite: r.suite_on_any_machine for own in found.points for r in own}
        self._steps = self._find_steps()
        self._markers = _software_changes(session, found)
        self._most_samples = int(np.isfinite(samples).sum(axis=-1).max(initial=0))
        self._longest = max(map(len, self.axes.values()), default=0)
        self._by_urgency = sorted(self.keys, key=self._urgency)

    def _find_steps(self) -> dict[SeriesKey, list[list[Any]]]:
        """List each series' steps, oldest first, as [point, before, after, change, verdict]."""
        changes = self._found.changes
        steps: dict[SeriesKey, list[list[Any]]] = defaultdict(list)
        points = {(r[0].night_time, r[0].commit_id): n for n, r in enumerate(self._found.points)}
        if changes is None:
            return {}
        for span in reversed(changes.ranges):
            for member in (n for finding in span.findings for n in finding.members):
                step = changes.changes[member]
                sizes = map(rounded, (step.before, step.after, step.change))
                steps[step.key].append([points[span.time, span.commit_id], *sizes, step.verdict])
        return steps

    def has_failed(self, key: SeriesKey) -> bool:
        return key in self._judged and self._judged[key].verdict == Verdict.FAILED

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
        ranks = [list(Verdict).index(result.verdict) for result in results]
        undirected = self._directions.get(key) is None
        return min(ranks, default=len(Verdict)), key not in self._steps, undirected

    def contents(
        self, limits: PageLimits
    ) -> tuple[dict[str, Any], dict[SeriesKey, int], list[str]]:
        """Return the columns, each series' position in them, and notes on what was left out."""
        kept = set(self._by_urgency[: limits.series])
        keys = [key for key in self.keys if key in kept]
        positions = {key: position for position, key in enumerate(keys)}
        axes = {group: axis[-limits.commits :] for group, axis in self.axes.items()}
        kinds = [self._kind(key) for key in keys]
        numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        names = {name: n for n, name in enumerate(dict.fromkeys(k.benchmark for k in keys))}
        groups = {group: number for number, group in enumerate(axes)}
        arrays = {group: np.array(axis) for group, axis in axes.items()}
        windows = [self._window(key, arrays.get((key.suite, key.machine))) for key in keys]
        samples = [_thinned(self._samples[key], limits.samples) for key in keys]
        judged = [self._judged.get(key) for key in keys]
        proposed = [self._proposed.get(key) for key in keys]
        data = {
            "axes": [{"points": a, "markers": self._markers.get(g, [])} for g, a in axes.items()],
            "kinds": [
                {
                    **key._asdict(),
                    "qualifiers": key.qualifiers,
                    "better": better,
                    "axis": groups.get(key.group),
                    "any_suite": self._any_suite.get(key.suite),
                }
                for key, better in numbers
            ],
            "names": list(names),
            "name": [names[key.benchmark] for key in keys],
            "kind": [numbers[kind] for kind in kinds],
            "start": [start for start, _ in windows],
            "length": [len(values) for _, values in windows],
            "values": _packed(np.concatenate([[], *(values for _, values in windows)])),
            "level": _packed(
                [self._levels[self._history[k]] if k in self._history else np.nan for k in keys]
            ),
            "verdict": [result and result.verdict for result in judged],
            "change": _packed([result.change if result else None for result in judged]),
            "noise": _packed([result.noise if result else None for result in judged]),
            "proposed": [result and result.verdict for result in proposed],
            "proposed_change": _packed([result.change if result else None for result in proposed]),
            "notable": _packed(list(map(self._threshold, keys))),
            "reason": {n: r.reason for n, r in enumerate(judged) if r and r.reason},
            "steps": {positions[key]: steps for key, steps in self._steps.items() if key in kept},
            "sample_count": list(map(len, samples)),
            "samples": _packed(np.concatenate([[], *samples])),
            "aside": self._other_values(positions, limits),
        }
        return data, positions, list(self._left_out(limits, len(keys)))

    def _threshold(self, key: SeriesKey) -> float:
        """Return the smallest change that `check` could tell from noise."""
        result = self._judged.get(key)
        if result and result.detectable:
            return result.detectable
        return self._policy.thresholds(key, None).fallback_threshold

    def _kind(self, key: SeriesKey) -> tuple[SeriesKey, str | None]:
        """Return what many series share and the page stores once: all but the benchmark's name."""
        better = self._policy.thresholds(key, self._directions.get(key)).better
        return key._replace(benchmark=""), better

    def _window(self, key: SeriesKey, axis: Any) -> tuple[int, Floats]:
        """Return a series' first index on its axis and its values from there, with NaN in gaps."""
        if key not in self._history:
            return 0, np.empty(0)
        row = self._history[key]
        own = slice(self._bounds[row], self._bounds[row + 1])
        places, values = self._found.history.place[own], self._found.history.value[own]
        columns = np.searchsorted(axis, places[places >= axis[0]])
        if not len(columns):
            return 0, np.empty(0)
        window = np.full(columns[-1] - columns[0] + 1, np.nan)
        window[columns - columns[0]] = values[-len(columns) :]
        return int(columns[0]), window

    def _other_values(
        self, positions: Mapping[SeriesKey, int], limits: PageLimits
    ) -> dict[str, str]:
        """Pack the newest presubmit and culprit values, with the series and the run of each."""
        aside = self._found.aside
        series = np.array([positions.get(key, -1) for key in aside.keys], np.int64)[aside.row]
        newest_first = np.argsort(-aside.place, kind="stable")
        chosen = newest_first[series[newest_first] >= 0][: limits.other_values]
        return {
            "series": _packed(series[chosen], "<i4"),
            "run": _packed(aside.place[chosen], "<i4"),
            "values": _packed(aside.value[chosen]),
        }

    def _left_out(self, limits: PageLimits, series: int) -> Iterator[str]:
        thinned = f"samples are thinned evenly to {limits.samples} for each series"
        if any(_out_of_range(d.value).any() for d in (self._found.history, self._found.aside)):
            yield "values above 1e38 or under 1e-38 are not drawn"
        if self._longest > limits.commits:
            yield f"only the newest {limits.commits:,} of {self._longest:,} commits are drawn"
        if series < len(self.keys):
            yield f"the {len(self.keys) - series:,} series with the least to report are omitted"
        if self._most_samples > limits.samples:
            yield thinned if limits.samples else "samples are omitted"
        if len(self._found.aside.value) > limits.other_values:
            yield f"only the newest {limits.other_values:,} presubmit and culprit values are drawn"


def _thinned(sorted_samples: Floats, most: int) -> Floats:
    own = sorted_samples[np.isfinite(sorted_samples)]
    if len(own) <= most:
        return own
    thinned: Floats = own[np.linspace(0, len(own) - 1, most).round().astype(int)]
    return thinned


def _software_changes(session: Session, found: Overview) -> dict[Group, list[list[Any]]]:
    """List as [point, text] the runs in which a driver or a library had a new version."""
    runs: list[tuple[int, RunRow]] = [(n, r) for n, own in enumerate(found.points) for r in own]
    rows = session.run(internal("environments"), runs=numbered(run for _, run in runs)).fetchall()
    software = {row[0]: row[2] for row in rows}
    seen: dict[Setup, dict[str, str]] = defaultdict(dict)
    markers: dict[Group, list[list[Any]]] = defaultdict(list)
    for place, run in runs:
        before, now = seen[run.setup], software[run.run_id]
        changed = [f"{k} {before[k]} -> {v}" for k, v in now.items() if before.get(k, v) != v]
        if changed and (marker := [place, ", ".join(changed)]) not in markers[run.group][-1:]:
            markers[run.group].append(marker)
        before.update(now)
    return markers
