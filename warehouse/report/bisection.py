"""A bisection, for a terminal and as Markdown."""

from collections.abc import Iterator

from benchhouse.warehouse.analysis.bisection import Bisection, Finish
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.escape import for_terminal
from benchhouse.warehouse.core.units import percent, scaled
from benchhouse.warehouse.core.verdicts import verdict_of_change
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.findings import markdown_text


def bisection_lines(found: Bisection, form: Format) -> Iterator[str]:
    for line in _lines(found):
        yield f"- {markdown_text(line)}" if form is Format.MARKDOWN else for_terminal(line)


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
        yield "if they should, see that the command runs the worktree's code, not an installed copy"
        if found.reused_runs:
            yield "after mending that, give --fresh, or the earlier runs are used again"
    elif found.outcome is Finish.SKIPPED:
        yield f"it is one of these, which cannot be told apart: {some(candidates, 20)}"
    else:
        yield f"out of runs, with {counted(len(candidates), 'commit')} left: {some(candidates)}"
        yield "run it again to go on"
    yield moved
    for commit, why in found.skipped.items():
        yield f"skipped {short_commit(commit)}: {why}"
    yield from (f"note: {note}" for note in found.notes)
    reused = f", and {found.reused_runs:,} from before" if found.reused_runs else ""
    yield counted(found.runs, "run") + reused
