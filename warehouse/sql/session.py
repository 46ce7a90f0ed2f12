"""A DuckDB connection that defines views and fetches files as queries need them.

DuckDB is imported where it is used, so that the analyses can be loaded on a host that lacks it.
"""

from __future__ import annotations

import glob
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from benchhouse.warehouse.core.errors import UsageError, WarehouseError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.sql.derived import DERIVED
from benchhouse.warehouse.sql.files import definitions, internal
from benchhouse.warehouse.sql.interrupting import interruptibly
from benchhouse.warehouse.store.batches import SMALL_BATCH_BYTES, Store
from benchhouse.warehouse.store.cache import read_whole
from benchhouse.warehouse.store.index import refuse_newer_rows
from benchhouse.warehouse.store.tables import (
    ROW_COUNTS,
    SCHEMAS,
    TRIAGE,
    later_columns,
    viewed_tables,
)
from benchhouse.warehouse.store.triage import read_triage, triage_table
from benchhouse.warehouse.store.verification import verify

if TYPE_CHECKING:
    import duckdb

Parameters = Mapping[str, Any] | Sequence[Any] | None
T = TypeVar("T")

# SQL written before `results` had this column joins `entries` for it, and must keep working.
_AMBIGUOUS = 'Ambiguous reference to column name "parameters"'
# SQL with one of these names can reach views that its text does not name.
_INDIRECT = re.compile(r"query|query_table|information_schema|duckdb_\w+")
_WORD = re.compile(rb"[\"']?(\w+)")
_UNMATCHABLE = re.compile(r"[\\\ud800-\udfff]")
# Most of our queries read `_placed_runs` and `_current_runs`, which are small but slow to plan, so
# they are computed once. Beyond this many results, joins take less memory if the latter is a view.
_FEW_RESULTS = 10**6


