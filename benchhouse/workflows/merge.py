"""Merging the report files that a benchmark command wrote into one TestResults."""

import os
import re
from collections.abc import Container
from pathlib import Path

from benchhouse.ingest.options import MessageType
from benchhouse.ingest.readers import registry
from benchhouse.ingest.readers.reading import NotResults, Rejected
from benchhouse.ingest.schema.messages import BenchmarkEntry, MachineConfiguration, TestResults

# The runner writes a report under a name like this, and renames it when it is complete.
_UNFINISHED = re.compile(r"\.[0-9a-f]{16}\.tmp")


def valid_text(word: str) -> str:
    """Replace the bytes of a name or argument that are not UTF-8, which protobuf would refuse."""
    return os.fsencode(word).decode(errors="replace")


def merge_reports(folder: Path, run: TestResults) -> dict[str, tuple[str, bytes]]:
    """Add a folder's reports to `run`. Return the error and content of each unreadable file."""
    unreadable, used = {}, MachineConfiguration()
    paths = (p for p in folder.rglob("*") if p.is_file() and not _UNFINISHED.fullmatch(p.name))
    for path in sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path)):
        name, data = valid_text(path.name), path.read_bytes()
        if not data:  # TensorFlow's C++ reporter creates its file before it measures
            add_error(run, name.replace("__", "/"), "it began a report and never wrote it")
            continue
        try:
            part = _read_report(data, name)
        except (Rejected, NotResults) as refusal:
            unreadable[name] = f"this report cannot be read: {refusal}", data
            continue
        run.entries.entry.extend(part.entries.entry)
        run.traces.extend(part.traces)
        run.machine_configuration.software.update(part.machine_configuration.software)
        used.MergeFrom(part.machine_configuration)
    if run.traces:
        run.trace_opts.CopyFrom(run.traces[0].options)
    run.tf_version = run.machine_configuration.software.get("tensorflow", "")
    _keep_used_gpus(run.machine_configuration, used)
    return unreadable


def _read_report(data: bytes, name: str) -> TestResults:
    try:
        reading = registry.read(data, name, MessageType.BENCHMARK_ENTRIES)
    except (Rejected, NotResults):
        reading = registry.read(data, name)
    if len(reading.runs) != 1 or reading.cut_short:
        raise Rejected(reading.cut_short or "it holds several runs")
    return TestResults.FromString(reading.runs[0].wire)


def _keep_used_gpus(host: MachineConfiguration, used: MachineConfiguration) -> None:
    """If the benchmarks say which GPUs they ran on, drop the host's other GPUs."""
    gpus = {gpu.value: gpu for gpu in used.device_info}
    if gpus:
        states = [s for s in host.gpu_states if any(s.uuid.encode() in wire for wire in gpus)]
        kept = MachineConfiguration(device_info=gpus.values(), gpu_states=states)
        host.ClearField("device_info")
        host.ClearField("gpu_states")
        host.MergeFrom(kept)


def add_error(run: TestResults, name: str, message: str) -> None:
    run.entries.entry.add(
        name=name, status=BenchmarkEntry.ERROR, status_message=valid_text(message)
    )


def only_entries(run: TestResults, names: Container[str]) -> TestResults:
    """Return a copy of the run that has only the named benchmarks."""
    kept = TestResults()
    kept.CopyFrom(run)
    del kept.entries.entry[:], kept.traces[:]
    kept.entries.entry.extend(entry for entry in run.entries.entry if entry.name in names)
    kept.traces.extend(trace for trace in run.traces if trace.benchmark in names)
    return kept
