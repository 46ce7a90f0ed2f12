"""The least time that a model can take, from its layers' times, and how a commit moved that."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from benchhouse.warehouse.analysis.check.results import Impact, LayerChange
from benchhouse.warehouse.models.layer_times import Catalogue, LayerTime, Timing, Variant
from benchhouse.warehouse.models.layers import Model

_MOST_LISTED = 10


@dataclass(frozen=True, kw_only=True)
class MachineBound:
    """`matched` and `unmatched` count layers. Each ratio is a bound over `measured_s`."""

    machine: str | None
    sequential_s: float
    critical_path_s: float
    matched: int
    unmatched: int
    measured_s: float | None = None
    sequential_ratio: float | None = None
    critical_path_ratio: float | None = None
    impact: Impact | None = None
    timing_methods: tuple[str | None, ...]
    critical_path: tuple[str, ...]
    costliest: tuple[LayerTime, ...]
    unmatched_layers: tuple[LayerTime, ...]


@dataclass(frozen=True)
class Bound:
    model: str
    machines: tuple[MachineBound, ...]
    notes: tuple[str, ...]


def by_machine(timings: Iterable[Timing]) -> dict[str | None, list[Timing]]:
    machines: dict[str | None, list[Timing]] = defaultdict(list)
    for timing in sorted(timings, key=lambda timing: timing.machine or ""):
        machines[timing.machine].append(timing)
    return machines


def _times(model: Model, timings: Iterable[Timing], variant: Variant) -> list[LayerTime | None]:
    return list(map(Catalogue(timings, variant).time_of, model.layers))


def machine_bound(
    model: Model, machine: str | None, timings: Iterable[Timing], variant: Variant, listed: int
) -> MachineBound:
    times = _times(model, timings, variant)
    timed = [time for time in times if time]
    # Every backward step waits for the whole forward pass.
    forward, path = _heaviest(model, [t.seconds - t.backward_s if t else 0 for t in times])
    backward, _ = _heaviest(model, [t.backward_s if t else 0 for t in times])
    unmatched = tuple(time for time in timed if time.missing)
    costliest = sorted((time for time in timed if time.seconds), key=lambda time: -time.seconds)
    return MachineBound(
        machine=machine,
        sequential_s=sum(time.seconds for time in timed),
        critical_path_s=forward + backward,
        matched=len(timed) - len(unmatched),
        unmatched=len(unmatched),
        timing_methods=tuple(dict.fromkeys(m for time in timed for m in time.timing_methods)),
        critical_path=tuple(model.layers[position].name for position in path),
        costliest=tuple(costliest[:listed]),
        unmatched_layers=unmatched,
    )


def against_measurement(bound: MachineBound, seconds: float) -> MachineBound:
    return replace(
        bound,
        measured_s=seconds,
        sequential_ratio=bound.sequential_s / seconds,
        critical_path_ratio=bound.critical_path_s / seconds,
    )


def _heaviest(model: Model, seconds: Sequence[float]) -> tuple[float, list[int]]:
    """The longest path through the layers, which are in topological order."""
    finish: list[float] = []
    previous: list[int | None] = []
    for layer, own in zip(model.layers, seconds, strict=True):
        latest = max(layer.after, key=finish.__getitem__, default=None)
        finish.append(own + (0 if latest is None else finish[latest]))
        previous.append(latest)
    path: list[int] = []
    position = max(reversed(range(len(finish))), key=finish.__getitem__, default=None)
    while position is not None:
        path.append(position)
        position = previous[position]
    return max(finish, default=0), path[::-1]


def impact(
    model: Model,
    machine: str | None,
    sides: tuple[Sequence[Timing], Sequence[Timing]],
    variant: Variant,
) -> Impact | None:
    """None if no layer has a time on both sides."""
    base, head = (_times(model, side, variant) for side in sides)
    timed = [(old, new) for old, new in zip(base, head, strict=True) if old and new]
    pairs = [(old, new) for old, new in timed if old.missing == new.missing]
    groups: dict[str, list[tuple[LayerTime, LayerTime]]] = defaultdict(list)
    for old, new in pairs:
        groups[old.op_key].append((old, new))
    before, after = (sum(pair[side].seconds for pair in pairs) for side in (0, 1))
    if not before:
        return None
    moved = sorted(_changes(groups, before), key=lambda change: -abs(change.share))
    return Impact(
        model=model.name,
        machine=machine,
        base_s=before,
        head_s=after,
        change=after / before - 1,
        unmatched=sum(bool(old.missing or new.missing) for old, new in timed),
        layers=tuple(moved[:_MOST_LISTED]),
    )


def _changes(
    groups: Mapping[str, Sequence[tuple[LayerTime, LayerTime]]], total: float
) -> Iterable[LayerChange]:
    for key, pairs in groups.items():
        before, after = (sum(pair[side].seconds for pair in pairs) for side in (0, 1))
        if before and before != after:
            yield LayerChange(
                names=tuple(old.name for old, _ in pairs),
                op=pairs[0][0].op,
                op_key=key,
                base_s=before,
                head_s=after,
                change=after / before - 1,
                share=(after - before) / total,
            )
