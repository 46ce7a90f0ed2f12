"""Where an ONNX model meets the warehouse: its bounds, its line in a check, and what to measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from benchhouse.ingest.ops.onnx_layers import Loaded, load_model
from benchhouse.ingest.ops.torch_code import torch_call
from benchhouse.ingest.schema.messages import OpInfo
from benchhouse.questions import stored_commit
from benchhouse.settings import Settings
from benchhouse.warehouse.analysis.check.results import Check, Impact
from benchhouse.warehouse.core.errors import BenchhouseError, NotFoundError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.models.bound import (
    Bound,
    against_measurement,
    by_machine,
    impact,
    machine_bound,
)
from benchhouse.warehouse.models.layer_times import (
    BACKWARD,
    FORWARD,
    TRAINING,
    Catalogue,
    Timing,
    Variant,
    load_timings,
)
from benchhouse.warehouse.models.layers import Layer, Model, Role
from benchhouse.warehouse.sql.lookup import resolve
from benchhouse.warehouse.sql.session import Session, in_session
from benchhouse.warehouse.store.batches import Store


@dataclass(frozen=True, kw_only=True)
class Question:
    machine: str | None = None
    commit: str | None = None
    base: str | None = None
    measured: str | None = None
    listed: int = 10  # of the costliest layers


def bound(store: Store, model: Model, variant: Variant, question: Question) -> Bound:
    return in_session(store, lambda session: _bound(session, model, variant, question))


def _bound(session: Session, model: Model, variant: Variant, question: Question) -> Bound:
    commit = question.commit and stored_commit(session, question.commit)
    base = question.base and stored_commit(session, question.base)
    machines = by_machine(load_timings(session, model.layers, commit))
    if question.machine is not None and question.machine not in machines:
        resolve(session, "machine", question.machine)
    earlier = by_machine(load_timings(session, model.layers, base)) if base else {}
    given = {"benchmark": question.measured, "commit": commit}
    measured = dict(session.rows("end_to_end", **given)) if question.measured else {}
    if question.measured and not measured:
        raise NotFoundError(f"the warehouse has no wall_time for {question.measured!r}")
    bounds, notes = [], list(model.notes)
    for machine, timings in machines.items():
        found = machine_bound(model, machine, timings, variant, question.listed)
        if question.machine not in (None, machine) or not found.sequential_s:
            continue
        if machine in measured:
            found = against_measurement(found, measured[machine])
        elif question.measured:
            notes.append(f"{question.measured} was not measured on {machine}")
        older = sum(timing.commit_id != commit for timing in timings) if commit else 0
        if older:
            notes.append(
                f"{older:,} of {len(timings):,} times on {machine} are from earlier commits"
            )
        if base and older < len(timings):
            sides = earlier.get(machine, []), timings
            found = replace(found, impact=impact(model, machine, sides, variant))
            notes += [f"{machine} has no layer measured at both commits"] * (not found.impact)
        bounds.append(found)
    if not bounds:
        raise NotFoundError(
            f"no layer of {model.name} has been measured"
            f"{f' on {question.machine}' if question.machine else ''} in this form; "
            "`benchhouse model bench` measures them"
        )
    return Bound(model.name, tuple(bounds), tuple(notes))


def with_models(store: Store, settings: Settings, check: Check) -> Check:
    """A model that cannot be read costs a note, never the verdicts."""
    impacts: list[Impact] = []
    notes = []
    for listed in settings.models:
        try:
            model = load_model(**listed._asdict()).model
        except BenchhouseError as error:
            notes.append(f"no line for a model: {error}")
            continue
        found = in_session(store, lambda s, m=model: list(_impacts(s, settings.policy, m, check)))  # type: ignore[misc]
        notes += [f"no layer of the model {model.name} has a time here and in the baseline"] * (
            not found
        )
        impacts += found
    return replace(check, models=tuple(impacts), notes=(*check.notes, *notes))


def _impacts(session: Session, policy: Policy, model: Model, check: Check) -> Iterator[Impact]:
    """By the check's own values. A series that it found unchanged adds none of its noise."""
    judged = {r.key: r for r in check.results if r.base is not None}
    commit = check.commit_id.partition("+")[0]
    before = {baseline.machine: baseline.commit_id for baseline in check.baselines}

    def as_judged(timing: Timing, *, is_head: bool) -> Timing:
        result = judged.get(policy.renamed(timing.key))
        moved = result and is_head and result.verdict is not Verdict.UNCHANGED
        seconds = result and (result.head if moved else result.base)
        return timing._replace(seconds=seconds or timing.seconds)

    for machine, own in by_machine(load_timings(session, model.layers, commit)).items():
        baseline = before.get(own[0].key.machine)
        if baseline and any(timing.commit_id == commit for timing in own):
            earlier = by_machine(load_timings(session, model.layers, baseline)).get(machine, [])
            base = [as_judged(timing, is_head=False) for timing in earlier]
            head = [as_judged(timing, is_head=True) for timing in own]
            yield from filter(None, [impact(model, machine, (base, head), Variant())])


def unmeasured(
    store: Store | None, models: Sequence[Loaded], machine: str | None, *, training: bool
) -> tuple[list[OpInfo], list[Layer]]:
    """One OpInfo for each pass that the warehouse lacks, and the layers that cannot be written."""
    layers = [layer for loaded in models for layer in loaded.model.layers]
    timings = in_session(store, lambda s: load_timings(s, layers, None)) if store else []
    own = by_machine(timings).get(machine, [])
    catalogues = [Catalogue(own, Variant(training=mode)) for mode in {False, training}]
    wanted: dict[tuple[object, ...], OpInfo] = {}
    unwritable: dict[str, Layer] = {}
    for layer, op in zip(layers, (op for loaded in models for op in loaded.ops), strict=True):
        times = filter(None, (catalogue.time_of(layer) for catalogue in catalogues))
        for op_pass in sorted({_whole_pass(name) for time in times for name in time.missing}):
            asked = OpInfo()
            asked.CopyFrom(op)
            asked.op_pass = op_pass
            if layer.role is Role.UNKNOWN_SHAPE or torch_call(asked) is None:
                unwritable.setdefault(layer.op_key, layer)
            else:
                wanted.setdefault((layer.op_key, layer.bias_key, op_pass), asked)
    return list(wanted.values()), list(unwritable.values())


def _whole_pass(missing: str) -> str:
    """PyTorch adds a bias, and takes all of a layer's gradients, in one call."""
    return (
        BACKWARD if missing.startswith(BACKWARD) else TRAINING if missing == TRAINING else FORWARD
    )
