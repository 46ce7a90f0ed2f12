"""The gate: one commit against the main branch's history."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from benchhouse.warehouse.analysis.check.baseline import History, choose_history
from benchhouse.warehouse.analysis.check.caveats import caveats, results_by_group
from benchhouse.warehouse.analysis.check.decisions import decided, expired_mutes, idle_renames
from benchhouse.warehouse.analysis.check.judgements import judge_series
from benchhouse.warehouse.analysis.check.results import Baseline, Check, Finding, Judgement
from benchhouse.warehouse.analysis.failures import with_failures
from benchhouse.warehouse.analysis.findings import find
from benchhouse.warehouse.analysis.findings.circumstances import Circumstances
from benchhouse.warehouse.analysis.findings.grouping import load_traits
from benchhouse.warehouse.analysis.series import RunRow, by_group, newest_points
from benchhouse.warehouse.core.commits import Ancestry
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import Group, Pattern, group_name
from benchhouse.warehouse.core.terms import WHOLE_COMMAND
from benchhouse.warehouse.core.verdicts import ALWAYS_FAILING, Verdict, outcome_of
from benchhouse.warehouse.core.words import some
from benchhouse.warehouse.sql.session import Session

# A run that lacks more than half of its suite, and more than this many, was meant as a subset.
_MOST_MISSING_OF_A_SMALL_SUITE = 5
# A suite or machine is expected until it has been absent from this many commits.
_COMMITS_TO_RETIRE = 3


@dataclass(frozen=True)
class Gate:
    """`runs` are all those in scope, oldest first. `select` has patterns of benchmark names."""

    session: Session
    policy: Policy
    ancestry: Ancestry
    runs: Sequence[RunRow]
    select: Sequence[str] = ()
    fail_on: Sequence[Verdict] = ()

    def check(self, head: Sequence[RunRow], base: str | None, *, explain: bool = True) -> Check:
        """Judge the runs of one commit together. Without `explain` there are no findings."""
        chosen = choose_history(self.runs, head, base, self.ancestry)
        everywhere, groups = by_group(chosen.runs), by_group(sorted(head, key=_by_name))
        histories = {group: everywhere[group] for group in groups if group in everywhere}
        results, notes = self._results(histories, head)
        absent = _absent_groups(chosen, groups)
        notes += [f"no run of {group_name(*group)}, which the baseline has" for group in absent]
        notes += [_no_baseline(group, absent) for group in groups if group not in histories]
        unmatched = [
            name
            for name in self.select
            if not any(Pattern(benchmark=name).matches(result.key) for result in results)
        ]
        notes += [f"no benchmark matches {name}" for name in unmatched]
        failing = (*ALWAYS_FAILING, *self.fail_on)
        counts = Counter(result.verdict for result in results)
        found = [*counts, *[Verdict.MISSING] * bool(absent)]
        judged = any(result.method for result in results) and not unmatched
        moved = {n: r.verdict for n, r in enumerate(results) if r.verdict is not Verdict.UNCHANGED}
        keys, changes = [result.key for result in results], [result.change for result in results]
        before = [run for runs in histories.values() for run in runs]
        findings: tuple[Finding, ...] = ()
        if explain and moved:
            traits = load_traits(self.session, head, self.policy)
            findings = find(Circumstances(self.session, before, head), traits, moved, keys, changes)
        suspects = (r.benchmark for r in results if r.verdict is Verdict.SUSPECT and r.better)
        return Check(
            commit_id=head[0].point,
            base_commit_id=chosen.base_commit_id,
            runs=dict(Counter(run.run_mode for run in head)),
            outcome=outcome_of(found, failing, judged=judged),
            failing_verdicts=failing,
            counts={verdict: counts[verdict] for verdict in Verdict},
            baselines=tuple(self._baseline(chosen, histories[g], groups[g]) for g in histories),
            notes=(*filter(None, [chosen.note]), *notes),
            rerun=tuple(sorted(set(suspects))),
            findings=findings,
            results=tuple(results),
        )

    def _results(
        self, histories: Mapping[Group, Sequence[RunRow]], head: Sequence[RunRow]
    ) -> tuple[list[Judgement], list[str]]:
        selected = [Pattern(benchmark=pattern) for pattern in self.select or ["*"]]
        results, bad_days = judge_series(self.session, histories, head, self.policy, selected)
        results, mended = with_failures(self.session, head, results, self.policy, selected)
        notes = [f"failed in an earlier run of this commit: {some(mended)}"] if mended else []
        if not self.select and Verdict.MISSING not in self.fail_on:
            results = _without_unselected(results, notes)
        today = datetime.now(UTC).date()
        names = [head[0].point, self.ancestry.full_id(head[0].commit_id) or ""]
        results = [decided(result, self.policy, names, today) for result in results]
        results.sort(key=lambda result: result.key.order())
        notes += [*caveats(results, self.policy), *expired_mutes(self.policy, today)]
        notes += [*idle_renames(self.policy, results), *(day.note for day in bad_days)]
        return results, notes

    def _baseline(
        self, chosen: History, runs: Sequence[RunRow], head: Sequence[RunRow]
    ) -> Baseline:
        used = newest_points(runs, self.policy.history)
        return Baseline(
            suite=used[-1].suite,
            machine=used[-1].machine,
            method=chosen.method(used),
            commit_id=used[-1].commit_id,
            age_s=(max(run.dated for run in head) - used[-1].dated).total_seconds(),
            commits=len({run.point for run in used}),
            runs=len(used),
        )


def _by_name(run: RunRow) -> tuple[str, str]:
    return run.suite or "", run.machine or ""


def _absent_groups(chosen: History, present: Iterable[Group]) -> list[Group]:
    newest = by_group(newest_points(chosen.runs, _COMMITS_TO_RETIRE))
    return [group for group in newest if group not in present]


def _no_baseline(group: Group, absent: Iterable[Group]) -> str:
    """Runs that name no GPU are filed under their CPU or host, which shared runners change."""
    note = f"no baseline for {group_name(*group)}"
    if others := [machine for suite, machine in absent if machine and suite == group[0]]:
        note += f"; if it is the hardware of {some(others)}, ingest both with one --machine"
    return note


def _without_unselected(results: list[Judgement], notes: list[str]) -> list[Judgement]:
    kept = []
    for group, own in results_by_group(results).items():
        ran = {
            result.benchmark
            for result in own
            if result.verdict is not Verdict.MISSING or result.reason
        }
        absent = {result.benchmark for result in own} - ran
        ran.discard(WHOLE_COMMAND)
        if ran and len(absent) > max(len(ran), _MOST_MISSING_OF_A_SMALL_SUITE):
            notes.append(
                f"{group_name(*group)} ran {len(ran):,} of {len(ran) + len(absent):,} benchmarks, "
                "which is taken as a deliberate subset (see --select); "
                f"not run: {some(sorted(absent))}"
            )
            own = [result for result in own if result.benchmark not in absent]
        kept += own
    return kept
