"""Turning the main branch's history into ranked incidents."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Literal

from benchhouse.warehouse.analysis.findings.grouping import name_pattern, wide_families
from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.analysis.incidents.acceptance import Acceptances
from benchhouse.warehouse.analysis.incidents.drift import with_drifts_separated
from benchhouse.warehouse.analysis.incidents.failing import find_failures
from benchhouse.warehouse.analysis.incidents.grouping import Group, group_moves
from benchhouse.warehouse.analysis.incidents.moves import Move, find_moves
from benchhouse.warehouse.analysis.incidents.results import (
    Incident,
    Incidents,
    IncidentSeries,
    Kind,
    State,
    Step,
)
from benchhouse.warehouse.analysis.incidents.silence import silences
from benchhouse.warehouse.analysis.incidents.timeline import Timeline
from benchhouse.warehouse.analysis.incidents.tracks import Track
from benchhouse.warehouse.analysis.incidents.undoing import set_against_each_other
from benchhouse.warehouse.core.errors import NotFoundError
from benchhouse.warehouse.core.units import change_between, worse_sign
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.stats.causes import leading
from benchhouse.warehouse.stats.shapes import RECENT_POINTS
from benchhouse.warehouse.stats.steps import CAP, FEWEST_POINTS

# Each reason to doubt that an incident is a slowdown at all lowers its rank by this factor.
_DOUBTFUL_WEIGHT = 0.5
# A series that went to or from zero ranks as one that changed a hundredfold.
_LARGEST_LOSS = math.log(100)
_ALWAYS_WORTH_TELLING, _CLEAR_SPREADS = 0.2, 1.5
# In fewer series than this, a step must reach `min_effect`, and not just `smallest_step`.
_ENOUGH_TO_AGREE = 4
# The wall time speaks for an incident unless another metric moved this many times as far.
_HEADLINE_PREFERENCE = 1.5
_Member = tuple[IncidentSeries, Sequence[Move]]


def find_incidents(timeline: Timeline) -> Incidents:
    """The incidents have no ids or context yet. A step's `incident_id` is a position in them."""
    history, moves = timeline.history, find_moves(timeline)
    failures, never_passed = find_failures(timeline)
    if not (moves.searched or failures):
        raise NotFoundError(f"nothing to search: no series has {FEWEST_POINTS} main-branch commits")
    keys = *moves.keys, *never_passed, *(move.key for move in failures)
    families = wide_families({key.benchmark for key in keys})
    found = with_drifts_separated(moves.found, families, len(timeline.points))
    set_against_each_other(found)
    found = [move for move in (*found, *failures) if move.size]
    groups = group_moves(found, families, moves.measured, timeline)
    places = {move: group.places for group in groups for move in group.moves}
    acceptances = Acceptances(timeline)
    incidents: list[Incident] = []
    steps: list[Step] = []
    for group in groups:
        members = _members(group, acceptances) if group.kind is not Kind.NOISE else []
        owner = dict.fromkeys((move for _, own in members for move in own), str(len(incidents)))
        if members:
            incidents.append(_incident(group, members, places, timeline))
        if group.kind is not Kind.FAILURE:
            steps += (_step(move, group, owner.get(move), timeline) for move in group.moves)
    flips = (move for group in groups if group.kind is Kind.NOISE for move in group.moves)
    flips = (move for move in flips if abs(move.size) >= history.policy.min_effect)
    noisy = {*moves.noisy, *(move.track.key for move in flips if _is_recent(move, timeline))}
    return Incidents(
        incidents=tuple(incidents),
        series=moves.searched,
        too_short=moves.too_short,
        noisy=tuple(sorted(noisy, key=lambda key: key.order())),
        never_passed=tuple(never_passed),
        stopped=silences(history.main),
        notes=history.policy.doubts,
        steps=tuple(steps),
        searched=keys,
    )


