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

from benchhouse.warehouse.core.errors import UsageError, WarehouseError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.project import Peak
from benchhouse.warehouse.sql.files import definitions, sql_text, tables_behind, tables_named_in
from benchhouse.warehouse.sql.policy_tables import peaks_table, renames_table
from benchhouse.warehouse.store.batches import SMALL_BATCH_BYTES, Store, refuse_newer_format
from benchhouse.warehouse.store.tables import ROW_COUNTS, SCHEMAS, viewed_tables
from benchhouse.warehouse.store.verification import verify

Parameters = Mapping[str, Any] | Sequence[Any] | None
T = TypeVar("T")

_QUERY_MEMORY = "2000MB"
# These are raised for the statement's own faults, never for a file's.
_STATEMENT_ERRORS = (
    duckdb.ParserException,
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.ConversionException,
)


class Session:
    """A connection whose views show the batches that were published when it was opened.

    A file is fetched only for a query that reads it, so a check on S3 leaves old history there.
    """

    def __init__(self, store: Store, batches: Sequence[str], *, lasting: bool = False) -> None:
        """A `lasting` one reads its own copies of the small batches, which any ingest may merge."""
        store.require_files(batches)
        self.store = store
        self.batches = batches
        self.connection = connect()
        self._files: dict[str, dict[str, str]] = {table: {} for table in viewed_tables()}
        self._shown: dict[str, Sequence[str]] = {}
        if lasting:
            self._copy_small_batches()
        # The views are made over empty tables, which need no file.
        for table in viewed_tables():
            empty = SCHEMAS[table].empty_table()
            self.connection.register(f"_stored_{table}", empty.append_column("batch", empty[0]))
        self.connection.execute(sql_text("views"))
        for table in viewed_tables() if batches else ():
            self.connection.unregister(f"_stored_{table}")
        for batch, version in self.rows("newest_format"):
            refuse_newer_format(store.path("runs", batch), version)

    def _copy_small_batches(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="benchhouse-")
        weakref.finalize(self.connection, scratch.cleanup)
        sizes = self.store.sizes(self.batches)
        small = [batch for batch, size in sizes.items() if size < SMALL_BATCH_BYTES]
        for table, files in self._files.items():
            (folder := Path(scratch.name, table)).mkdir()
            for batch, path in zip(small, self.store.local(table, small), strict=True):
                files[batch] = _literal_glob(Path(shutil.copy(path, folder)))

    def _show(self, batches_of: Mapping[str, Sequence[str]]) -> None:
        """Reading any other table is then an error, never a part of its rows."""
        for table, files in self._files.items():
            batches = batches_of.get(table, ())
            if self.batches and batches != self._shown.get(table, ()):
                absent = [batch for batch in batches if batch not in files]
                fetched = map(_literal_glob, self.store.local(table, absent))
                files.update(zip(absent, fetched, strict=True))
                listed = [files[batch] for batch in batches] or None
                self.connection.execute(f"SET VARIABLE {table}_files = $files", {"files": listed})
                if table not in self._shown:
                    self.connection.execute(definitions("files")[f"_stored_{table}"])
                self._shown[table] = batches

    @cached_property
    def _batch_of(self) -> dict[str, str]:
        return dict(self.rows("batch_of_each_run"))

    def over_runs(
        self, name: str, run_ids: Iterable[str], **parameters: Any
    ) -> duckdb.DuckDBPyRelation:
        """One of the library's own queries, reading rows only from these runs' batches."""
        query = sql_text(f"internal/{name}")
        holding = sorted({self._batch_of[run_id] for run_id in run_ids}) or self.batches[-1:]
        self._show({t: holding if t in ROW_COUNTS else self.batches for t in tables_behind(query)})
        return self._run(query, parameters)

    def own_sql(self, query: str, parameters: Parameters = None) -> duckdb.DuckDBPyRelation:
        """For the library's queries, whose text tells which tables they read."""
        self._show(dict.fromkeys(tables_behind(query), self.batches))
        return self._run(query, parameters)

    def sql(self, query: str, parameters: Parameters = None) -> duckdb.DuckDBPyRelation:
        if self.store.is_local or not (named := tables_named_in(query)):
            self.whole()
        else:
            self._show(dict.fromkeys(named, self.batches))
        try:
            return self._run(query, parameters)
        except _STATEMENT_ERRORS as error:
            raise UsageError(str(error)) from error

    def whole(self) -> duckdb.DuckDBPyConnection:
        """The connection, ready for any SQL."""
        self._show(dict.fromkeys(viewed_tables(), self.batches))
        # So that a file with the wrong columns fails here, and not as a fault of the statement.
        return self.connection.execute(sql_text("views"))

    def _run(self, query: str, parameters: Parameters) -> duckdb.DuckDBPyRelation:
        """Run `query` now, so that its rows outlive the files that they came from."""
        relation = self.connection.sql(query, params=parameters or None)
        if relation is None:
            raise UsageError("the SQL gives no rows: it must end with a query")
        return relation.materialize()

    def limit_memory(self) -> None:
        """For queries that can spill to disk. DuckDB by itself would take most of the machine."""
        self.connection.execute(f"SET memory_limit = '{_QUERY_MEMORY}'")

    def set_peaks(self, peaks: Sequence[Peak]) -> None:
        self.connection.register("_configured_peaks", peaks_table(peaks))

    def set_renames(self, policy: Policy) -> None:
        """For the named queries alone: an analysis renames the series that it has loaded."""
        if policy.renames:
            names = self.rows("benchmark_names")
            # DuckDB cannot inline a CTE that scans an Arrow table, and would hold all of history.
            self.connection.from_arrow(renames_table(policy, names)).create("_renames")
            self._show(dict.fromkeys(tables_behind(sql_text("renamed")), self.batches))
            self.connection.execute(sql_text("renamed"))

    def rows(self, name: str, **parameters: Any) -> list[tuple[Any, ...]]:
        """The rows of one of the library's own queries."""
        return self.own_sql(sql_text(f"internal/{name}"), parameters).fetchall()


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
    except duckdb.OutOfMemoryException as error:
        raise WarehouseError(f"{store.root}: {error}") from error
    except duckdb.Error as error:
        # DuckDB does not always name the file that it could not read.
        if problems := verify(store).problems:
            raise WarehouseError(problems[0]) from error
        if session is None:
            raise WarehouseError(f"{store.root}: {error}") from error
        raise UsageError(str(error)) from error


def shell_script(store: Store) -> str:
    """SQL that gives a plain DuckDB shell the same views, batches published later included."""
    store.require()
    root = _literal_glob(store.root) if isinstance(store.root, Path) else glob.escape(store.root)
    lines = ["SET TimeZone = 'UTC';"]
    for table in viewed_tables():
        pattern = f"{root}/{table}/[!.]*.parquet".replace("'", "''")
        lines.append(f"SET VARIABLE {table}_files = '{pattern}';")
    return "\n".join([*lines, "", sql_text("files"), sql_text("views")])


def _literal_glob(path: Path) -> str:
    """DuckDB reads every path as a pattern, and a folder's name may hold `[` or `*`."""
    return glob.escape(str(path.absolute()))
