"""Rendering a bisection for a terminal or as Markdown."""

from collections.abc import Iterator

from benchhouse.warehouse.analysis.bisection import Bisection, Finish
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.units import percent, scaled
from benchhouse.warehouse.core.verdicts import verdict_of_change
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.markup import prose


def bisection_lines(found: Bisection, form: Format) -> Iterator[str]:
    return prose(_lines(found), form)


def _lines(found: Bisection) -> Iterator[str]:
    before, after = scaled([found.before, found.after], found.unit)
    moved = f"{found.benchmark} {found.metric}: {before} -> {after} ({percent(found.change)})"
    candidates = list(map(short_commit, found.candidates))
    if found.outcome is Finish.FOUND:
        rise = found.after - found.before
        verdict = verdict_of_change(rise, found.better) if found.better else "changed"
        yield f"{verdict} at {found.commit_id}: {found.subject}"
    elif found.outcome is Finish.NO_DIFFERENCE:
        yield "no commit was found: the two ends do not clearly differ"
        yield "if they should, check that the command does not run an installed copy of the code"
        if found.reused_runs:
            yield "after fixing that, give --fresh so that the earlier runs are not reused"
    elif found.outcome is Finish.SKIPPED:
        yield f"skipped commits hide the change; it is in one of: {some(candidates, 20)}"
    else:
        yield f"out of runs, with {counted(len(candidates), 'commit')} left: {some(candidates)}"
        yield "run the same command again to continue"
    yield moved
    if found.pairs:
        parts = [f"confirmed in {counted(found.pairs, 'pair')}"]
        if found.low is not None and found.high is not None:
            parts.append(f"95% interval {percent(found.low)} to {percent(found.high)}")
        yield ", ".join(parts)
    for commit, why in found.skipped.items():
        yield f"skipped {short_commit(commit)}: {why}"
    yield from (f"note: {note}" for note in found.notes)
    reused = f", and {found.reused_runs:,} reused" if found.reused_runs else ""
    yield counted(found.runs, "run") + reused
