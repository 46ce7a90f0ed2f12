"""Rendering incidents for a terminal or as Markdown, on one screen unless asked for more."""

from collections import Counter
from collections.abc import Iterator, Sequence

from benchhouse.warehouse.analysis.history import grouped
from benchhouse.warehouse.analysis.incidents.results import (
    Incident,
    Incidents,
    Silence,
    State,
)
from benchhouse.warehouse.core.series import SeriesKey, group_name
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.core.words import counted, duration, some
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.incident import in_brief, in_detail, is_gain, short_text
from benchhouse.warehouse.report.markup import list_item

SCREEN_LINES = 60
# If not all open incidents fit, this share of the lines goes to the first ones in detail.
_SHARE_IN_DETAIL = 0.75
_MOST_BRIEF, _MOST_NOTES = 2, 3


def _names(keys: Sequence[SeriesKey], form: Format, *, everything: bool) -> str:
    labels = (k.benchmark + f" {k.metric}" * (k.metric != "wall_time") for k in keys)
    names = [short_text(name, form) for name, _ in Counter(labels).most_common()]
    return some(names, len(names) if everything else 2)


def _silence(silence: Silence, form: Format) -> str:
    usual = f", usually every {duration(silence.usual_s)}" if silence.usual_s else ""
    name = (not silence.suite and silence.machine) or group_name(silence.suite, silence.machine)
    return f"{short_text(name, form)} (last run {silence.last_run:%Y-%m-%d}{usual})"


def _footer(found: Incidents, form: Format, *, everything: bool) -> Iterator[str]:
    if found.withdrawn:
        yield f"no longer found, now that there are more runs: {some(found.withdrawn, 10)}"
    if names := [_silence(silence, form) for silence in found.stopped]:
        yield f"stopped reporting: {some(names, len(names)) if everything else some(names)}"
    if (keys := found.noisy) and not found.is_digest:
        flips = "1 series flips" if len(keys) == 1 else f"{len(keys):,} series flip"
        yield f"noise: {flips} between two levels: {_names(keys, form, everything=everything)}"
    if (keys := found.never_passed) and not found.is_digest:
        yield f"failing since the first run: {_names(keys, form, everything=everything)}"
    notes = found.notes if everything else found.notes[-_MOST_NOTES:]
    yield from (f"note: {short_text(note, form)}" for note in notes)


def category_of(incident: Incident) -> str:
    if is_gain(incident):
        return Verdict.IMPROVED
    is_over = incident.state is State.RECOVERED
    return incident.state if incident.still_measured or is_over else "no longer measured"


def _title(found: Incidents, form: Format) -> str:
    number = sum(incident.needs_attention for incident in found.incidents)
    if found.is_digest:
        news = counted(len(found.incidents), "incident") if found.incidents else "no incident"
        title = f"Benchmark digest: {news} new or changed, and {found.still_open:,} open as before"
    else:
        short = f"; {found.too_short:,} more had too few commits" if found.too_short else ""
        searched = counted(found.series, "series", "series")
        title = f"{counted(number, 'open incident')}, from {searched}{short}"
    return f"## {title}" if form is Format.MARKDOWN else title


def incident_lines(
    found: Incidents, form: Format, *, everything: bool = False, alone: bool = False
) -> Iterator[str]:
    """With `alone`, there is one incident, which is shown in full."""
    if alone:
        yield from (line for own in found.incidents for line in in_detail(own, form, in_full=True))
        return
    footer = [list_item(line, form) for line in _footer(found, form, everything=everything)]
    if everything:
        blocks = (in_detail(own, form, in_full=own.needs_attention) for own in found.incidents)
        body, left_out = [line for block in blocks for line in (*block, "")][:-1], Counter[str]()
    else:
        # The title, what was left out, and the blank lines around the body take the other four.
        body, left_out = _fitted(found, form, SCREEN_LINES - len(footer) - 4)
    parts = [f"{number:,} {category}" for category, number in left_out.items()]
    parts += [f"{found.earlier:,} open that began earlier"] if found.earlier else []
    if parts:
        hint = "`incidents --all` lists them, and `incidents ID` shows one in full"
        footer.append(
            list_item(f"left out: {', '.join(parts)}" + f"; {hint}" * bool(left_out), form)
        )
    yield _title(found, form)
    for section in filter(None, (body, footer)):
        yield from ("", *section)


def _worth_a_line(found: Incidents, room: int) -> list[Incident]:
    """A few of each sort that needs no attention: the largest gains, and the newest of the rest."""
    others = [
        own
        for own in found.incidents
        if not own.needs_attention
        and (not is_gain(own) or (own.state is State.OPEN and own.still_measured))
    ]
    chosen = []
    for category, own in grouped(others, category_of).items():
        if category == State.RECOVERED and not found.is_digest:
            own.sort(key=lambda over: (over.recovery or over).time, reverse=True)
        # In a digest, a change of state is the news.
        is_news = found.is_digest and category != Verdict.IMPROVED
        chosen += own[: room // 5 if is_news else _MOST_BRIEF]
    return sorted(chosen, key=is_gain)


def _fitted(found: Incidents, form: Format, room: int) -> tuple[list[str], Counter[str]]:
    """The lines that fit in `room`, and how many incidents of each category did not."""
    urgent = [incident for incident in found.incidents if incident.needs_attention]
    brief = _worth_a_line(found, room)
    room -= len(brief) + bool(brief)
    lines: list[str] = []
    shown = 0
    for own in urgent:
        block = in_detail(own, form) + ([] if form is Format.MARKDOWN else [""])
        others = len(urgent) - shown - 1
        if len(lines) + len(block) > max(_SHARE_IN_DETAIL * room, room - others):
            break
        lines, shown = lines + block, shown + 1
    singles = urgent[shown : shown + room - len(lines)]
    lines += (in_brief(own, form) for own in singles)
    lines += [""] if lines and lines[-1] and brief else []
    lines += (in_brief(own, form) for own in brief)
    listed = {own.id for own in (*urgent[:shown], *singles, *brief)}
    left_out = Counter(category_of(own) for own in found.incidents if own.id not in listed)
    return lines[:-1] if lines and not lines[-1] else lines, left_out
