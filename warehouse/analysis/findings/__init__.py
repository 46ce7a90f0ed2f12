"""Turning series that moved into findings."""

import statistics
from collections.abc import Mapping, Sequence

from benchhouse.warehouse.analysis.check.results import Finding
from benchhouse.warehouse.analysis.findings.circumstances import Circumstances
from benchhouse.warehouse.analysis.findings.grouping import (
    Traits,
    gather,
    name_pattern,
    others_named,
    shared_traits,
)
from benchhouse.warehouse.core.series import SeriesKey
from benchhouse.warehouse.core.verdicts import Verdict

_WITHOUT_CONTEXT = (Verdict.NEW, Verdict.MISSING)


def find(
    circumstances: Circumstances,
    traits: Traits,
    verdicts: Mapping[int, Verdict],
    keys: Sequence[SeriesKey],
    changes: Sequence[float | None],
) -> tuple[Finding, ...]:
    """The findings among the positions in `verdicts`, worst first."""
    kinds = {position: (v, (changes[position] or 0) < 0) for position, v in verdicts.items()}
    findings = []
    for members in gather(kinds, keys, changes):
        own, verdict = [keys[position] for position in members], verdicts[members[0]]
        sizes = [size for position in members if (size := changes[position]) is not None]
        title = name_pattern(key.benchmark for key in own)
        findings.append(
            Finding(
                verdict=verdict,
                title=title,
                metric=own[0].metric,
                suite=own[0].suite,
                machines=tuple(sorted({key.machine for key in own}, key=lambda name: name or "")),
                shared=shared_traits(own, traits),
                change=statistics.median(sizes) if sizes else None,
                context=() if verdict in _WITHOUT_CONTEXT else circumstances.around(own),
                members=tuple(members),
                others=others_named(title, own, traits),
            )
        )
    order = list(Verdict)
    return tuple(sorted(findings, key=lambda f: (order.index(f.verdict), -abs(f.change or 0))))
