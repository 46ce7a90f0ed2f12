"""Rendering a check as GitHub Actions annotations."""

from collections.abc import Iterator

from benchhouse.warehouse.analysis.check.results import Check
from benchhouse.warehouse.core.escape import for_terminal
from benchhouse.warehouse.core.verdicts import Outcome, Verdict
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.report.check import describe
from benchhouse.warehouse.report.findings import clipped, headline, series_name, title

SUMMARY_BYTES = 2**20
# GitHub shows this many errors and this many warnings for a step, and silently drops the rest.
_MOST_OF_A_LEVEL = 10
_MEMBERS_SHOWN = 5
_WARNINGS = (Verdict.SUSPECT, Verdict.MISSING)


def annotations(check: Check) -> Iterator[str]:
    levels: dict[str, list[tuple[str, list[str]]]] = {"error": [], "warning": []}
    if check.outcome not in (Outcome.PASSED, Outcome.FAILED):
        levels["error"].append((check.outcome.capitalize(), list(check.notes[:_MEMBERS_SHOWN])))
    for finding in check.findings:
        fails = finding.verdict in check.failing_verdicts
        if fails or finding.verdict in _WARNINGS:
            members = (check.results[n] for n in finding.members[:_MEMBERS_SHOWN])
            lines = [headline(finding, str), *(f"{series_name(r)}: {describe(r)}" for r in members)]
            heading = f"{finding.verdict}: {title(finding)}"
            levels["error" if fails else "warning"].append((heading, [*lines, *finding.context]))
    for level, items in levels.items():
        if len(items) > _MOST_OF_A_LEVEL:
            rest = counted(len(items) - _MOST_OF_A_LEVEL + 1, "more finding")
            items[_MOST_OF_A_LEVEL - 1 :] = [(rest, ["See the step summary."])]
        for heading, lines in items:
            message = "%0A".join(_escaped(line) for line in lines or [heading])
            name = _escaped(heading).replace(":", "%3A").replace(",", "%2C")
            yield f"::{level} title={name}::{message}"


def _escaped(text: str) -> str:
    return for_terminal(clipped(text)).replace("%", "%25")
