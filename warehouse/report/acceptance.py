"""The lines of benchhouse.toml that would accept the regressions of a failed check."""

import json
import math
from collections.abc import Iterator
from itertools import product

from benchhouse.warehouse.analysis.check.results import Check
from benchhouse.warehouse.analysis.findings import Finding
from benchhouse.warehouse.analysis.findings.environment import THROTTLED
from benchhouse.warehouse.core.escape import json_for_log
from benchhouse.warehouse.core.policy import NO_REASON
from benchhouse.warehouse.core.verdicts import Verdict
from benchhouse.warehouse.report.markup import code_block

# A finding's pattern may also match benchmarks that did not move. This many are named instead.
_MOST_NAMED = 5
_LEAST_MARGIN = 0.02
_MARGIN_IN_NOISE = 3


def how_to_accept(check: Check, limit: int) -> str:
    """Markdown of at most `limit` bytes, or nothing if no acceptance would help."""
    acceptable = {Verdict.REGRESSED, Verdict.SUSPECT} & set(check.failing_verdicts)
    findings = [finding for finding in check.findings if finding.verdict in acceptable]
    entries = list(dict.fromkeys(e for finding in findings for e in _entries(check, finding)))
    is_throttled = any(line.startswith(THROTTLED) for own in findings for line in own.context)
    for kept in range(min(len(entries), limit // 100), 0, -1):
        if (
            len((text := _markdown(entries[:kept], len(entries) - kept, is_throttled)).encode())
            <= limit
        ):
            return text
    return ""


def _markdown(entries: list[str], left_out: int, is_throttled: bool) -> str:
    toml = code_block("\n\n".join(entries), "toml")
    advice = (
        "If this is intended, add these lines to `benchhouse.toml` in this change, and say why."
    )
    if is_throttled:
        advice = f"A GPU was throttled, so run the benchmarks again first. {advice}"
    more = f"\n{left_out:,} more did not fit; use wider patterns.\n" if left_out else ""
    return f"\n{advice} They apply to this change only.\n\n{toml}\n{more}"


def _entries(check: Check, finding: Finding) -> Iterator[str]:
    members = [check.results[position] for position in finding.members]
    # The next run will differ a little, so each size gets a margin.
    sizes = [
        abs(r.change) + max(_LEAST_MARGIN, abs(r.change) / 10, _MARGIN_IN_NOISE * (r.noise or 0))
        for r in members
        if r.change is not None
    ]
    names = sorted({result.benchmark for result in members})
    baselines = (b.commit_id for b in check.baselines if b.suite == finding.suite)
    keys = {
        "metric": finding.metric,
        "suite": finding.suite,
        "up_to": f"{math.ceil(100 * max(sizes, default=0))}%",
        "reason": NO_REASON,
        "once": True,
        "base": check.base_commit_id or next(baselines, None),
    }
    # A change that moved only some machines is accepted only there.
    judged = {own.machine for own in check.baselines if own.suite == finding.suite}
    machines = [None] if judged <= set(finding.machines) else finding.machines
    patterns = names if finding.others and len(names) <= _MOST_NAMED else [finding.title]
    for name, machine in product(patterns, machines) if sizes else ():
        own = {"benchmark": name, "machine": machine, **keys}
        yield "\n".join(["[[accept]]", *(f"{k} = {_toml(v)}" for k, v in own.items() if v)])


def _toml(value: object) -> str:
    """JSON's strings are TOML's too, except that TOML has no surrogate pairs."""
    text = json_for_log(json.dumps(value, ensure_ascii=False))
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
