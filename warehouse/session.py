"""DuckDB over a warehouse: the views, and running SQL against them."""

import glob
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from warehouse.compaction import SMALL_BYTES
from warehouse.errors import UsageError, WarehouseError
from warehouse.policy import Peak
from warehouse.sql_files import sql_text
from warehouse.store import Store, refuse_newer_format
from warehouse.tables import SCHEMAS
from warehouse.verification import verify

Parameters = Mapping[str, Any] | Sequence[Any] | None
T = TypeVar("T")

_QUERY_MEMORY = "2500MB"
_VIEWED_TABLES = tuple(table for table in SCHEMAS if table != "messages")
# These are raised for the statement's own faults, never for a file's.
_STATEMENT_ERRORS = (
    duckdb.ParserException,
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.ConversionException,
)


class Session:
    """A connection whose views show the batches that were published when it was opened."""

    def __init__(self, store: Store, batches: Sequence[str], *, lasting: bool = False) -> None:
        """A `lasting` one reads its own copies of the small batches, which any ingest may merge."""
        store.require_files(batches)
        self.store = store
        self.batches = batches
        self.connection = connect()
        self._files = {
            table: dict(zip(batches, store.local(table, batches), strict=True))
            for table in _VIEWED_TABLES
        }
        if lasting:
            self._copy_small_batches()
        if batches:
            self._show(_VIEWED_TABLES, batches)
            self.connection.execute(sql_text("files"))
        else:
            for table in _VIEWED_TABLES:
                empty = SCHEMAS[table].empty_table()
                self.connection.register(f"_stored_{table}", empty.append_column("batch", empty[0]))
        self.connection.execute(sql_text("views"))
        for batch, version in self.rows("newest_format"):
            refuse_newer_format(store.path("runs", batch), version)

    def _copy_small_batches(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="benchhouse-")
        weakref.finalize(self.connection, scratch.cleanup)
        small = [b for b, size in self.store.sizes(self.batches).items() if size < SMALL_BYTES]
        for table, files in self._files.items():
            (folder := Path(scratch.name, table)).mkdir()
            files.update({batch: Path(shutil.copy(files[batch], folder)) for batch in small})

    def _show(self, tables: Iterable[str], batches: Sequence[str]) -> None:
        for table in tables:
            files = [_literal_glob(self._files[table][batch]) for batch in batches]
            self.connection.execute(f"SET VARIABLE {table}_files = $files", {"files": files})

    @cached_property
    def _batch_of(self) -> dict[str, str]:
        return dict(self.rows("batch_of_each_run"))

    def over_runs(
        self, name: str, run_ids: Iterable[str], **parameters: Any
    ) -> duckdb.DuckDBPyRelation:
        """One of the library's own queries, reading rows only from these runs' batches."""
        holding = sorted({self._batch_of[run_id] for run_id in run_ids}) or self.batches[:1]
        narrowed = ("entries", "results", "ops") if holding else ()
        self._show(narrowed, holding)
        try:
            return self.sql(sql_text(f"internal/{name}"), parameters)
        finally:
            self._show(narrowed, self.batches)

    def sql(self, query: str, parameters: Parameters = None) -> duckdb.DuckDBPyRelation:
        """Run `query` now, so that its rows outlive the files that they came from."""
        relation = self.connection.sql(query, params=parameters or None)
        if relation is None:
            raise UsageError("the SQL gives no rows: it must end with a query")
        return relation.materialize()

    def limit_memory(self) -> None:
        """For queries that can spill to disk. DuckDB by itself would take most of the machine."""
        self.connection.execute(f"SET memory_limit = '{_QUERY_MEMORY}'")

    def set_peaks(self, peaks: Sequence[Peak]) -> None:
        """The last that fits a machine wins, and any wins over a built-in one."""
        for number, peak in enumerate(peaks):
            rates = {"dtype": peak.dtype, "flops": peak.flops, "bandwidth": peak.bandwidth}
            given = {"pattern": peak.regex, "place": -number, **rates}
            self.connection.execute(sql_text("internal/add_peak"), given)

    def rows(self, name: str, **parameters: Any) -> list[tuple[Any, ...]]:
        """The rows of one of the library's own queries."""
        return self.sql(sql_text(f"internal/{name}"), parameters).fetchall()


def connect() -> duckdb.DuckDBPyConnection:
    spill = Path(tempfile.gettempdir()) / f"benchhouse-{os.urandom(8).hex()}"
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": str(spill)}
    )
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def in_session(store: Store, action: Callable[[Session], T], *, lasting: bool = False) -> T:
    """Call `action` on the warehouse as it is now, again if compaction gets in the way."""
    session = None

    def attempt(batches: list[str]) -> T:
        nonlocal session, lasting
        # Or a long query beside busy writers would start over for ever.
        session, copying, lasting = None, lasting, True
        session = Session(store, batches, lasting=copying)
        return action(session)

    try:
        return store.reading(attempt)
    except duckdb.Error as error:
        # DuckDB does not always name the file that it could not read.
        statements_fault = session is not None and isinstance(error, _STATEMENT_ERRORS)
        if not statements_fault and (problems := verify(store).problems):
            raise WarehouseError(problems[0]) from error
        if session is None or isinstance(error, duckdb.OutOfMemoryException):
            raise WarehouseError(f"{store.root}: {error}") from error
        raise UsageError(str(error)) from error


def shell_script(store: Store) -> str:
    """SQL that gives a plain DuckDB shell the same views, batches published later included."""
    if not store.is_local:
        raise UsageError(f"{store.root}: a plain shell needs a folder; copy the warehouse to one")
    store.require()
    lines = ["SET TimeZone = 'UTC';"]
    for table in _VIEWED_TABLES:
        pattern = f"{_literal_glob(Path(store.root, table))}/[!.]*.parquet".replace("'", "''")
        lines.append(f"SET VARIABLE {table}_files = '{pattern}';")
    return "\n".join([*lines, "", sql_text("files"), sql_text("views")])


def _literal_glob(path: Path) -> str:
    """DuckDB reads every path as a pattern, and a folder's name may hold `[` or `*`."""
    return glob.escape(str(path.absolute()))
