"""A warehouse's views on a SparkSession."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from warehouse.index import read_index
from warehouse.lookup import bind
from warehouse.peaks import peaks_table
from warehouse.policy import Peak
from warehouse.session import in_session
from warehouse.spark.dialect import query_template, view_templates
from warehouse.sql_files import named_query
from warehouse.store import Store
from warehouse.tables import SCHEMAS, VIEWED_TABLES

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# These have a row for each run, and a query reads them many times over.
_CACHED = ("_current_runs", "_placed_runs")


class SparkViews:
    """The batches that were published when the views were registered."""

    def __init__(self, spark: SparkSession, store: Store, peaks: Sequence[Peak]) -> None:
        self._spark, self._store = spark, store
        self._frames = store.reading(self._stored)
        self._frames["_configured_peaks"] = self._frame(peaks_table(peaks))
        for name, template in view_templates(self._frames).items():
            frame = self._frames[name] = spark.sql(template, **self._frames)
            if name in _CACHED:
                frame.cache()
            if not name.startswith("_"):
                frame.createOrReplaceTempView(name)

    def query(self, name: str, /, **parameters: str | int | None) -> DataFrame:
        """A named query, for Spark to run."""
        query = named_query(name)
        values = in_session(self._store, lambda session: bind(session, query, parameters))
        return self._spark.sql(query_template(query.sql, self._frames), values, **self._frames)

    def _stored(self, batches: list[str]) -> dict[str, DataFrame]:
        """What queries/files.sql is to DuckDB."""
        self._store.require_files(batches)
        read_index(self._store, batches)  # refuses a newer format
        return {f"_stored_{table}": self._read(table, batches) for table in VIEWED_TABLES}

    def _read(self, table: str, batches: Sequence[str]) -> DataFrame:
        empty = self._frame(SCHEMAS[table].empty_table())
        if not batches:
            return empty.selectExpr("*", "'' AS batch")
        # A session may be set to skip bad files, which would give wrong numbers in silence.
        reader = self._spark.read.options(ignoreMissingFiles=False, ignoreCorruptFiles=False)
        addresses = [self._address(table, batch) for batch in batches]
        rows = reader.schema(empty.schema).parquet(*addresses)
        return rows.selectExpr("*", "substring_index(_metadata.file_name, '.parquet', 1) AS batch")

    def _address(self, table: str, batch: str) -> str:
        path = self._store.path(table, batch)
        address = f"file://{Path(path).absolute()}" if self._store.is_local else f"s3a{path[2:]}"
        return re.sub(r"[][{}*?\\]", r"\\\g<0>", address)  # Hadoop reads it as a pattern

    def _frame(self, table: pa.Table) -> DataFrame:
        from pyspark.sql.pandas.types import from_arrow_schema

        return self._spark.createDataFrame(table.to_pylist(), from_arrow_schema(table.schema))
