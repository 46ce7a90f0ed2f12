"""An ingest spread over Spark's executors, each of which publishes its own batches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from benchhouse.ingest.options import Options
from benchhouse.ingest.pipeline.local import publish_shares, remove_replaced, shares_of
from benchhouse.ingest.pipeline.sources import STDIN, Source, discover, is_address
from benchhouse.ingest.pipeline.staging import Stager
from benchhouse.ingest.pipeline.summary import Staged
from benchhouse.warehouse.core.errors import BenchhouseError, WarehouseError
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.index import Filed, current_index

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# This is enough to outweigh the cost of starting a task, and little to redo if one is lost.
_SHARES_IN_A_TASK = 8
_NOT_SHARED = "Spark's executors do not see this warehouse; it must be on S3 or on a shared mount"


def ingest_on_spark(
    spark: SparkSession, store: Store, paths: Iterable[str], options: Options
) -> list[Staged]:
    # Paths must be absolute, because each executor has its own working folder.
    paths = [p if p == STDIN or is_address(p) else str(Path(p).absolute()) for p in paths]
    location = store.storage.absolute_location
    context = spark.sparkContext
    cores = context.defaultParallelism
    shares = shares_of(list(discover(paths, options.max_file_bytes)), cores, least=cores)
    if not shares:
        return []
    store.create()
    index = context.broadcast(current_index(store))
    tasks = context.parallelize(shares, max(cores, len(shares) // _SHARES_IN_A_TASK))
    try:
        outcomes: list[Staged | BenchhouseError] = tasks.mapPartitions(
            lambda own: _task(location, index.value, options, list(own))
        ).collect()
    finally:
        index.destroy()
    published, stored = [], current_index(store)
    for outcome in outcomes:
        if isinstance(outcome, BenchhouseError):
            raise outcome
        if not outcome.results.keys() <= stored.keys():
            raise WarehouseError(f"{location}: {_NOT_SHARED}")
        published.append(outcome)
    remove_replaced(store, stored, published)
    return published


def _task(
    location: Path | str, index: Mapping[str, Filed], options: Options, shares: list[list[Source]]
) -> Sequence[Staged | BenchhouseError]:
    """Ingest some shares. An error is returned, since Spark buries one in a Java traceback."""
    try:
        store = Store(location)
        if not store.exists():
            raise WarehouseError(f"{location}: {_NOT_SHARED}")
        return publish_shares(store, Stager(store, index, options), shares)
    except BenchhouseError as error:
        return [error]