def _is_recent(move: Move, timeline: Timeline) -> bool:
    recent = timeline.places[move.key.setup][-RECENT_POINTS:]
    return move.track.still_measured and move.places[-1] >= recent[0]


def _members(group: Group, acceptances: Acceptances) -> list[_Member]:
    """The series of an incident, with the greatest loss first. None, if it is too small for one."""
    policy = acceptances.policy
    members: list[_Member] = []
    smallest = policy.smallest_step if len(group.moves) >= _ENOUGH_TO_AGREE else None
    shares = []
    for own in grouped(group.moves, lambda move: move.track).values():
        own.sort(key=lambda move: move.places.start)
        # A step that only undid an earlier one is told as that one's recovery.
        if not all(move.is_recovery for move in own):
            limits = policy.thresholds(own[0].key, None, smallest)
            shares.append(abs(_total(own, "size")) / math.log1p(limits.min_effect or 1e-9))
            members.append((acceptances.applied(_series(own), group), own))
    large = [member for member, share in zip(members, shares, strict=True) if share >= 1]
    if 2 * len(large) < len(members):
        members = large
    elif len(large) < len(members):
        # Tiny steps on a machine that has no large one may only coincide with the others.
        moved = {row.machine for row, _ in compress(members, leading(shares))}
        pairs = zip(members, shares, strict=True)
        members = [member for member, share in pairs if share >= 1 or member[0].machine in moved]
    return sorted(members, key=_precedence)


def _precedence(member: _Member) -> tuple[object, ...]:
    series, moves = member
    is_lost = series.state is State.OPEN and series.still_measured
    size = _confirmed_loss(moves) * (_HEADLINE_PREFERENCE if series.metric == "wall_time" else 1)
    return not is_lost, moves[0].track.better is None, -size, series.key.order()


def _series(moves: Sequence[Move]) -> IncidentSeries:
    """One track's moves. There are several only in a drift."""
    first, last, track = moves[0], moves[-1], moves[0].track
    size, left = _total(moves, "size"), _total(moves, "left")
    change = remaining = None
    if first.before is not None and last.after is not None:
        change = change_between(first.before, last.after)
        if min(first.before, last.after) > 0:
            change, remaining = (math.expm1(worse_sign(track.better) * v) for v in (size, left))
        elif change is not None:
            remaining = change * left / size
    return IncidentSeries(
        **last.key._asdict(),
        state=State.OPEN if left else State.RECOVERED,
        change=change,
        remaining=remaining,
        before=first.before,
        after=last.after,
        latest=track.latest,
        level=track.level,
        still_measured=track.still_measured,
        new_method=first.new_method,
        previous_timing_method=first.previous_timing_method if first.new_method else None,
        reason=first.reason,
    )


def _incident(
    group: Group, members: Sequence[_Member], places: Mapping[Move, range], timeline: Timeline
) -> Incident:
    current = _deciding(members)
    directed = [member for member in current if member[1][0].track.better] or current
    # The first series is the one to quote and to bisect.
    series, lead = list(dict.fromkeys(row for row, _ in (directed[0], *members))), directed[0][1][0]
    state, verdict = _state(directed), _verdict(group.moves[0] if group.moves[0].size < 0 else lead)
    lost = [member for member in directed if member[0].state is State.OPEN and state is State.OPEN]
    same = [member for member in lost or directed if member[0].metric == lead.key.metric]
    alike = [row for row, _ in _leading(same)] if same else series
    machines = sorted({row.machine for row in series}, key=lambda name: name or "")
    mended = Counter[range]()
    for move in (move for _, own in current for move in own if move.undone_by in places):
        mended[places[move.undone_by or move]] += 1
    return Incident(
        **vars(timeline.commits(group.places)),
        state=state,
        verdict=verdict,
        kind=group.kind,
        title=name_pattern(row.benchmark for row in series),
        metric=lead.key.metric,
        change=_median(row.change for row in alike),
        remaining=0.0 if state is State.RECOVERED else _median(row.remaining for row in alike),
        machines=tuple(machines),
        series=tuple(series),
        still_measured=current[0][0].still_measured,
        score=_score(lost or directed) * _weight(lead, verdict),
        recovery=timeline.commits(mended.most_common(1)[0][0]) if mended else None,
        whole_machines=tuple(name for name in machines if name in group.whole_machines),
        places=group.places,
    )