class Session:
    """The views show the batches that were published when the session was opened.

    A file is fetched only for a query that reads it, so a check on S3 leaves old history there.
    """

    def __init__(
        self, store: Store, batches: Sequence[str], policy: Policy, *, lasting: bool = False
    ) -> None:
        """A `lasting` session copies the small batches, which any ingest may merge and delete."""
        store.require_files(batches)
        self.store = store
        self.batches = batches
        self.policy = policy
        self.connection = connect()
        self._derived: dict[str, pa.Table] = {}
        self._files: dict[str, dict[str, Path]] = {table: {} for table in ROW_COUNTS}
        self._shown: dict[str, Sequence[str]] = {}
        self._defined: set[str] = set()
        self._computed_once = {"_placed_runs"}
        self._fetch: Callable[[str, Sequence[str]], list[Path]] = store.checked
        if lasting:
            self._copy_small_batches()
            self._show("commits", batches)
        self._show("runs", batches)

    def run(
        self, query: str, parameters: Parameters = None, *, runs: Mapping[str, int] | None = None
    ) -> duckdb.DuckDBPyRelation:
        """Run SQL from queries/.

        `runs` gives some run ids a number each. They become the table `_chosen(run_id, place)`,
        and only their batches are read.
        """
        holding = self.batches
        if runs is not None:
            holding = sorted({self._batch_of[run_id] for run_id in runs}) or self.batches[-1:]
        self.prepare(query, holding)
        if runs is not None:
            columns = [pa.array(runs, pa.string()), pa.array(runs.values(), pa.int64())]
            self.register("_chosen", pa.table(columns, ["run_id", "place"]))
        return self._materialized(query, parameters)

    def files(self, table: str, batches: Collection[str]) -> list[Path]:
        """Local paths of the batches' files, each of which is fetched and checked once."""
        files = self._files[table]
        absent = [batch for batch in batches if batch not in files]
        files.update(zip(absent, self._fetch(table, absent), strict=True))
        return [files[batch] for batch in batches]

    def skip_checksums(self) -> None:
        """Trust the files from now on, so that a query reads only the parts that it needs."""
        self._fetch = self.store.local

    def register(self, name: str, rows: pa.Table) -> None:
        """Let later queries read these rows as a table."""
        self.connection.register(name, rows)

    def run_users_sql(self, query: str, parameters: Parameters) -> duckdb.DuckDBPyRelation:
        """Run a user's SQL. A fault in the statement is raised as a UsageError."""
        from duckdb import BinderException, CatalogException, ConversionException, ParserException

        self.skip_checksums()
        names = names_behind(query)
        is_plain = _tables_among(names) and not any(map(_INDIRECT.fullmatch, _words(query)))
        if self.store.storage.reads_in_place or not is_plain:
            self.with_all_views()
        if is_plain and "results" in names and not self._may_read_parameters(query):
            self._prepare_without_parameters(query)
        else:
            self.prepare(query)
        try:
            try:
                return self._materialized(query, parameters)
            except BinderException as error:
                if _AMBIGUOUS not in str(error):
                    raise
                self._prepare_without_parameters(query)
                return self._materialized(query, parameters)
        except (ParserException, BinderException, CatalogException, ConversionException) as error:
            # A file with the wrong columns gives the same errors, but fails here too.
            for view in _public_views().intersection(names):
                self.connection.table(view)
            raise UsageError(str(error)) from error

    def with_all_views(self) -> duckdb.DuckDBPyConnection:
        self.skip_checksums()
        self.prepare(" ".join(sorted(_public_views())))
        return self.connection

    def prepare(self, query: str, holding: Sequence[str] | None = None) -> None:
        """Define what `query` names. The tables with rows of runs show only `holding`, if given."""
        names = names_behind(query)
        for name in DERIVED.keys() & names:
            self.derived(name)
        for table in _tables_among(names):
            self._show(table, holding if holding and table in ROW_COUNTS else self.batches)
        for name, statement in definitions("views").items():
            if name in names and name not in self._defined:
                self._define(name, statement)

    def derived(self, name: str, rows: pa.Table | None = None) -> pa.Table:
        """One of the tables of derived.py, which is made on first use unless `rows` is given."""
        if name not in self._derived:
            self._derived[name] = DERIVED[name](self) if rows is None else rows
            # DuckDB cannot inline a CTE that scans an Arrow table, so it gets a copy.
            self.connection.from_arrow(self._derived[name]).create(name)
        return self._derived[name]

    def _may_read_parameters(self, query: str) -> bool:
        """Whether SQL names the column, selects `*`, or is more than a query."""
        ((tree,),) = self.connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
        return "parameters" in _words(query) or '"STAR"' in tree or '"error":true' in tree

    def _prepare_without_parameters(self, query: str) -> None:
        """Prepare `query` with a `results` that does not join `entries`."""
        self.prepare(" ".join(sorted(_words(query) - {"results"} | {"_results"})))
        self._define("results", "CREATE OR REPLACE VIEW results AS FROM _results")

    def _define(self, name: str, statement: str) -> None:
        # Without `defer_binding`, DuckDB plans a view once more when it is created.
        kind = (
            f"TABLE {name}" if name in self._computed_once else f"VIEW {name} WITH (defer_binding)"
        )
        self.connection.execute(statement.replace(f"VIEW {name} AS", f"{kind} AS"))
        self._defined.add(name)

    def _show(self, table: str, batches: Sequence[str]) -> None:
        if self._shown.get(table) == batches:
            return
        if table not in self._files:
            self.connection.from_arrow(self._small_table(table)).create(f"_stored_{table}")
            self._shown[table] = batches
            return
        holding = self.store.holding(table, batches)
        listed = {"files": list(map(self._pattern, self.files(table, holding)))}
        self.connection.execute(f"SET VARIABLE {table}_files = $files::VARCHAR[]", listed)
        variable = f"getvariable('{table}_files')"
        view = stored_view(self.connection, table, variable, may_be_empty=not holding)
        self._define(f"_stored_{table}", view)
        self._shown[table] = batches

    def _small_table(self, table: str) -> pa.Table:
        """Most queries read these tables, so their files are read once for the whole session."""
        if table == TRIAGE:  # Its files can outlive their batches, so the store finds the rows.
            return triage_table(read_triage(self.store, self.batches))
        rows = read_whole(self.store, table, self.batches)
        if table == "runs":
            refuse_newer_rows(self.store, rows)
            if sum(filter(None, rows["result_count"].to_pylist())) <= _FEW_RESULTS:
                self._computed_once.add("_current_runs")
        return rows

    def _materialized(self, query: str, parameters: Parameters) -> duckdb.DuckDBPyRelation:
        """Run `query` now, so that its rows outlive the files that they came from."""

        def run() -> duckdb.DuckDBPyRelation:
            relation = self.connection.sql(query, params=parameters or None)
            if relation is None:
                raise UsageError("the SQL gives no rows: it must end with a query")
            return relation.materialize()

        return interruptibly(run, self.connection.interrupt)

    @cached_property
    def _batch_of(self) -> dict[str, str]:
        return dict(self.run(internal("batch_of_each_run")).fetchall())

    def _copy_small_batches(self) -> None:
        sizes = self.store.sizes(self.batches)
        small = [batch for batch, size in sizes.items() if size < SMALL_BATCH_BYTES]
        for table, files in self._files.items():
            holding = self.store.holding(table, small)
            for batch, path in zip(holding, self._fetch(table, holding), strict=True):
                files[batch] = shutil.copyfile(path, self._in_scratch(path))

    def _pattern(self, path: Path) -> str:
        """DuckDB reads every path as a pattern, and a folder's name may hold `[` or `*`."""
        if not can_be_pattern(path):
            if not (link := self._in_scratch(path)).is_symlink() and link != path:
                link.symlink_to(path.absolute())
            path = link
        return glob.escape(str(path.absolute()))

    def _in_scratch(self, path: Path) -> Path:
        (folder := self._scratch / path.parent.name).mkdir(exist_ok=True)
        return folder / path.name

    @cached_property
    def _scratch(self) -> Path:
        scratch = tempfile.TemporaryDirectory(prefix="benchhouse-")
        weakref.finalize(self.connection, scratch.cleanup)
        return Path(scratch.name)


