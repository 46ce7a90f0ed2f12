"""Finding each layer's time among the measured operations of one machine."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.models.layers import Layer, Role
from benchhouse.warehouse.sql.files import internal
from benchhouse.warehouse.sql.session import Session

FORWARD, TRAINING, BACKWARD = "forward", "forward_training", "backward"


class Timing(NamedTuple):
    """One series' time for an operation. `machine` is the device that it ran on."""

    key: SeriesKey
    machine: str | None
    op_key: str
    op_pass: str
    algorithm: str | None
    layout: str | None
    fused: str | None
    heuristic: bool | None
    is_timed: bool
    commit_id: str | None
    seconds: float


@dataclass(frozen=True, kw_only=True)
class LayerChoice:
    """Which of an operation's measurements may stand for a layer."""

    heuristic: bool = False
    fused: bool = False
    training: bool = False
    layout: str | None = None
    timing_method: str | None = None


@dataclass(frozen=True, kw_only=True)
class LayerTime:
    """A layer's time. `missing` names the unmeasured passes, which `seconds` leaves out."""

    name: str
    op: str
    op_key: str
    seconds: float
    backward_s: float
    algorithm: str | None
    benchmarks: tuple[str, ...]
    timing_methods: tuple[str | None, ...]
    missing: tuple[str, ...]


def load_timings(
    session: Session, layers: Iterable[Layer], commit: str | None, machine: str | None = None
) -> list[Timing]:
    """The layers' times at a commit, or else on the main branch before it, or else the newest.

    A retired machine is left out, unless it is `machine`.
    """
    keys = sorted({key for layer in layers for key in (layer.op_key, layer.bias_key) if key})
    width = len(SeriesKey._fields)
    rows = session.run(
        internal("op_timings"), {"keys": keys, "commit": commit, "machine": machine}
    ).fetchall()
    return [Timing(SeriesKey(*row[:width]), *row[width:]) for row in rows]


# The passes that make up a layer, each with its timing if one was found.
_Steps = dict[str, Timing | None]


class Catalogue:
    """The timings of one machine, by operation and pass."""

    def __init__(self, timings: Iterable[Timing], choice: LayerChoice) -> None:
        self._choice = choice
        self._rows: dict[tuple[str, str], list[Timing]] = defaultdict(list)
        for timing in timings:
            method, layout = timing.key.timing_method, timing.layout or ""
            wanted = choice.timing_method
            # A layout such as NHWC applies to images. A matrix product's has two letters.
            laid_out = (choice.layout or layout).upper() == layout.upper() or len(layout) < 3
            if laid_out and (method == wanted if wanted else timing.is_timed):
                self._rows[timing.op_key, timing.op_pass].append(timing)

    def time_of(self, layer: Layer) -> LayerTime | None:
        """The layer's best time, or None for a layer that does no work."""
        training = self._choice.training
        if layer.role is Role.FREE or (layer.role is Role.ONLY_IN_TRAINING and not training):
            return None
        forward = self._forward(layer)
        backward = self._backward(layer) if training else {}
        found = [row for row in [*forward.values(), *backward.values()] if row]
        return LayerTime(
            name=layer.name,
            op=layer.op,
            op_key=layer.op_key,
            seconds=sum(row.seconds for row in found),
            backward_s=sum(row.seconds for row in backward.values() if row),
            algorithm=found[0].algorithm if found else None,
            benchmarks=tuple(row.key.benchmark for row in found),
            timing_methods=tuple(dict.fromkeys(row.key.timing_method for row in found)),
            missing=tuple(name for name, row in (forward | backward).items() if not row),
        )

    def _best(self, layer: Layer, key: str, op_pass: str, fused: bool = False) -> Timing | None:
        if layer.role is Role.UNKNOWN_SHAPE:
            return None
        rows = [row for row in self._rows.get((key, op_pass), ()) if bool(row.fused) == fused]
        if self._choice.heuristic and any(row.heuristic for row in rows):
            rows = [row for row in rows if row.heuristic]
        return min(rows, key=lambda row: row.seconds, default=None)

    def _forward(self, layer: Layer) -> _Steps:
        changes = layer.role in (Role.ONLY_IN_TRAINING, Role.DIFFERS_IN_TRAINING)
        op_pass = TRAINING if self._choice.training and changes else FORWARD
        apart: _Steps = {op_pass: self._best(layer, layer.op_key, op_pass)}
        if layer.bias_key is None:
            return apart
        apart["bias"] = self._best(layer, layer.bias_key, FORWARD)
        together: _Steps = {op_pass: self._best(layer, layer.op_key, op_pass, fused=True)}
        use_fused = all(together.values()) and (self._choice.fused or not all(apart.values()))
        return together if use_fused else apart

    def _backward(self, layer: Layer) -> _Steps:
        biased = layer.bias_key is not None
        whole: _Steps = {BACKWARD: self._best(layer, layer.op_key, BACKWARD, fused=biased)}
        if layer.op != "Conv":
            return whole if whole[BACKWARD] or layer.role is not Role.NO_BACKWARD_WORK else {}
        # Nothing needs the gradient of the model's own input.
        needed = {"data": bool(layer.after), "filter": True, "bias": biased}
        passes = (f"{BACKWARD}_{part}" for part, is_needed in needed.items() if is_needed)
        apart = {name: self._best(layer, layer.op_key, name) for name in passes}
        use_parts = all(apart.values()) or (any(apart.values()) and not whole[BACKWARD])
        return apart if use_parts else whole
