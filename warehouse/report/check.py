"""Rendering a check or its replay for a terminal or as Markdown."""

import statistics
from collections.abc import Hashable, Iterator

from benchhouse.warehouse.analysis.check.caveats import SLOWDOWN
from benchhouse.warehouse.analysis.check.replay import Replay
from benchhouse.warehouse.analysis.check.results import Baseline, Check, Judgement, Pairing
from benchhouse.warehouse.core.commits import short_commit
from benchhouse.warehouse.core.escape import for_terminal
from benchhouse.warehouse.core.series import group_name
from benchhouse.warehouse.core.units import change_text, percent, plus_or_minus, scaled
from benchhouse.warehouse.core.verdicts import Outcome, Verdict
from benchhouse.warehouse.core.words import counted, duration, some
from benchhouse.warehouse.report import Format, findings
from benchhouse.warehouse.report.acceptance import how_to_accept
from benchhouse.warehouse.report.findings import Namer, Section, series_name
from benchhouse.warehouse.report.impact import impact_line
from benchhouse.warehouse.report.markup import Escape, markdown_text
from benchhouse.warehouse.report.rows import render_rows

# A workflow looks for this marker to find and update its own pull request comment.
MARKER = "<!-- benchhouse check -->"
_SERIES_OF_A_REPLAY = 20
_HEADER = ("benchmark", "machine", "base", "noise", "head", "change", "why")
_RIGHT = (False, False, True, False, True, True, False)
_MOST_NOTES = 20


def totals(check: Check) -> str:
    inherited = sum(result.fails_on_base for result in check.results)
    counts = {str(verdict): number for verdict, number in check.counts.items()}
    counts[Verdict.ACCEPTED] -= inherited
    counts["already failing on the base"] = inherited
    parts = [f"{number:,} {verdict}" for verdict, number in counts.items() if number]
    return ", ".join(parts) or "no results"


def _blind_spots(check: Check) -> str:
    """What a pass does not cover."""
    missing = check.counts[Verdict.MISSING] + check.not_run
    suites = f", and {counted(check.absent_suites, 'suite')} of the baseline had no run"
    subset = f" ({check.not_run:,} taken as left out on purpose)" if check.not_run else ""
    return (
        f"{check.blind:,} series could not have shown a {SLOWDOWN:.0%} slowdown, "
        f"{missing:,} missing{subset}{suites if check.absent_suites else ''}"
    )


def summary(check: Check) -> str:
    if check.passed:
        return f"{totals(check)}; {_blind_spots(check)}"
    if check.absent_suites and Verdict.MISSING in check.failing_verdicts:
        return (
            f"{totals(check)}; {counted(check.absent_suites, 'suite')} of the baseline had no run"
        )
    is_explained = any(check.counts[verdict] for verdict in check.failing_verdicts)
    return totals(check) + ("" if is_explained or not check.notes else "; the notes say why")


def describe(result: Judgement) -> str:
    """Describe a series' change, noise and reason in one line."""
    base, head = scaled([result.base, result.head], result.unit)
    moved = f"{base} -> {head} ({change_text(result.base, result.change)})" if base and head else ""
    noise = f"noise {plus_or_minus(result.noise)}" if result.noise is not None else ""
    return "; ".join(filter(None, [moved, noise, why(result)])) or str(result.verdict)


def why(result: Judgement) -> str:
    """The reason for a verdict, with the evidence of a paired test."""
    parts = [result.reason]
    if result.low is not None and result.high is not None:
        parts.append(f"95% interval {percent(result.low)} to {percent(result.high)}")
    if result.pairs and not result.reason:
        parts.append(counted(result.pairs, "pair"))
    return ", ".join(filter(None, parts))


def _pairing(pairing: Pairing, text: Escape) -> str:
    sides = f"{text(pairing.head)} against {text(pairing.base)}"
    if not pairing.rounds:
        return f"{sides}: no pair was measured"
    return (
        f"{sides}: {counted(pairing.rounds, 'round')} in {duration(pairing.seconds)}, "
        f"at the cost of {pairing.suites:.1f} runs of the suite"
    )


def _baseline(baseline: Baseline, text: Escape) -> str:
    age = duration(abs(baseline.age_s))
    runs = counted(baseline.runs, "run")
    if baseline.commits != baseline.runs:
        runs += f" of {counted(baseline.commits, 'commit')}"
    return (
        f"{text(group_name(baseline.suite, baseline.machine))}: "
        f"{runs} up to {text(short_commit(baseline.commit_id))}, "
        f"measured {age} {'earlier' if baseline.age_s >= 0 else 'later'}, by {baseline.method}"
    )


