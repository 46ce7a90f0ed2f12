"""Preparing a run for storage: applying labels and redaction, without decoding its entries."""

from dataclasses import dataclass

from benchhouse.ingest.convert.redaction import AllowList
from benchhouse.ingest.options import Labels, parse_time
from benchhouse.ingest.readers.reading import Run
from benchhouse.ingest.schema.bulk import split_bulk
from benchhouse.ingest.schema.messages import TestResults


@dataclass(frozen=True)
class FiledRun:
    """A run as it will be stored. `wire` is its bytes, and `header` all but entries and traces."""

    wire: bytes
    header: TestResults
    format: str
    message_type: str
    source: str
    source_key: str | None = None


def file_run(run: Run, source: str, labels: Labels, allowed: AllowList) -> FiledRun:
    header, bulk = split_bulk(run.wire)
    before = header.SerializeToString(deterministic=True)
    apply_labels(header, labels)
    allowed.redact(header.run_configuration.env_vars)
    after = header.SerializeToString(deterministic=True)
    # Concatenating serialized messages merges them.
    wire = run.wire if after == before else b"".join([after, *bulk])
    return FiledRun(wire, header, run.format, run.message_type, source)


def apply_labels(header: TestResults, labels: Labels) -> None:
    if labels.commit and labels.commit != commit_of(header):
        header.commit_id.hash = labels.commit
    if labels.branch:
        header.commit_id.branch = labels.branch
    if labels.base:
        header.commit_id.base_hash = labels.base
    if labels.head:
        header.commit_id.head_hash = labels.head
    if labels.start_time:
        header.start_time = int(parse_time(labels.start_time).timestamp())
    if labels.machine:
        header.machine = labels.machine
    if labels.run_mode:
        header.run_mode = labels.run_mode
    if labels.suite:
        header.name = labels.suite
    if labels.tags:
        header.tags.update(labels.tags)


def commit_of(run: TestResults) -> str | None:
    commit = run.commit_id
    return commit.hash or (str(commit.changelist) if commit.changelist else None)
