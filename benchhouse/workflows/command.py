"""Running a benchmark command, and gathering what it reports into one TestResults."""

import json
import os
import re
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO

from benchhouse.ingest.convert.redaction import AllowList
from benchhouse.ingest.options import MessageType
from benchhouse.ingest.readers import registry
from benchhouse.ingest.readers.reading import NotResults, Rejected
from benchhouse.ingest.runner import reports
from benchhouse.ingest.runner.host import describe_host
from benchhouse.ingest.runner.process import Ending, execute
from benchhouse.ingest.runner.selection import Wanted, as_filter
from benchhouse.ingest.schema.messages import BenchmarkEntry, MachineConfiguration, TestResults
from benchhouse.warehouse.core.errors import UsageError
from benchhouse.warehouse.core.terms import WHOLE_COMMAND

FILTER = "{filter}"
_LAUNCHER = re.compile(r"(python|pypy|node)[\d.]*|(ba|z|da)?sh|env|uv|poetry|pixi|run|torchrun")
_UNFINISHED = re.compile(r"\.[0-9a-f]{16}\.tmp")


@dataclass(frozen=True, kw_only=True)
class Command:
    arguments: Sequence[str]
    timeout: float | None = None
    keep_env: Sequence[str] = ()
    trace: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.arguments, str) or not self.arguments:
            raise UsageError("give the benchmark command as a list of words, after --")
        if self.timeout is not None and not self.timeout > 0:
            raise UsageError("the timeout must be more than 0 seconds")

    @property
    def suite(self) -> str:
        """The program's name, passing over an interpreter and its options."""
        words = (PurePath(word) for word in self.arguments if word[:1] != "-" and "=" not in word)
        program = next((word for word in words if not _LAUNCHER.fullmatch(word.name)), None)
        if program is None or not re.fullmatch(r"[\w.:+-]+", program.name):  # as after `sh -c`
            return _text(PurePath(self.arguments[0]).name)
        return re.sub(r"\.(py|sh|js|exe)$", "", program.name)


@dataclass
class Gathered:
    """`unread` has the cause and the content of each report file that could not be read."""

    run: TestResults
    ending: Ending
    unread: dict[str, tuple[str, bytes]] = field(default_factory=dict)

    @property
    def errors(self) -> list[BenchmarkEntry]:
        return [entry for entry in self.run.entries.entry if entry.status == BenchmarkEntry.ERROR]

    @property
    def problems(self) -> list[str]:
        lines = [f"{name}: {cause}" for name, (cause, _) in self.unread.items()]
        lines += [f"{e.name}: {e.status_message or 'it reported an error'}" for e in self.errors]
        return [line.removeprefix(f"{WHOLE_COMMAND}: ") for line in lines]


def run_command(
    command: Command,
    *,
    only: Wanted | None = None,
    folder: Path | None = None,
    log: IO[bytes] | None = None,
) -> Gathered:
    """With `only`, the command is asked for just those benchmarks, though it may run more."""
    run = TestResults(name=command.suite, machine_configuration=describe_host())
    run.run_configuration.argument.extend(map(_text, command.arguments))
    allowed = AllowList(command.keep_env)
    for name, value in os.environ.items():
        if allowed.keeps(name):
            run.run_configuration.env_vars[_text(name)] = _text(value)
    with tempfile.TemporaryDirectory(prefix="benchhouse-") as scratch:
        written, running, asked = (Path(scratch, name) for name in ("reports", "running", "only"))
        written.mkdir()
        running.touch()
        asked.write_text(json.dumps(only))
        variables = os.environ | {
            reports.PREFIX_VARIABLE: f"{written}{os.sep}",
            reports.RUNNING_VARIABLE: str(running),
            reports.ONLY_VARIABLE: "" if only is None else str(asked),
            reports.TRACE_VARIABLE: command.trace or "",
        }
        pattern = "." if only is None else as_filter(only)
        arguments = [word.replace(FILTER, pattern) for word in command.arguments]
        run.start_time, began = int(time.time()), time.monotonic()
        ending = execute(
            arguments, folder=folder, variables=variables, timeout=command.timeout, log=log
        )
        run.run_time = time.monotonic() - began
        gathered = Gathered(run, ending)
        _gather(written, gathered)
        _record_ending(gathered, running.read_text(encoding="utf-8", errors="replace"))
    return gathered


