"""Rendering a check for CI systems, as GitHub Actions annotations or as JUnit XML."""

from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

from benchhouse.warehouse.analysis.check.results import Check
from benchhouse.warehouse.core.escape import for_terminal
from benchhouse.warehouse.core.series import group_name
from benchhouse.warehouse.core.verdicts import Outcome, Verdict
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.report.check import check_text, describe, totals
from benchhouse.warehouse.report.findings import headline, series_name, title
from benchhouse.warehouse.report.markup import clipped
from benchhouse.warehouse.report.rows import in_full

SUMMARY_BYTES = 2**20
# GitHub shows this many errors and this many warnings for a step, and silently drops the rest.
_MOST_OF_A_LEVEL = 10
_MEMBERS_SHOWN = 5
_WARNINGS = (Verdict.SUSPECT, Verdict.MISSING)
_SKIPPED = (Verdict.SUSPECT, Verdict.MISSING, Verdict.NEW)
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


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


def check_junit(check: Check) -> str:
    """Return JUnit XML with a test case for each series."""
    root = ElementTree.Element("testsuites", name="benchhouse check")
    suites: dict[str, ElementTree.Element] = {}
    # GitLab drops a test case with a repeated name, so repeats are numbered.
    seen: Counter[str] = Counter()

    def add_case(suite: str, name: str, tag: str | None, kind: str, message: str) -> None:
        # XML 1.0 cannot hold control characters, even escaped.
        suite, name, message = map(for_terminal, (suite, name, message))
        if suite not in suites:
            suites[suite] = ElementTree.SubElement(root, "testsuite", name=suite)
        seen[suite + name] += 1
        name += f" #{seen[suite + name]}" if seen[suite + name] > 1 else ""
        case = ElementTree.SubElement(suites[suite], "testcase", classname=suite, name=name)
        if tag:
            detail = ElementTree.SubElement(case, tag, message=f"{kind}: {message}", type=kind)
            detail.text = message

    for result in check.results:
        fails = result.verdict in check.failing_verdicts
        add_case(
            group_name(result.suite, result.machine),
            f"{series_name(result)} {result.metric}",
            "failure" if fails else "skipped" if result.verdict in _SKIPPED else None,
            result.verdict.value,
            describe(result),
        )
    if not check.passed and root.find(".//failure") is None:
        tag = "failure" if check.outcome is Outcome.FAILED else "error"
        message = "; ".join(check.notes) or totals(check)
        add_case("benchhouse", "check", tag, check.outcome.value, message)
    for element in (root, *suites.values()):
        for name, tag in _COUNTED.items():
            element.set(name, str(len(element.findall(f".//{tag}"))))
    for suite in list(suites.values())[:1]:
        with in_full():
            ElementTree.SubElement(suite, "system-out").text = "\n".join(check_text(check))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
