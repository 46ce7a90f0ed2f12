"""A model as layers, and what several models have in common."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from benchhouse.warehouse.core.errors import UsageError

Shapes = tuple[tuple[int | None, ...] | None, ...]
_MOST_SEQUENCES = 10
_LONGEST_SEQUENCE = 8


class Role(StrEnum):
    """Which measurements a layer needs."""

    ORDINARY = "ordinary"
    FREE = "free"
    ONLY_IN_TRAINING = "only in training"
    DIFFERS_IN_TRAINING = "differs in training"
    NO_BACKWARD_WORK = "no backward work"
    UNKNOWN_SHAPE = "unknown shape"


@dataclass(frozen=True, kw_only=True)
class Layer:
    """One node of a model. `after` has the positions of the layers whose outputs it reads.

    `bias_key` is the key of the addition that gives a convolution its bias.
    """

    model: str = ""
    name: str
    op: str
    op_key: str
    input_shapes: Shapes
    output_shapes: Shapes
    dtype: str | None
    parameters: int
    multiply_adds: int | None
    flops: int | None
    bytes: int | None
    role: Role
    bias_key: str | None
    after: tuple[int, ...]


@dataclass(frozen=True)
class Model:
    name: str
    parameters: int
    layers: tuple[Layer, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ModelTotals:
    """One model's totals. They leave out the `uncosted` layers, whose cost is unknown."""

    name: str
    layers: int
    unique_layers: int
    parameters: int
    multiply_adds: int
    flops: int
    bytes: int
    uncosted: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class OpCount:
    op: str
    layers: int
    unique_within_models: int
    unique: int


@dataclass(frozen=True)
class OpSequence:
    ops: tuple[str, ...]
    count: int


@dataclass(frozen=True, kw_only=True)
class Survey:
    """The layers of several models. `parameters` and `unique_layers` cover all the models."""

    parameters: int
    unique_layers: int
    models: tuple[ModelTotals, ...]
    ops: tuple[OpCount, ...]
    sequences: tuple[OpSequence, ...]
    layers: tuple[Layer, ...]


def survey(models: Sequence[Model], sequence_length: int) -> Survey:
    if not 1 <= sequence_length <= _LONGEST_SEQUENCE:
        raise UsageError(f"a sequence's length must be from 1 to {_LONGEST_SEQUENCE}")
    layers = [replace(layer, model=model.name) for model in models for layer in model.layers]
    own = [{(layer.op, layer.op_key) for layer in model.layers} for model in models]
    within = Counter(op for keys in own for op, _ in keys)
    across = Counter(op for op, _ in set().union(*own))
    paths = sum((_paths(model.layers, sequence_length) for model in models), Counter())
    return Survey(
        parameters=sum(model.parameters for model in models),
        unique_layers=len({layer.op_key for layer in layers}),
        models=tuple(map(_totals, models)),
        ops=tuple(
            OpCount(op, count, within[op], across[op])
            for op, count in Counter(layer.op for layer in layers).most_common()
        ),
        sequences=tuple(OpSequence(*pair) for pair in paths.most_common(_MOST_SEQUENCES)),
        layers=tuple(layers),
    )


def _totals(model: Model) -> ModelTotals:
    layers = model.layers
    return ModelTotals(
        name=model.name,
        layers=len(layers),
        unique_layers=len({layer.op_key for layer in layers}),
        parameters=model.parameters,
        multiply_adds=sum(layer.multiply_adds or 0 for layer in layers),
        flops=sum(layer.flops or 0 for layer in layers),
        bytes=sum(layer.bytes or 0 for layer in layers),
        uncosted=tuple(_uncosted(layers)),
        notes=model.notes,
    )


def _uncosted(layers: Sequence[Layer]) -> Iterator[str]:
    for layer in layers:
        if layer.flops is None or layer.bytes is None:
            why = "unknown shape" if layer.role is Role.UNKNOWN_SHAPE else "no formula"
            yield f"{layer.name} ({layer.op}: {why})"


def _paths(layers: Sequence[Layer], length: int) -> Counter[tuple[str, ...]]:
    """Count the sequences of ops along the graph's edges, not in the order of the file."""
    ending_at: list[Counter[tuple[str, ...]]] = [Counter({(layer.op,): 1}) for layer in layers]
    for _ in range(length - 1):
        shorter, ending_at = ending_at, [Counter() for _ in layers]
        for layer, own in zip(layers, ending_at, strict=True):
            for position in layer.after:
                own.update({(*ops, layer.op): n for ops, n in shorter[position].items()})
    total: Counter[tuple[str, ...]] = Counter()
    for own in ending_at:
        total.update(own)
    return total
