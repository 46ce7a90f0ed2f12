"""Inferring that a run which states no run mode is not from the main branch."""

from dataclasses import replace

from benchhouse.ingest.convert.filing import FiledRun
from benchhouse.ingest.convert.identity import identify
from benchhouse.ingest.mainline import Mainline
from benchhouse.ingest.schema.bulk import split_bulk
from benchhouse.ingest.schema.messages import CommitId
from benchhouse.warehouse.core.terms import UNKNOWN_EDITS, RunMode


def why_presubmit(commit: CommitId, mainline: Mainline) -> str | None:
    if _is_edited(commit):
        return "it measured uncommitted edits"
    return mainline.why_outside(commit.hash, commit.branch)


def presubmit_warning(reason: str, commit: CommitId) -> str:
    setting = "" if _is_edited(commit) else ", or set main_branches under [ingest]"
    return (
        f"{reason}, so it is a presubmit run and forms no history; "
        f"to change that, give --run-mode cbuild{setting}"
    )


def as_presubmit(run: FiledRun) -> FiledRun:
    """The result depends on the run alone, so that its id is the same wherever it is ingested."""
    header, bulk = split_bulk(run.wire)
    header.run_mode, header.run_mode_inferred = RunMode.PRESUBMIT.value, True
    commit = header.commit_id
    if commit.dirty and not (commit.snapshot or commit.pending_changelist):
        # The file does not say which edits it measured, so they are taken to be like no others.
        commit.snapshot = f"{UNKNOWN_EDITS}{identify([run.wire])[0][:12]}"
    wire = b"".join([header.SerializeToString(deterministic=True), *bulk])
    return replace(run, wire=wire, header=header)


def _is_edited(commit: CommitId) -> bool:
    return bool(commit.dirty or commit.snapshot or commit.pending_changelist)
