"""Rendering one incident, as a line or with its details."""

from collections.abc import Callable, Iterator, Set
from typing import NamedTuple

from benchhouse.warehouse.analysis.findings.grouping import alike_majority, name_pattern
from benchhouse.warehouse.analysis.incidents.results import (
    Candidate,
    CommitRange,
    Incident,
    IncidentSeries,
    Kind,
    State,
)
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.units import change_text, percent, scaled
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.findings import series_name
from benchhouse.warehouse.report.impact import impact_line
from benchhouse.warehouse.report.markup import as_command, clipped, escaped, list_item

_MOST_COMMITS, _MOST_CONTEXT = 5, 2
_LONGEST_SUBJECT, _LONGEST_LIST = 80, 20
# A recovery of less than this share of an incident is not mentioned.
_WORTH_SAYING = 0.15


def short_text(text: str, form: Format) -> str:
    """An incident has few lines, so a long text is cut in a terminal too."""
    return escaped(clipped(text), form)


def _linked(text: str, address: str | None, form: Format) -> str:
    if not address:
        return text
    return f"[{text}]({address})" if form is Format.MARKDOWN else f"{text} {address}"


def _range(span: CommitRange, form: Format) -> str:
    if span.commit_id == span.previous_commit_id:
        nights = f"the runs of {span.previous_time:%Y-%m-%d} and {span.time:%Y-%m-%d}"
        return f"{nights} on {short_text(short_commit(span.commit_id), form)}"
    return short_text(
        f"{short_commit(span.previous_commit_id)}..{short_commit(span.commit_id)}", form
    )


def _subject(incident: Incident, form: Format, short: Callable[[str], str]) -> str:
    """Name what most series share, so that a few that moved beside them do not hide it."""
    names = list(dict.fromkeys(row.benchmark for row in incident.series))
    alike = set(alike_majority(names))
    alike = alike if names[0] in alike else set(names)
    rows, pattern = [row for row in incident.series if row.benchmark in alike], name_pattern(alike)
    if len(alike) == 1 or len(pattern.strip("*")) > 1:
        title = short_text(short(pattern), form)
        title += f" ({len(alike):,} benchmarks)" if len(alike) > 1 else ""
    else:
        title = f"{short_text(short(names[0]), form)} and {len(alike) - 1:,} more"
    metric = "" if incident.metric == "wall_time" else f"{short_text(incident.metric, form)} of "
    suite, where = (
        _few({r.suite for r in rows}, "suite"),
        _few({r.machine for r in rows}, "machine"),
    )
    others = len(names) - len(alike)
    return (
        f"{metric}{title}"
        + (f" in {short_text(suite, form)}" if suite else "")
        + (f" on {short_text(where, form)}" if where else "")
        + (f", and {counted(others, 'other benchmark')}" if others else "")
    )


def _few(names: Set[str | None], noun: str) -> str:
    """The names if they are short enough for a headline, and otherwise their number."""
    listed = ", ".join(sorted(filter(None, names)))
    fits = len(names) == 1 or (None not in names and len(listed) <= _LONGEST_LIST)
    return listed if fits else counted(len(names), noun)


def _is_partly_back(incident: Incident) -> bool:
    if incident.state is State.RECOVERED:
        return False
    # A failure has no size, so each of its series counts the same.
    sizes = [(abs(row.change or 1), row) for row in incident.series]
    left = (
        size if row.remaining is None else abs(row.remaining)
        for size, row in sizes
        if row.state is not State.RECOVERED
    )
    return sum(left) < (1 - _WORTH_SAYING) * sum(size for size, _ in sizes)


def _has_shrunk(incident: Incident) -> bool:
    return abs(incident.remaining or 0) < (1 - _WORTH_SAYING) * abs(incident.change or 0)


class Headline(NamedTuple):
    """The escaped parts of an incident's first line. `marks` has its state, unless it is open."""

    what: str
    since: str
    subject: str
    marks: list[str]


def headline_parts(incident: Incident, form: Format, short: Callable[[str], str] = str) -> Headline:
    """`short` gives the form in which a benchmark's name is shown."""
    what = "drifted" if incident.kind is Kind.DRIFT else str(incident.verdict)
    what += (
        f" {change_text(incident.series[0].before, incident.change)}"
        if incident.kind is not Kind.FAILURE
        else ""
    )
    if incident.state is not State.RECOVERED and _has_shrunk(incident):
        what += f", now {percent(incident.remaining)}"
    elif (most := incident.series[0].change) and abs(most) > 1.5 * abs(incident.change or 0):
        what += f" and up to {percent(most)}"
    state = [str(incident.state)] if incident.state is not State.OPEN else []
    if incident.state is State.RECOVERED and incident.recovery:
        state = [f"recovered {_when(incident.recovery, form)}"]
    marks = {
        incident.news: incident.news,
        "reopened, because its series are worse than when it was acknowledged": incident.reopened,
        "a slow drift for the better": incident.kind is Kind.DRIFT and is_gain(incident),
        "no longer measured": not incident.still_measured,
        "the timing method or version changed": incident.series[0].new_method,
    }
    shown = [*state, *(str(mark) for mark, holds in marks.items() if holds)]
    began = incident.previous_time if incident.kind is Kind.DRIFT else incident.time
    return Headline(what, f"{began:%Y-%m-%d}", _subject(incident, form, short), shown)


