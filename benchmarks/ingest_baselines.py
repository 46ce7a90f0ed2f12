"""Simple alternatives to bench-ingest, which ingest_speed.py times it against.

Usage: ingest_baselines.py loop|protarrow|json FOLDER OUTPUT

Each writes runs, entries and results to Parquet, using only TensorFlow's fields. Unlike
bench-ingest, none of them detects file types, hashes runs, stores messages or syncs files.
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

COMPILED = Path(__file__).resolve().parent.parent / "ingest" / "schema" / "descriptors.binpb"
SCALARS = ("wall_time", "cpu_time", "throughput")


def tensorflow_only_schema():
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(COMPILED.read_bytes()).file:
        for message in file.message_type:
            kept = [field for field in message.field if field.number < 1000]
            if len(kept) < len(message.field):
                del message.field[len(kept) :]
                del message.oneof_decl[any(field.HasField("oneof_index") for field in kept) :]
        pool.Add(file)
    return pool, message_factory.GetMessageClass(
        pool.FindMessageTypeByName("tensorflow.TestResults")
    )


def by_loop(messages):
    """Append to one list for each column, which is over twice as fast as a dict for each row."""
    runs = []
    entry_runs, entry_names, iters, extras = [], [], [], []
    result_runs, benchmarks, metrics, values = [], [], [], []
    for number, run in enumerate(messages):
        runs.append({"run": number, "suite": run.name, "commit": run.commit_id.hash})
        for entry in run.entries.entry:
            name = entry.name
            entry_runs.append(number)
            entry_names.append(name)
            iters.append(entry.iters)
            extras.append(
                [(key, (v.double_value, v.string_value)) for key, v in entry.extras.items()]
            )
            measured = [(metric, getattr(entry, metric)) for metric in SCALARS]
            measured += [(metric.name, metric.value) for metric in entry.metrics]
            for metric, value in measured:
                result_runs.append(number)
                benchmarks.append(name)
                metrics.append(metric)
                values.append(value)
    extra = pa.struct([("number", pa.float64()), ("text", pa.string())])
    extras = pa.array(extras, pa.map_(pa.string(), extra))
    return {
        "runs": pa.Table.from_pylist(runs),
        "entries": pa.table(
            {"run": entry_runs, "benchmark": entry_names, "iters": iters, "extras": extras}
        ),
        "results": pa.table(
            {"run": result_runs, "benchmark": benchmarks, "metric": metrics, "value": values}
        ),
    }


def by_protarrow(messages, kind):
    import protarrow

    runs = protarrow.messages_to_record_batch(list(messages), kind)
    listed = runs["entries"].field("entry")
    run, entries = pc.list_parent_indices(listed), listed.flatten()
    name = entries.field("name")
    parents, metrics = (
        pc.list_parent_indices(entries.field("metrics")),
        entries.field("metrics").flatten(),
    )
    parts = [[run, name, pa.repeat(m, len(name)), entries.field(m)] for m in SCALARS]
    parts.append(
        [run.take(parents), name.take(parents), metrics.field("name"), metrics.field("value")]
    )
    columns = ["run", "benchmark", "metric", "value"]
    return {
        "runs": pa.table({"suite": runs["name"], "commit": runs["commit_id"].field("hash")}),
        "entries": pa.table(
            {"run": run, "benchmark": name} | {f: entries.field(f) for f in ("iters", "extras")}
        ),
        "results": pa.concat_tables(pa.table(part, columns) for part in parts),
    }


def main(way, folder, output):
    pool, kind = tensorflow_only_schema()
    files = (path.read_bytes() for path in sorted(Path(folder).iterdir()))
    if way == "json":
        tables = by_loop(json_format.Parse(data, kind(), descriptor_pool=pool) for data in files)
    elif way == "loop":
        tables = by_loop(map(kind.FromString, files))
    else:
        tables = by_protarrow(map(kind.FromString, files), kind)
    Path(output).mkdir()
    for name, table in tables.items():
        pq.write_table(table, Path(output) / f"{name}.parquet")


if __name__ == "__main__":
    main(*sys.argv[1:])