def _text(word: str) -> str:
    return os.fsencode(word).decode(errors="replace")


def _gather(folder: Path, gathered: Gathered) -> None:
    run, used = gathered.run, MachineConfiguration()
    paths = (p for p in folder.rglob("*") if p.is_file() and not _UNFINISHED.fullmatch(p.name))
    for path in sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path)):
        name, data = _text(path.name), path.read_bytes()
        if not data:  # TensorFlow's C++ reporter makes its file before it measures
            _add_error(run, name.replace("__", "/"), "it began a report and never wrote it")
            continue
        try:
            part = _read_report(data, name)
        except (Rejected, NotResults) as refusal:
            gathered.unread[name] = f"this report cannot be read: {refusal}", data
            continue
        run.entries.entry.extend(part.entries.entry)
        run.traces.extend(part.traces)
        run.machine_configuration.software.update(part.machine_configuration.software)
        used.MergeFrom(part.machine_configuration)
    if run.traces:
        run.trace_opts.CopyFrom(run.traces[0].options)
    run.tf_version = run.machine_configuration.software.get("tensorflow", "")
    _keep_used_gpus(run.machine_configuration, used)


def _read_report(data: bytes, name: str) -> TestResults:
    try:
        reading = registry.read(data, name, MessageType.BENCHMARK_ENTRIES)
    except (Rejected, NotResults):
        reading = registry.read(data, name)
    if len(reading.runs) != 1 or reading.cut_short:
        raise Rejected(reading.cut_short or "it holds several runs")
    return TestResults.FromString(reading.runs[0].wire)


def _keep_used_gpus(host: MachineConfiguration, used: MachineConfiguration) -> None:
    """Where the benchmarks say which GPUs they ran on, the host's others are left out."""
    gpus = {gpu.value: gpu for gpu in used.device_info}
    if gpus:
        states = [s for s in host.gpu_states if any(s.uuid.encode() in wire for wire in gpus)]
        kept = MachineConfiguration(device_info=gpus.values(), gpu_states=states)
        host.ClearField("device_info")
        host.ClearField("gpu_states")
        host.MergeFrom(kept)


def _record_ending(gathered: Gathered, running: str) -> None:
    """A failure goes into the run itself, or `check` would take what is left for a subset."""
    run, ending = gathered.run, gathered.ending
    if running:
        _add_error(run, running, f"the command {ending.problem or 'ended'} while this ran")
    elif ending.problem and not (ending.exited and gathered.errors):
        _add_error(run, WHOLE_COMMAND, f"the command {ending.problem}")
    elif gathered.unread:
        _add_error(run, WHOLE_COMMAND, "not all that the command reported could be read")
    elif not run.entries.entry:
        hint = f"a report is a file whose path starts with ${reports.PREFIX_VARIABLE}"
        _add_error(run, WHOLE_COMMAND, f"the command reported no benchmark; {hint}")


def _add_error(run: TestResults, name: str, message: str) -> None:
    run.entries.entry.add(name=name, status=BenchmarkEntry.ERROR, status_message=_text(message))


def only_entries(run: TestResults, names: Sequence[str] | Wanted) -> TestResults:
    """A copy of the run with just these benchmarks."""
    kept = TestResults()
    kept.CopyFrom(run)
    del kept.entries.entry[:], kept.traces[:]
    kept.entries.entry.extend(entry for entry in run.entries.entry if entry.name in names)
    kept.traces.extend(trace for trace in run.traces if trace.benchmark in names)
    return kept
