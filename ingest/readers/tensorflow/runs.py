"""Each of TensorFlow's top-level messages as a TestResults, and back again."""

from collections.abc import Sequence

from google.protobuf.message import DecodeError, EncodeError, Message

from benchhouse.ingest.options import Encoding, MessageType
from benchhouse.ingest.readers.reading import Rejected, Run
from benchhouse.ingest.schema import messages
from benchhouse.ingest.schema.messages import (
    BenchmarkEntries,
    BenchmarkEntry,
    DeviceProperties,
    GPUInfo,
    MetricEntry,
    OpInfo,
    OpPerformance,
    OpPerformanceList,
    TestResults,
    TraceOpts,
)

TOO_DEEP = "nested more than 100 levels deep"
CLASSES: dict[MessageType, type[Message]] = {kind: getattr(messages, kind) for kind in MessageType}
_NANOSECONDS = 1e9


def as_run(message: Message, encoding: Encoding, wire: bytes | None = None) -> Run:
    """`wire`, if given, is the bytes that `message` was parsed from."""
    if [field.number for field, _ in message.ListFields()] in ([], [1]) and isinstance(
        message, TestResults
    ):
        raise Rejected("cut short or empty: a TestResults with no entries or details")
    if wire is None or not isinstance(message, TestResults):
        try:
            wire = _as_test_results(message).SerializeToString()
            # The JSON and text parsers allow more depth than the binary one, and so may wrapping.
            TestResults.FromString(wire)
        except (DecodeError, EncodeError, ValueError) as error:
            raise Rejected(TOO_DEEP) from error
    return Run(wire, f"tensorflow-{encoding}", message.DESCRIPTOR.name)


def _as_test_results(message: Message) -> TestResults:
    match message:
        case TestResults():
            return message
        case BenchmarkEntries():
            return from_report(message)
        case BenchmarkEntry():
            return TestResults(entries=BenchmarkEntries(entry=[message]))
        case OpPerformanceList():
            return _from_costs(message.op_performance)
        case OpPerformance():
            return _from_costs([message])
        case OpInfo():
            run = TestResults()
            run.entries.entry.add(name=message.op, op_info=message)
            _describe_machine(run, [message.device])
            return run
        case TraceOpts():
            return TestResults(trace_opts=message)
    raise TypeError(message.DESCRIPTOR.full_name)


def from_report(report: BenchmarkEntries) -> TestResults:
    run = TestResults(entries=report, traces=report.traces)
    if report.HasField("machine_configuration"):
        run.machine_configuration.CopyFrom(report.machine_configuration)
    if report.traces:
        run.trace_opts.CopyFrom(report.traces[0].options)
    run.entries.ClearField("traces")
    run.entries.ClearField("machine_configuration")
    return run


def original_message(run: TestResults, kind: MessageType) -> Message:
    """The message that `run` was made from. Labels given at ingest have no place in it."""
    entries = run.entries.entry
    match kind:
        case MessageType.TEST_RESULTS:
            return run
        case MessageType.BENCHMARK_ENTRIES:
            machine = run.machine_configuration if run.HasField("machine_configuration") else None
            return BenchmarkEntries(entry=entries, traces=run.traces, machine_configuration=machine)
        case MessageType.BENCHMARK_ENTRY:
            return entries[0]
        case MessageType.OP_PERFORMANCE_LIST:
            return OpPerformanceList(op_performance=map(_original_cost, entries))
        case MessageType.OP_PERFORMANCE:
            return _original_cost(entries[0])
        case MessageType.OP_INFO:
            return entries[0].op_info
        case MessageType.TRACE_OPTS:
            return run.trace_opts


def _original_cost(entry: BenchmarkEntry) -> OpPerformance:
    cost = OpPerformance()
    cost.CopyFrom(entry.op_performance)
    if entry.HasField("op_info"):
        cost.op.CopyFrom(entry.op_info)
    return cost


def _from_costs(costs: Sequence[OpPerformance]) -> TestResults:
    # Only Grappler's cost model splits a cost into arithmetic and memory time. Its estimates
    # must never share a series with timings.
    modelled = any(cost.compute_time or cost.memory_time for cost in costs)
    run = TestResults()
    for cost in costs:
        entry = run.entries.entry.add(
            name=cost.node or cost.op.op,
            wall_time=cost.compute_cost / _NANOSECONDS,
            timing_method="grappler-modelled" if modelled else "grappler-measured",
            op_performance=cost,
        )
        if cost.HasField("op"):
            entry.op_info.CopyFrom(cost.op)
            entry.op_performance.ClearField("op")
        memory = cost.op_memory
        for name, value, unit, better in (
            ("compute_time", cost.compute_time, "ns", MetricEntry.LOWER),
            ("memory_time", cost.memory_time, "ns", MetricEntry.LOWER),
            ("compute_efficiency", cost.compute_efficiency, "%", MetricEntry.HIGHER),
            ("memory_efficiency", cost.memory_efficiency, "%", MetricEntry.HIGHER),
            ("temporary_memory_size", cost.temporary_memory_size, "B", MetricEntry.LOWER),
            ("output_memory", sum(memory.output_memory), "B", MetricEntry.LOWER),
            ("temp_memory", memory.temp_memory, "B", MetricEntry.LOWER),
            ("persistent_memory", memory.persistent_memory, "B", MetricEntry.LOWER),
        ):
            if value:  # 0 cannot be told from unset
                entry.metrics.add(name=name, value=value, unit=unit, better=better)
    _describe_machine(run, [cost.op.device for cost in costs])
    return run


def _describe_machine(run: TestResults, devices: Sequence[DeviceProperties]) -> None:
    machine = run.machine_configuration
    for kind, vendor, model in sorted({(d.type, d.vendor, d.model) for d in devices if d.model}):
        if kind == "GPU":
            machine.device_info.add().Pack(GPUInfo(model=model))
        elif kind == "CPU":  # its model is a bare number
            machine.cpu_info.cpu_info = f"{vendor} {model}".strip()