def headline(incident: Incident, form: Format) -> str:
    what, since, subject, marks = headline_parts(incident, form)
    name = f"{incident.id}  {what}"
    if form is Format.MARKDOWN:
        name = f"{_linked(f'`{incident.id}`', incident.report_link, form)} **{what}**"
    line = f"{name} since {since}: {subject}"
    return f"{line} ({'; '.join(marks)})" if marks else line


def _when(span: CommitRange, form: Format) -> str:
    return f"on {span.time:%Y-%m-%d}, in {_range(span, form)}"


def is_gain(incident: Incident) -> bool:
    return incident.verdict is Verdict.IMPROVED


def _series(row: IncidentSeries, name: str, form: Format) -> str:
    parts = []
    if row.before is not None:
        values = scaled([row.before, row.after, row.latest], row.unit)
        before, after, latest = (short_text(value, form) for value in values)
        parts += [
            f"{before} to {after} ({change_text(row.before, row.change)})",
            f"latest {latest}",
        ]
    parts += [row.state] if row.state is not State.OPEN else []
    parts += [] if row.still_measured else ["no longer measured"]
    if row.reason:
        parts.append(
            ("message: " if row.state is not State.ACCEPTED else "") + short_text(row.reason, form)
        )
    return ": ".join(filter(None, [short_text(name, form), ", ".join(parts)]))


def _all_series(incident: Incident, form: Format) -> Iterator[str]:
    for row in incident.series:
        where = f" on {row.machine}" if row.machine else ""
        yield _series(row, f"{series_name(row)} {row.metric}{where}", form)


def _worst_series(incident: Incident, form: Format) -> str:
    """The headline has said what all series share, so this names only the rest."""
    rows, worst = incident.series, incident.series[0]
    fields = {"benchmark": "", "metric": "", "variant": "with ", "machine": "on "}
    name = " ".join(
        word + own
        for field, word in fields.items()
        if (own := getattr(worst, field)) and any(getattr(row, field) != own for row in rows)
    )
    start = f"worst of {len(rows):,} series, " if len(rows) > 1 else ""
    return start + _series(worst, name, form)


def _commit(commit: Candidate, form: Format) -> str:
    words = [short_text(short_commit(commit.commit_id), form)]
    words += [short_text(clipped(commit.subject, _LONGEST_SUBJECT), form)] if commit.subject else []
    words += [f"by {short_text(commit.author, form)}"] if commit.author else []
    if commit.link:
        words.append(f"[pull request]({commit.link})" if form is Format.MARKDOWN else commit.link)
    return " ".join(words)


def _where_to_look(incident: Incident, form: Format, *, in_full: bool) -> Iterator[str]:
    span, commits = _linked(_range(incident, form), incident.link, form), incident.commits
    if incident.commit_id and incident.commit_id == incident.previous_commit_id:
        yield f"between {span}, so the code did not change"
    elif len(commits) != 1:
        yield f"range {span}" + (f", {counted(len(commits), 'commit')}" if commits else "")
    # A few of a long range's commits would only mislead.
    if in_full or len(commits) <= _MOST_COMMITS:
        yield from (f"commit {_commit(commit, form)}" for commit in commits)
    for lines in incident.context, list(map(impact_line, incident.models)):
        shown = [short_text(line, form) for line in lines[: None if in_full else _MOST_CONTEXT]]
        if len(shown) < len(lines):
            shown[-1] += f", and {len(lines) - len(shown):,} more"
        yield from shown
    if (command := incident.bisect) and incident.state is not State.RECOVERED:
        yield as_command(command, form)


def state_lines(incident: Incident, form: Format) -> Iterator[str]:
    """What has recovered so far, and what was decided."""
    if _is_partly_back(incident) and not is_gain(incident):
        back = sum(row.state is State.RECOVERED for row in incident.series)
        when = f" {_when(incident.recovery, form)}" if incident.recovery else ""
        share = f"; {back:,} of {len(incident.series):,} series back" if back else ""
        yield f"partly recovered{when}{share}"
    if incident.note:
        yield f"note: {short_text(incident.note, form)}"


def _details(incident: Incident, form: Format, *, in_full: bool) -> Iterator[str]:
    yield from _all_series(incident, form) if in_full else [_worst_series(incident, form)]
    yield from state_lines(incident, form)
    yield from _where_to_look(incident, form, in_full=in_full)
    if incident.report_link and form is not Format.MARKDOWN and in_full:
        yield incident.report_link


def in_detail(incident: Incident, form: Format, *, in_full: bool = False) -> list[str]:
    indent = "  - " if form is Format.MARKDOWN else "    "
    details = _details(incident, form, in_full=in_full)
    return [list_item(headline(incident, form), form), *(indent + line for line in details)]


def in_brief(incident: Incident, form: Format) -> str:
    note = f"; note: {short_text(incident.note, form)}" if incident.note else ""
    return list_item(headline(incident, form) + note, form)
