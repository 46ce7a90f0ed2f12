"""What else changed when a series did: the driver, a library, a setting, the GPU's state."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from benchhouse.warehouse.analysis.series import (
    RunRow,
    by_group,
    newest_points,
    numbered,
    over_runs,
)
from benchhouse.warehouse.core.series import Group, SeriesKey
from benchhouse.warehouse.core.terms import THROTTLE_REASONS
from benchhouse.warehouse.core.words import some
from benchhouse.warehouse.sql.session import Session

# A setting or tag is worth a word only if it had held for this many commits. Job ids never do.
_STEADY = 3
# For each reading: its name, its unit, and the least move to mention, as a share and outright.
_READINGS = (("SM clock", "MHz", 0.02, 0), ("temperature", "C", 0, 8), ("power", "W", 0.1, 0))
_BEFORE, _AFTER = 0, 1


class Setups:
    """What some runs recorded of their machine. One load can serve many comparisons."""

    def __init__(self, session: Session, runs: Iterable[RunRow]) -> None:
        places = numbered(runs)
        rows = over_runs(session, "circumstances", places).fetchall()
        self.versions = {r[0]: {**({"GPU": r[1]} if r[1] else {}), **r[2]} for r in rows}
        self.settings = {row[0]: {**row[3], **row[4]} for row in rows}
        self.cards = {row[0]: row[5] for row in rows}
        with_states = over_runs(session, "runs_with_gpu_states", places).fetchall()
        self.with_states = {run_id for (run_id,) in with_states}


def just_before(runs: Iterable[RunRow]) -> list[RunRow]:
    """Those of the earlier runs that a comparison looks at."""
    return [run for own in by_group(runs).values() for run in newest_points(own, _STEADY)]


class Circumstances:
    """Compares some runs with the newest of the runs before them."""

    def __init__(
        self,
        session: Session,
        before: Sequence[RunRow],
        after: Sequence[RunRow],
        setups: Setups | None = None,
    ) -> None:
        earlier = just_before(before)
        self._before, self._after = by_group(earlier), by_group(after)
        self._setups = setups or Setups(session, [*earlier, *after])
        sides = {run.run_id: _BEFORE for run in earlier} | {run.run_id: _AFTER for run in after}
        has_states = not self._setups.with_states.isdisjoint(sides)
        states = over_runs(session, "gpu_states", sides).fetchall() if has_states else []
        self._states = {tuple(row[:4]): row[4:] for row in states}

    def around(self, keys: Sequence[SeriesKey]) -> tuple[str, ...]:
        groups: dict[Group, list[str]] = defaultdict(list)
        for key in keys:
            groups[key.suite, key.machine].append(key.benchmark)
        lines = []
        for group, names in groups.items():
            where = f" on {group[1]}" if len(groups) > 1 else ""
            found = [*self._software(group), *self._gpu_state(group, names)]
            lines += [line + where for line in found]
        return tuple(lines)

    def _software(self, group: Group) -> Iterator[str]:
        before, after = self._before.get(group), self._after.get(group)
        if before and after:
            yield from _differences(self._setups.versions, before[-1:], after)
            if len({run.point for run in before}) == _STEADY:
                yield from _differences(self._setups.settings, before, after)
            yield from self._new_cards(before, after)

    def _new_cards(self, before: Sequence[RunRow], after: Sequence[RunRow]) -> Iterator[str]:
        """Only where cards come back: on a fleet that never repeats one, it is no news."""
        old, new = (
            [c for run in runs for c in self._setups.cards[run.run_id]] for runs in (before, after)
        )
        if (unseen := set(new) - set(old)) and len(set(old)) < len(old):
            yield f"card {some(sorted(set(old)))} -> {some(sorted(unseen))}"

    def _gpu_state(self, group: Group, names: Sequence[str]) -> Iterator[str]:
        before, after = (
            [state for name in names if (state := self._states.get((*group, name, side)))]
            for side in (_BEFORE, _AFTER)
        )
        for column, (name, unit, share, outright) in enumerate(_READINGS):
            old, new = _typical(before, column), _typical(after, column)
            if old and new and abs(new - old) > max(share * old, outright):
                yield f"{name} {old:.0f} -> {new:.0f} {unit}"
        if reasons := [reason for reason in _throttled(after) if reason not in _throttled(before)]:
            yield f"GPU throttled: {', '.join(reasons)}"


def _differences(
    values: Mapping[str, Mapping[str, str]], before: Sequence[RunRow], after: Sequence[RunRow]
) -> Iterator[str]:
    for name, old in sorted(values[before[-1].run_id].items()):
        new = {values[run.run_id].get(name, old) for run in after} - {old}
        if new and all(values[run.run_id].get(name) == old for run in before):
            yield f"{name} {old} -> {', '.join(sorted(new))}"


def _typical(states: Sequence[Sequence[Any]], column: int) -> float | None:
    known = [state[column] for state in states if state[column] is not None]
    return statistics.median(known) if known else None


def _throttled(states: Sequence[Sequence[Any]]) -> list[str]:
    masks = {state[-1] or 0 for state in states}
    return [name for bit, name in THROTTLE_REASONS.items() if any(mask & bit for mask in masks)]
