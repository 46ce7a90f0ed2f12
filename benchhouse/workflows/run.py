"""`benchhouse run`: running a command and writing its results, with their commit, to a file."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from benchhouse import git
from benchhouse.ci import ci_labels
from benchhouse.ingest.convert.filing import apply_labels
from benchhouse.ingest.convert.run_modes import presubmit_warning, why_presubmit
from benchhouse.ingest.convert.secrets import redact_secrets
from benchhouse.ingest.export import write_whole
from benchhouse.ingest.options import Labels
from benchhouse.ingest.runner.gpus import has_unnamed_gpu
from benchhouse.ingest.runner.tracing import parse_options
from benchhouse.ingest.schema.messages import BuildConfiguration, TestResults
from benchhouse.settings import load_settings
from benchhouse.warehouse.core.commits import same_commit, short_commit
from benchhouse.warehouse.core.errors import BenchhouseError, UsageError
from benchhouse.warehouse.core.secrets import secrets_warning
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.workflows.command import Command, run_command

_LONGEST_STEM = 80
_WITHOUT_GIT = "To run without git, give both --commit and --run-mode."
_UNNAMED_GPU = (
    "this host's GPU could not be named, so the run's machine is its CPU; "
    "install nvidia-ml-py or AMD's amdsmi, or give --machine"
)


@dataclass(frozen=True)
class WrittenRun:
    path: Path
    benchmarks: int
    problems: Sequence[str]
    notes: Sequence[str]


def run_and_write(
    command: Command,
    output: Path,
    labels: Labels,
    *,
    build_mode: str | None = None,
    cc_flags: Sequence[str] = (),
    ci: bool = False,
) -> WrittenRun:
    if command.trace is not None:
        parse_options(command.trace)
    _require_writable(output)
    # Ask git before the command runs, because a benchmark may write into its own checkout.
    labels = replace(labels, commit=git.pinned(labels.commit), base=git.pinned(labels.base))
    source, notes = _source(labels.over(ci_labels()) if ci else labels)
    result = run_command(command)
    if not result.ending.started:
        raise UsageError(f"the command {result.ending.problem}")
    run = result.run
    notes += result.warnings
    run.MergeFrom(source)
    run.build_configuration.CopyFrom(BuildConfiguration(mode=build_mode, cc_flags=cc_flags))
    if command.trace and not (run.traces or result.problems):
        notes.append("--trace applies only to `measure` and `run_op_benchmark`, and neither ran")
    if not (run.machine or run.machine_configuration.device_info) and has_unnamed_gpu():
        notes.append(_UNNAMED_GPU)
    if places := redact_secrets(run):  # The file is often kept as a CI artifact.
        notes.append(secrets_warning(places))
    began = datetime.fromtimestamp(run.start_time, UTC)
    name = re.sub(r"[^\w-]+", "_", run.name, flags=re.ASCII)[:_LONGEST_STEM]
    stem = f"{name}-{began:%Y%m%dT%H%M%S}-{os.urandom(4).hex()}"
    path = output / f"{stem}.pb"
    write_whole(path, run.SerializeToString())
    for file, (_, content) in result.unreadable.items():
        write_whole(output / f"{stem}.unread" / file, content)
        notes.append(f"{file} is kept in {output / stem}.unread")
    benchmarks = len(run.entries.entry) - len(result.errors)
    return WrittenRun(path, benchmarks, result.problems, notes)


def _require_writable(folder: Path) -> None:
    """Fail now, and not after an hour of benchmarks."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BenchhouseError(f"{folder}: cannot be written: {error.strerror}") from error


def _source(labels: Labels) -> tuple[TestResults, list[str]]:
    """Return a run with only its commit and labels set, and notes about them for the user."""
    run, notes = TestResults(), []
    try:
        checked_out = git.resolve_ref("HEAD")
    except git.GitRefused as refusal:
        if not (labels.commit and labels.run_mode):
            raise git.GitRefused(f"{refusal}\n{_WITHOUT_GIT}") from None
        checked_out = None
        notes.append(f"uncommitted edits are not recorded, because {refusal}")
    commit = run.commit_id
    if checked_out and same_commit(labels.commit or checked_out, checked_out):
        edits = git.local_edits()
        commit.hash, commit.dirty = checked_out, edits is not None
        commit.branch, commit.commit_time = git.branch() or "", git.commit_time(checked_out)
        # A snapshot would split the shards of a presubmit job, whose edits can differ.
        if edits and labels.run_mode != RunMode.PRESUBMIT:
            commit.snapshot = edits
    elif checked_out and not same_commit(labels.head or "", checked_out):
        here, given = short_commit(checked_out), short_commit(labels.commit)
        notes.append(f"{here} is checked out, but the run is labelled with the commit {given}")
    elif not labels.commit and (variable := os.environ.get("GIT_COMMIT")):
        commit.hash = variable  # TensorFlow's reporter reads the same variable
    elif not labels.commit:
        notes.append("there is no git repository here, so the run has no commit; see --commit")
    apply_labels(run, labels)
    if not run.run_mode:
        mainline = git.mainline(load_settings().main_branches, commit.hash)
        if reason := why_presubmit(commit, mainline):
            run.run_mode = RunMode.PRESUBMIT.value
            notes.append(presubmit_warning(reason, commit))
        elif mainline.contains(commit.hash):  # otherwise the ingest decides, and may know more
            run.run_mode = RunMode.CBUILD.value
    return run, notes
