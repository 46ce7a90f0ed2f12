"""Dividing moves among their causes."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.analysis.incidents.drift import drifts
from benchhouse.warehouse.analysis.incidents.moves import Move
from benchhouse.warehouse.analysis.incidents.results import Kind
from benchhouse.warehouse.analysis.incidents.timeline import Timeline
from benchhouse.warehouse.core.series import Setup
from benchhouse.warehouse.stats.arrays import Integers
from benchhouse.warehouse.stats.causes import Evidence, find_causes, leading

# A group is noise if more than this share of its steps are ordinary flips of their series.
_MOSTLY_FLIPS = 2 / 3
_WHOLE, _FEWEST_FOR_A_WHOLE = 0.6, 5
_FEW_OF_A_MACHINE = 0.05
Measured = Mapping[tuple[Setup, str], Integers]


@dataclass
class Group:
    """The moves of one cause, and the places at which it may lie."""

    kind: Kind
    moves: list[Move]
    places: range
    # The machines on which most series moved in these places.
    whole_machines: frozenset[str | None] = frozenset()

    def overlaps(self, other: "Group") -> bool:
        return self.places.start < other.places.stop and other.places.start < self.places.stop


def group_moves(
    moves: Sequence[Move], families: Mapping[str, str], measured: Measured, timeline: Timeline
) -> list[Group]:
    groups: list[Group] = []
    for (kind, *_), own in grouped(moves, _class_of).items():
        if kind is Kind.DRIFT:
            groups += (Group(kind, drift.moves, drift.places) for drift in drifts(own, families))
        else:
            groups += _causes(own, families, _whole_machines(own, measured), timeline)
    return _with_undirected_joined(groups, families)


def _class_of(move: Move) -> tuple[Kind, bool, bool, bool]:
    """Only moves of one class can have one cause."""
    kind = Kind.STEP if move.kind is Kind.NOISE else move.kind
    return kind, move.size > 0, move.track.better is None, move.new_method


def _whole_machines(moves: Sequence[Move], measured: Measured) -> dict[int, set[str | None]]:
    """For each place, the machines on which most series of one metric may have stepped there."""
    found: dict[int, set[str | None]] = defaultdict(set)
    steps = (move for move in moves if move.kind is Kind.STEP)
    for label, own in grouped(steps, lambda move: (move.key.setup, move.key.metric)).items():
        for places, together in grouped(own, lambda move: move.places).items():
            if len(together) >= max(_WHOLE * measured[label][places[-1]], _FEWEST_FOR_A_WHOLE):
                for place in places:
                    found[place].add(own[0].key.machine)
    return found


def _causes(
    moves: Sequence[Move],
    families: Mapping[str, str],
    whole: Mapping[int, set[str | None]],
    timeline: Timeline,
) -> Iterator[Group]:
    def has_one_cause(places: range) -> bool:
        return all(place in whole for place in places) or timeline.is_one_commit(places)

    evidence = [
        Evidence(
            move.track.key,
            move.key.benchmark,
            families[move.key.benchmark],
            abs(move.size),
            move.start,
            move.costs.repeat(move.widths),
        )
        for move in moves
    ]
    for members, places in find_causes(evidence, len(timeline.points), has_one_cause):
        own = [moves[member] for member in members]
        machines = frozenset(machine for place in places for machine in whole.get(place, ()))
        # Steps that stay had a cause of their own if the large ones are over, or if a whole machine
        # moved and nearly all of it came back.
        large = list(compress(own, leading([abs(move.size) for move in own])))
        lasting = sum(_stays(move) or move.is_recovery for move in large)
        if lasting <= (_FEW_OF_A_MACHINE * len(large) if machines else 0):
            yield from _causes(list(filter(_stays, own)), families, whole, timeline)
            own = [move for move in own if not _stays(move)]
        kinds = [move.kind for move in own if move.kind is not Kind.NOISE]
        is_noise = 1 - len(kinds) / len(own) > _MOSTLY_FLIPS
        yield Group(Kind.NOISE if is_noise else kinds[0], own, places, machines)


def _stays(move: Move) -> bool:
    return bool(move.left) and move.track.still_measured


def _is_over(group: Group) -> bool:
    return 2 * sum(not move.left for move in group.moves) > len(group.moves)


def _with_undirected_joined(groups: Sequence[Group], families: Mapping[str, str]) -> list[Group]:
    """A metric without a direction goes with one that has, if a family moved in both at once."""

    def keys(group: Group) -> set[Hashable]:
        return {(group.kind, m.new_method, families[m.key.benchmark]) for m in group.moves}

    def can_host(host: Group, group: Group) -> bool:
        sizes = [max(abs(move.size) for move in own.moves) for own in (host, group)]
        hides_it = _is_over(host) and not _is_over(group) and host.moves[0].size > 0
        return host.overlaps(group) and leading(sizes)[0] and not hides_it

    kept = [group for group in groups if group.moves[0].track.better]
    directed = grouped(((key, own) for own in kept for key in keys(own)), lambda item: item[0])
    for group in groups:
        if group.moves[0].track.better:
            continue
        related = (host for key in keys(group) for _, host in directed.get(key, ()))
        if hosts := [host for host in related if can_host(host, group)]:
            best = max(
                hosts, key=lambda own: (own.moves[0].size > 0, len(own.moves), own.places[0])
            )
            best.moves += group.moves
        else:
            kept.append(group)
    return kept
