"""Rendering a check as JUnit XML, with a test case for each series."""

from collections import Counter
from xml.etree import ElementTree

from benchhouse.warehouse.analysis.check.results import Check
from benchhouse.warehouse.core.escape import for_terminal
from benchhouse.warehouse.core.series import group_name
from benchhouse.warehouse.core.verdicts import Outcome, Verdict
from benchhouse.warehouse.report.check import check_text, describe, totals
from benchhouse.warehouse.report.findings import series_name

_SKIPPED = (Verdict.SUSPECT, Verdict.MISSING, Verdict.NEW)
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def check_junit(check: Check) -> str:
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
        ElementTree.SubElement(suite, "system-out").text = "\n".join(check_text(check))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