def _deciding(members: Sequence[_Member]) -> list[_Member]:
    """Those that are still measured. If no large step's series is, those measured longest."""
    large = _leading(members)
    if any(row.still_measured for row, _ in large):
        return [member for member in members if member[0].still_measured]
    middle = statistics.median_high(own[0].track.last_place for _, own in large)
    return [member for member in large if member[1][0].track.last_place >= middle]


def _weight(lead: Move, verdict: Verdict) -> float:
    doubts = (verdict is Verdict.SUSPECT) + (lead.track.better is None)
    return float(_DOUBTFUL_WEIGHT**doubts)


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def _verdict(move: Move) -> Verdict:
    if move.kind is Kind.FAILURE:
        return Verdict.FAILED
    if move.track.better is None or (move.new_method and move.size > 0):
        return Verdict.SUSPECT
    return Verdict.REGRESSED if move.size > 0 else Verdict.IMPROVED


def _state(members: Sequence[_Member]) -> State:
    """Once most series are back, only one that is clearly still worse keeps an incident open."""
    left = [member for member in members if member[0].state is not State.RECOVERED]
    large = _leading(members)
    if 2 * sum(row.state is State.RECOVERED for row, _ in large) >= len(large):
        left = [member for member in left if _is_clearly_left(member[1])]
    if not left:
        return State.RECOVERED
    return State.OPEN if any(row.state is State.OPEN for row, _ in left) else State.ACCEPTED


def _leading(members: Sequence[_Member]) -> list[_Member]:
    return list(compress(members, leading([abs(_total(own, "size")) for _, own in members])))


def _is_clearly_left(moves: Sequence[Move]) -> bool:
    least = min(abs(_total(moves, "size")) / 3, _ALWAYS_WORTH_TELLING)
    return abs(_total(moves, "left")) > max(least, _clear_of_noise(moves[0].track))


def _total(moves: Sequence[Move], part: Literal["size", "left"]) -> float:
    return sum(move.size if part == "size" else move.left for move in moves)


def _confirmed_loss(moves: Sequence[Move]) -> float:
    """What is left, or else what was lost. It counts half if it is only just clear of the noise."""
    loss = min(abs(_total(moves, "left") or _total(moves, "size")), _LARGEST_LOSS)
    return loss**3 / (loss**2 + _clear_of_noise(moves[0].track) ** 2) if loss else 0


def _clear_of_noise(track: Track) -> float:
    return max(CAP * track.noise, _CLEAR_SPREADS * track.spread)


def _score(members: Sequence[_Member]) -> float:
    """Grows with the loss, with the root of the number of benchmarks, and with that of machines."""
    losses: dict[tuple[object, ...], float] = {}
    for row, moves in members:
        key = row.machine, row.suite, row.benchmark
        losses[key] = max(losses.get(key, 0), _confirmed_loss(moves))
    return math.hypot(*losses.values()) * math.sqrt(len({key[0] for key in losses}))


def _step(move: Move, group: Group, owner: str | None, timeline: Timeline) -> Step:
    span = timeline.commits(group.places if group.kind is Kind.STEP else move.places)
    before, after = move.before or 0.0, move.after or 0.0
    return Step(
        **move.key._asdict(),
        commit_id=span.commit_id,
        previous_commit_id=span.previous_commit_id,
        change=change_between(before, after),
        before=before,
        after=after,
        verdict=_verdict(move),
        kind=group.kind,
        time=span.time,
        incident_id=owner,
    )