def _sections(
    check: Check, name: Namer = series_name, *, everything: bool = False
) -> list[Section]:
    def cells(result: Judgement) -> list[str]:
        base, head = scaled([result.base, result.head], result.unit)
        change = change_text(result.base, result.change) if base and head else ""
        noise, reason = plus_or_minus(result.noise), why(result)
        return [name(result), result.machine or "", base, noise, head, change, reason]

    def subject(position: int) -> Hashable:
        result = check.results[position]
        return findings.apart_from_metric(result), result.reason

    sections = [Section(f, [cells(check.results[n]) for n in f.members]) for f in check.findings]
    return sections if everything else findings.folded(sections, subject)


def check_text(check: Check, *, everything: bool = False) -> Iterator[str]:
    runs = ", ".join(counted(number, f"{mode} run") for mode, number in check.runs.items())
    if runs:
        yield for_terminal(f"commit {short_commit(check.commit_id)}: {runs}")
    if check.pairing:
        yield f"paired {_pairing(check.pairing, for_terminal)}"
    yield from (f"baseline for {_baseline(b, for_terminal)}" for b in check.baselines)
    sections = _sections(check, findings.terminal_names(check.results), everything=everything)
    for lines in findings.terminal_lines(sections, _RIGHT, everything=everything):
        yield from ["", *lines]
    yield ""
    yield from (for_terminal(impact_line(impact)) for impact in check.models)
    yield from (f"note: {for_terminal(note)}" for note in check.notes)
    if check.rerun and not check.pairing:
        names = some(check.rerun, len(check.rerun) if everything else findings.ROWS_IN_A_TERMINAL)
        yield f"rerun to confirm or clear: {for_terminal(names)}"
    yield f"{check.outcome}: {summary(check)}"


def check_markdown(check: Check, limit: int = findings.COMMENT_BYTES) -> str:
    verdict = "had nothing to judge" if check.outcome is Outcome.NOTHING_TO_JUDGE else check.outcome
    doubts = {
        "suspect": check.counts[Verdict.SUSPECT],
        "missing": check.counts[Verdict.MISSING] + check.not_run,
        f"unable to show a {SLOWDOWN:.0%} slowdown": check.blind,
    }
    listed = " and ".join(f"{number:,} {doubt}" for doubt, number in doubts.items() if number)
    but = f", with {listed}" if listed and check.passed else ""
    lines = [MARKER, f"## Benchmark check {verdict}{but}", ""]
    subject = f"Commit {markdown_text(short_commit(check.commit_id))}" if check.runs else "Result"
    lines += [f"{subject}: {summary(check)}.", ""]
    if check.report_link:
        lines += [f"[See it in the report]({check.report_link})", ""]
    if check.rerun and not check.pairing:
        names = some(list(map(markdown_text, check.rerun)), 20)
        lines += [f"Rerun to confirm or clear: {names}", ""]
    for items in (
        [f"Paired {_pairing(check.pairing, markdown_text)}"] if check.pairing else [],
        [markdown_text(impact_line(impact)) for impact in check.models],
        [f"Baseline for {_baseline(baseline, markdown_text)}" for baseline in check.baselines],
        [f"Note: {markdown_text(note)}" for note in check.notes],
    ):
        lines += [f"- {item}" for item in items[:_MOST_NOTES]]
        if len(items) > _MOST_NOTES:
            lines.append(f"- and {len(items) - _MOST_NOTES} more")
    # An acceptance that applies once needs a base commit, and a folder has none.
    has_folder = check.pairing and not (check.runs or check.base_commit_id)
    advice = "" if has_folder else how_to_accept(check, limit // 4)
    room = limit - len(advice.encode())
    return findings.fitted_markdown(lines, _sections(check), _HEADER, _RIGHT, room) + advice


def replay_lines(replay: Replay, form: Format, *, everything: bool = False) -> Iterator[str]:
    yield (
        f"{replay.red:,} of {counted(replay.judged, 'commit')} would have failed "
        f"({replay.red / replay.judged:.0%}), real regressions included"
    )
    shown = (Verdict.FAILED, Verdict.REGRESSED, Verdict.SUSPECT)
    red = [
        [short_commit(commit.commit_id), *(commit.counts[verdict] for verdict in shown)]
        for commit in replay.commits
        if commit.outcome is Outcome.FAILED
    ]
    if red:
        yield ""
        yield from render_rows(["failed commit", *shown], red, form)
    rows = []
    for r in replay.results[: None if everything else _SERIES_OF_A_REPLAY]:
        noise = plus_or_minus(r.noise) or "unknown"
        smallest = percent(r.detectable).lstrip("+") if (r.detectable or 0) < 10 else "over 1000%"
        rows.append([r.suite, series_name(r), r.metric, r.machine, noise, smallest])
    yield ""
    header = ["suite", "benchmark", "metric", "machine", "noise", "smallest change detected"]
    yield from render_rows(header, rows, form)
    if len(rows) < len(replay.results):
        yield ""
        sizes = [r.detectable for r in replay.results if r.detectable]
        typical = f", whose median is {statistics.median(sizes):.1%}" if sizes else ""
        yield f"these are the least sensitive of {len(replay.results):,} series{typical}; see --all"
