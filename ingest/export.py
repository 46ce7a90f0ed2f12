"""Exporting stored runs and their traces to files."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from benchhouse.ingest.options import Encoding, MessageType
from benchhouse.ingest.readers.tensorflow.runs import original_message
from benchhouse.ingest.schema import POOL
from benchhouse.ingest.schema.chrome_trace import as_document
from benchhouse.ingest.schema.messages import TestResults
from benchhouse.warehouse.core.errors import BenchhouseError, NotFoundError
from benchhouse.warehouse.sql.runs import RunInfo, stored_messages
from benchhouse.warehouse.store.batches import Store

_LONGEST_NAME = 120
_SUFFIXES = {Encoding.BINARY: ".pb", Encoding.JSON: ".json", Encoding.TEXT: ".pbtxt"}


def export_runs(
    store: Store, runs: Sequence[RunInfo], folder: Path, encoding: Encoding, *, original_type: bool
) -> list[Path]:
    kinds = {run.run_id: MessageType(run.message_type) for run in runs}
    written: dict[str, Path] = {}
    refused: dict[str, Exception] = {}

    def write_remaining(batches: list[str]) -> None:
        remaining = [run_id for run_id in kinds if run_id not in written]
        for run_id, wire in stored_messages(store, batches, remaining):
            kind = kinds[run_id] if original_type else MessageType.TEST_RESULTS
            path = folder / f"{run_id}{_SUFFIXES[encoding]}"
            try:
                write_whole(path, _encoded(wire, kind, encoding))
                written[run_id] = path
            except (TypeError, DecodeError, json_format.Error) as error:
                refused[run_id] = error  # an Any of unknown type, or a damaged one

    store.reading(write_remaining)
    if refused:
        lines = [f"run {run_id} has no {encoding} form: {why}" for run_id, why in refused.items()]
        lines.append(f"{len(written)} others were written; only binary can hold every run")
        raise BenchhouseError("\n".join(lines))
    return [written[run_id] for run_id in kinds]


def export_traces(store: Store, runs: Sequence[RunInfo], folder: Path) -> list[Path]:
    run_ids = [run.run_id for run in runs]

    def write_all(batches: list[str]) -> list[Path]:
        paths = []
        for run_id, wire in stored_messages(store, batches, run_ids):
            for number, trace in enumerate(TestResults.FromString(wire).traces):
                name = re.sub(r"[^\w.=-]+", "_", trace.benchmark, flags=re.ASCII)[:_LONGEST_NAME]
                paths.append(folder / f"{run_id}.{number}.{name or 'trace'}.json")
                content = trace.chrome_json or json.dumps(as_document(trace.events)).encode()
                write_whole(paths[-1], content)
        return paths

    if paths := store.reading(write_all):
        return paths
    raise NotFoundError("none of these runs has a trace")


def _encoded(wire: bytes, kind: MessageType, encoding: Encoding) -> bytes:
    if encoding is Encoding.BINARY and kind is MessageType.TEST_RESULTS:
        return wire
    message = original_message(TestResults.FromString(wire), kind)
    if encoding is Encoding.BINARY:
        return message.SerializeToString()
    if encoding is Encoding.TEXT:
        return text_format.MessageToString(message, descriptor_pool=POOL).encode()
    return json_format.MessageToJson(message, descriptor_pool=POOL).encode() + b"\n"


def write_whole(path: Path, data: bytes) -> None:
    # A message that is cut between two fields still parses, so write the file atomically.
    aside = path.with_name(f".{path.name}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            aside.write_bytes(data)
            aside.replace(path)
        finally:
            aside.unlink(missing_ok=True)
    except OSError as error:
        raise BenchhouseError(f"{path}: cannot be written: {error.strerror}") from error
