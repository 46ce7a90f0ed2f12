"""Building a run's row in the `runs` table, and the warnings about it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from google.protobuf.message import DecodeError

from benchhouse.ingest.convert.filing import FiledRun, commit_of
from benchhouse.ingest.schema import packed_class
from benchhouse.ingest.schema.messages import GPUInfo, MachineConfiguration, TestResults
from benchhouse.warehouse.core.secrets import secrets_warning, without_secrets
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.store.tables import TRACE_OPTIONS

_GPU_SEPARATOR = " + "
_YEAR_9999 = 253_370_764_800
# As in "device: 0, name: Tesla T4, pci bus id: 0000:00:04.0, compute capability: 7.5".
_DESCRIBED_MODEL = re.compile(r"\bname: ([^,]+)")


def machine_of(run: TestResults) -> str | None:
    machine = run.machine_configuration
    return run.machine or next(filter(None, hardware_of(machine)), machine.hostname) or None


def run_row(run: FiledRun) -> dict[str, Any]:
    header = run.header
    machine, commit = header.machine_configuration, header.commit_id
    gpu_model, cpu_model = hardware_of(machine)
    framework = {"tensorflow": header.tf_version} if header.tf_version else {}
    traced = header.HasField("trace_opts")
    return {
        "suite": header.name or header.target or None,
        "commit_id": commit_of(header),
        "run_mode": header.run_mode or RunMode.CBUILD.value,
        "machine": machine_of(header),
        "hostname": machine.hostname or None,
        "gpu_model": gpu_model,
        "start_time": _moment(header.start_time),
        "format": run.format,
        "source": without_secrets(run.source),
        "source_key": run.source_key,
        "message_type": str(run.message_type),
        "target": header.target or None,
        "run_time": header.run_time or None,
        "build_mode": header.build_configuration.mode or None,
        "branch": commit.branch or None,
        "base_commit_id": commit.base_hash or None,
        "head_commit_id": commit.head_hash or None,
        "pending_changelist": commit.pending_changelist or None,
        "commit_time": _moment(commit.commit_time),
        "dirty": commit.dirty or bool(commit.snapshot),
        "snapshot": commit.snapshot or None,
        "cpu_model": cpu_model,
        "gpu_count": len(_gpu_models(machine)),
        "gpu_uuids": [gpu.uuid for gpu in _gpus(machine) if gpu.uuid],
        "gpu_state": _gpu_state(machine),
        "software": sorted({**framework, **machine.software}.items()),
        "tags": sorted(header.tags.items()),
        "env_vars": sorted(header.run_configuration.env_vars.items()),
        "arguments": list(header.run_configuration.argument),
        "trace_options": (
            {field.name: getattr(header.trace_opts, field.name) for field in TRACE_OPTIONS}
            if traced
            else None
        ),
    }


def run_warnings(run: FiledRun, row: dict[str, Any]) -> list[str]:
    warnings = [] if row["source"] == run.source else [secrets_warning(["the file's name"])]
    if row["run_mode"] not in list(RunMode):
        warnings.append(f"run mode {row['run_mode']!r} is not cbuild, so it forms no history")
    if row["base_commit_id"] and not run.header.run_mode:
        warnings.append(
            "it has a base but no run mode, so it counts as the main branch's; see --run-mode"
        )
    times = {"start_time": run.header.start_time, "commit_time": run.header.commit_id.commit_time}
    for name, seconds in times.items():
        if seconds and not row[name]:
            warnings.append(f"{name} is not a date in Unix seconds, so the views show none")
    if row["commit_id"] and not (row["start_time"] or row["commit_time"]):
        warnings.append(
            "no start time, so unless git knows the commit it is ordered by when it was "
            "ingested; see --start-time"
        )
    if not (row["entry_count"] or row["trace_options"] or row["event_count"]):
        warnings.append("the run has no benchmark entries")
    return warnings


def _moment(seconds: int) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if 0 < seconds < _YEAR_9999 else None


def _gpu_state(machine: MachineConfiguration) -> dict[str, float] | None:
    if not machine.gpu_states:
        return None
    return {field.name: value for field, value in machine.gpu_states[0].ListFields()}


def _gpus(machine: MachineConfiguration) -> list[GPUInfo]:
    gpus = []
    for packed in machine.device_info:
        if packed_class(packed.type_url) is GPUInfo:
            with suppress(DecodeError):
                gpus.append(GPUInfo.FromString(packed.value))
    return gpus


def hardware_of(machine: MachineConfiguration) -> tuple[str | None, str | None]:
    """The GPU model and the CPU model. A mix of GPU models is written as "A100 + H100"."""
    gpu_model = _GPU_SEPARATOR.join(sorted(set(filter(None, _gpu_models(machine)))))
    return gpu_model or None, machine.cpu_info.cpu_info or None


def has_gpus(gpu_model: str | None, wanted: str) -> bool:
    """Whether one mix of GPU models from `hardware_of` includes every model in another."""
    return set(wanted.split(_GPU_SEPARATOR)) <= set((gpu_model or "").split(_GPU_SEPARATOR))


def _gpu_models(machine: MachineConfiguration) -> list[str]:
    models = [gpu.model.strip() for gpu in _gpus(machine)]
    if any(models):
        return models
    gpus = [device for device in machine.available_device_info if device.type == "GPU"]
    described = [_DESCRIBED_MODEL.search(gpu.physical_description) for gpu in gpus]
    return [found[1].strip() if found else "" for found in described] or models