def _words(sql: str) -> set[str]:
    """The word that begins each token. A string counts, because it can name a table."""
    import duckdb

    text = sql.encode(errors="replace")  # the tokenizer counts in bytes
    starts = (start for start, _ in duckdb.tokenize(text.decode()))
    return {word[1].decode().lower() for start in starts if (word := _WORD.match(text, start))}


@lru_cache
def names_behind(sql: str) -> frozenset[str]:
    """The names in some SQL and in the views and macros that it may use, however indirectly."""
    words, defined = _words(sql), definitions("views")
    bodies = (defined[word].partition(word)[2] for word in words & defined.keys())
    return frozenset(words).union(*map(names_behind, bodies))


def _tables_among(names: Iterable[str]) -> list[str]:
    return [table for table in viewed_tables() if f"_stored_{table}" in names]


def _public_views() -> set[str]:
    return {name for name in definitions("views") if not name.startswith("_")}


def stored_view(
    connection: duckdb.DuckDBPyConnection,
    table: str,
    files: str,
    *,
    may_be_empty: bool,
    only: str = "true",
) -> str:
    """The view of a table. `files` is SQL for a list or a pattern, and `only` a filter on rows.

    Where it can, this takes the strict form, in which a file that lacks a column is an error.
    """
    if not (may_be_empty or later_columns(table)):
        return internal("stored_table").format(table=table, files=files)
    return internal("stored_table_with_gaps").format(
        table=table,
        files=files,
        null_columns=null_columns(connection.from_arrow(SCHEMAS[table].empty_table())),
        allow_empty=", allow_empty = true" if may_be_empty else "",
        only=only,
    )


def connect() -> duckdb.DuckDBPyConnection:
    import duckdb

    spill = Path(tempfile.gettempdir()) / f"benchhouse-{os.urandom(8).hex()}"
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": str(spill)}
    )
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def in_session(
    store: Store, action: Callable[[Session], T], policy: Policy, *, lasting: bool = False
) -> T:
    """Call `action` on the warehouse as it is now, and again if compaction deletes a file."""
    import duckdb

    session = None

    def attempt(batches: list[str]) -> T:
        nonlocal session, lasting
        # Later attempts copy the small batches, or a long query might start over for ever.
        session, copying, lasting = None, lasting, True
        session = Session(store, batches, policy, lasting=copying)
        return action(session)

    try:
        return store.reading(attempt)
    except duckdb.OutOfMemoryException as error:
        raise WarehouseError(f"{store.root}: {error}") from error
    except duckdb.Error as error:
        # DuckDB does not always name the file that it could not read.
        if problems := verify(store, error_in_reading).problems:
            raise WarehouseError(problems[0]) from error
        if session is None:
            raise WarehouseError(f"{store.root}: {error}") from error
        raise UsageError(str(error)) from error


def error_in_reading(path: Path) -> str | None:
    """Why DuckDB cannot read a Parquet file, if it cannot."""
    import duckdb

    if not can_be_pattern(path):
        return None
    with connect() as connection:
        try:
            connection.execute(internal("every_value"), {"file": glob.escape(str(path))}).fetchall()
        except duckdb.Error as error:
            return str(error).partition("\n")[0]
    return None


def null_columns(relation: duckdb.DuckDBPyRelation) -> str:
    columns = zip(relation.columns, relation.types, strict=True)
    return ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in columns)


def can_be_pattern(path: Path) -> bool:
    """DuckDB's patterns match no name that holds a backslash, or bytes that are not UTF-8."""
    return not _UNMATCHABLE.search(path.as_posix())
