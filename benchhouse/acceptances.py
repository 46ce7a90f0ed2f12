"""Asking git which acceptances a change adds to benchhouse.toml."""

from collections import Counter
from pathlib import Path

from benchhouse import git
from benchhouse.settings import load_settings
from benchhouse.warehouse.core.policy import Acceptance, Policy
from benchhouse.warehouse.core.series import Pattern
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.sql.runs import RunRow


def brought_acceptances(
    policy: Policy, run: RunRow, baseline: str | None
) -> list[Acceptance] | None:
    """Those that the run's commit has and its base lacks, or None if git lacks either commit.

    `baseline` is the newest commit that the run is compared with.
    """
    if not (policy.path and (commit := run.commit_id and git.resolve_ref(run.commit_id))):
        return None
    if run.run_mode == RunMode.CBUILD:
        # A machine that skipped the commit with the acceptance sees the slowdown at a later one.
        bases = _known(baseline, f"{commit}^")[:1]
    else:
        tip = git.main_branch_tip(load_settings().main_branches)
        fork = tip and git.merge_base(commit, tip)
        is_merged = fork == commit and not run.has_edits
        bases = _known(run.base_commit_id, None if is_merged else fork, baseline)
    if not bases:
        return None
    # In the checked-out commit, an acceptance counts before it is committed.
    is_here = commit == git.resolve_ref("HEAD")
    before = Counter[tuple[Pattern, str | None]]()
    for base in bases:
        before |= Counter(map(_identity, _at(base, policy.path)))
    brought = []
    for acceptance in policy.acceptances if is_here else _at(commit, policy.path):
        before[_identity(acceptance)] -= 1
        if before[_identity(acceptance)] < 0:
            brought.append(acceptance)
    return brought


def _identity(acceptance: Acceptance) -> tuple[Pattern, str | None]:
    """Editing the reason or the size of an acceptance does not make it a new one."""
    return acceptance.pattern, acceptance.base


def _known(*names: str | None) -> list[str]:
    return [commit for name in names if name and (commit := git.resolve_ref(name))]


def _at(commit: str, path: Path) -> tuple[Acceptance, ...]:
    from benchhouse.settings_file import acceptances_in

    content = git.file_at(commit, path)
    return acceptances_in(content, f"{commit}:{path.name}") if content else ()
