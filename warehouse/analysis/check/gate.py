"""The gate, which judges one commit against the history of the main branch."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from benchhouse.warehouse.analysis.check.baseline import BaselineRuns, choose_baseline
from benchhouse.warehouse.analysis.check.caveats import caveats
from benchhouse.warehouse.analysis.check.decisions import decided, expired_mutes, idle_renames
from benchhouse.warehouse.analysis.check.judgements import judge_series
from benchhouse.warehouse.analysis.check.results import Baseline, Check, Judgement
from benchhouse.warehouse.analysis.failures import with_failures
from benchhouse.warehouse.analysis.findings import Finding, find
from benchhouse.warehouse.analysis.findings.environment import EnvironmentChanges
from benchhouse.warehouse.analysis.findings.grouping import load_traits
from benchhouse.warehouse.analysis.history import History, by_group, grouped, newest_points
from benchhouse.warehouse.core.series import Group, Pattern, group_name
from benchhouse.warehouse.core.terms import WHOLE_COMMAND
from benchhouse.warehouse.core.verdicts import ALWAYS_FAILING, Verdict, outcome_of
from benchhouse.warehouse.core.words import some
from benchhouse.warehouse.sql.runs import RunRow

# A run that lacks over half of its suite, and over this many benchmarks, is a deliberate subset.
_MOST_MISSING_OF_A_SMALL_SUITE = 5
# A suite or machine is expected until it has been absent from this many commits.
_COMMITS_TO_RETIRE = 3


@dataclass(frozen=True)
class Gate:
    """`select` has patterns of benchmark names, and `fail_on` has more verdicts that fail."""

    history: History
    select: Sequence[str] = ()
    fail_on: Sequence[Verdict] = ()

    def check(self, head: Sequence[RunRow], base: str | None, *, explain: bool = True) -> Check:
        """Judge the runs of one commit together. Without `explain` there are no findings."""
        chosen = choose_baseline(self.history, head, base)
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
        found = [*counts, Verdict.MISSING] if absent else list(counts)
        judged = any(result.method for result in results) and not unmatched
        moved = {n: r.verdict for n, r in enumerate(results) if r.verdict is not Verdict.UNCHANGED}
        keys, changes = [result.key for result in results], [result.change for result in results]
        before = [run for runs in histories.values() for run in runs]
        findings: tuple[Finding, ...] = ()
        if explain and moved:
            traits = load_traits(self.history.session, head, self.history.policy)
            findings = find(
                EnvironmentChanges(self.history.session, before, head), traits, moved, keys, changes
            )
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
        session, policy = self.history.session, self.history.policy
        selected = [Pattern(benchmark=pattern) for pattern in self.select or ["*"]]
        results, outliers = judge_series(session, histories, head, policy, selected)
        results, recovered = with_failures(session, head, results, policy, selected)
        notes = [f"failed in an earlier run of this commit: {some(recovered)}"] if recovered else []
        if not self.select and Verdict.MISSING not in self.fail_on:
            results = _without_unselected(results, notes)
        today = datetime.now(UTC).date()
        commit = head[0].commit_id
        names = [head[0].point, commit or "", self.history.ancestry.full_id(commit) or ""]
        results = [decided(result, policy, names, today) for result in results]
        results.sort(key=lambda result: result.key.order())
        notes += [*caveats(results, policy), *expired_mutes(policy, today)]
        notes += [*idle_renames(policy, results), *(outlier.note for outlier in outliers)]
        return results, notes

    def _baseline(
        self, chosen: BaselineRuns, runs: Sequence[RunRow], head: Sequence[RunRow]
    ) -> Baseline:
        used = newest_points(runs, self.history.policy.history)
        return Baseline(
            suite=used[-1].suite,
            machine=used[-1].machine,
            method=chosen.method(used),
            commit_id=used[-1].commit_id,
            age_s=(max(map(_measured_at, head)) - _measured_at(used[-1])).total_seconds(),
            commits=len({run.point for run in used}),
            runs=len(used),
        )


def _measured_at(run: RunRow) -> datetime:
    """For a run with no start time, the commit's time is a better guess than the ingest's."""
    return run.start_time or run.point_time


def _by_name(run: RunRow) -> tuple[str, str]:
    return run.suite or "", run.machine or ""


def _absent_groups(chosen: BaselineRuns, present: Iterable[Group]) -> list[Group]:
    newest = by_group(newest_points(chosen.runs, _COMMITS_TO_RETIRE))
    return [group for group in newest if group not in present]


def _no_baseline(group: Group, absent: Iterable[Group]) -> str:
    """Runs without a GPU are filed under their CPU or host, which can vary on shared runners."""
    note = f"no baseline for {group_name(*group)}"
    if others := [machine for suite, machine in absent if machine and suite == group[0]]:
        note += f"; if it is the hardware of {some(others)}, ingest both with one --machine"
    return note


def _without_unselected(results: list[Judgement], notes: list[str]) -> list[Judgement]:
    kept = []
    for group, own in grouped(results, lambda result: result.key.group).items():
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
