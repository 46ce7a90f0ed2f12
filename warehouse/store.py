"""A warehouse folder: its marker, and how batches are listed, published and deleted."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from warehouse.errors import WarehouseError
from warehouse.parquet import QUICK, read_parquet, write_parquet
from warehouse.tables import DEPENDENT_TABLES, FORMAT_VERSION, SCHEMAS

MARKER = "benchhouse.json"
_SUFFIX = ".parquet"
_STAMP = "%Y%m%dT%H%M%S%f"
# How long a reader keeps starting over before it concludes that compaction will not let it finish.
_PATIENCE_SECONDS = 3600

T = TypeVar("T")


def moment_after(previous: datetime | None) -> datetime:
    """Now, or just after `previous` if that came from a clock ahead of this one."""
    now = datetime.now(UTC)
    return now if previous is None else max(now, previous + timedelta(microseconds=1))


def _new_batch_name(after: str) -> str:
    try:
        previous = datetime.strptime(after.partition("-")[0], _STAMP).replace(tzinfo=UTC)
    except ValueError:
        previous = None
    return f"{moment_after(previous):{_STAMP}}-{os.urandom(8).hex()}"


class Store:
    """Files are immutable and a batch appears by one rename, so no lock is needed."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, table: str, batch: str) -> Path:
        return self.root / table / f"{batch}{_SUFFIX}"

    def exists(self) -> bool:
        """Whether there is a warehouse here. Raises if there is one that cannot be used."""
        marker = self.root / MARKER
        with self._failing_to("read"):
            # Listed first: a writer that is creating the warehouse puts the marker before any run.
            has_runs = bool(self._names("runs"))
            if not marker.exists():
                if has_runs:
                    raise WarehouseError(f"{marker}: missing, though the folder holds runs")
                return False
            try:
                version = json.loads(marker.read_bytes())["format_version"]
            except (ValueError, KeyError, TypeError):
                version = None
        if type(version) is not int or version < 1:
            raise WarehouseError(f"{marker}: damaged: it states no format version")
        refuse_newer_format(marker, version)
        return True

    def require(self) -> None:
        if not self.exists():
            raise WarehouseError(
                f"{self.root}: no warehouse here; bench-ingest makes one, and -w names another"
            )

    def batches(self) -> list[str]:
        """The published batches, oldest first."""
        # A listing is not atomic. One that overlaps a compaction can miss both the batch
        # that appears and the one that goes, but then the next listing differs from it.
        with self._failing_to("read"):
            names = self._names("runs")
            while (again := self._names("runs")) != names:
                names = again
        return names

    def reading(self, action: Callable[[list[str]], T]) -> T:
        """Call `action` on the published batches, and again if compaction took one away."""
        self.require()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            batches = self.batches()
            try:
                return action(batches)
            except Exception as error:
                if not self.still_published(batches):
                    continue
                if isinstance(error, FileNotFoundError):
                    raise WarehouseError(f"{error.filename}: missing from its batch") from error
                raise
        raise WarehouseError(f"{self.root}: compaction kept replacing files; try again")

    def still_published(self, batches: Iterable[str]) -> bool:
        return set(batches) <= set(self.batches())

    def read(
        self, table: str, batch: str, columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        return read_parquet(self.path(table, batch), SCHEMAS[table], columns)

    def stage(
        self, tables: Mapping[str, Iterable[pa.Table]], after: str = "", level: int = QUICK
    ) -> str:
        """Write a batch that nobody sees until `publish`. Its name sorts above `after`."""
        self._create()
        batch = _new_batch_name(after)
        try:
            with self._failing_to("write"):
                paths = {table: self.path(table, batch) for table in SCHEMAS}
                for table, path in paths.items():
                    path.parent.mkdir(exist_ok=True)
                    write_parquet(_aside(path), SCHEMAS[table], tables.get(table, ()), level)
                # Syncs that follow one another share the file system's journal commits.
                for path in paths.values():
                    _sync(_aside(path))
                _move_into_place(*(paths[table] for table in DEPENDENT_TABLES))
        except BaseException:
            self.discard(batch)
            raise
        return batch

    def publish(self, batch: str) -> None:
        try:
            with self._failing_to("write"):
                _move_into_place(self.path("runs", batch))
        except BaseException:
            self.discard(batch)
            raise

    def discard(self, batch: str) -> None:
        """Clear away a staged batch. One that did get published is left alone."""
        with suppress(OSError):
            if not self.path("runs", batch).exists():
                for table in SCHEMAS:
                    _aside(self.path(table, batch)).unlink(missing_ok=True)
                    self.path(table, batch).unlink(missing_ok=True)

    def delete(self, batch: str) -> None:
        """Delete a published batch: `runs` first, so that it is never seen in part."""
        with self._failing_to("write"):
            self.path("runs", batch).unlink(missing_ok=True)
            _sync(self.root / "runs")
            for table in DEPENDENT_TABLES:
                self.path(table, batch).unlink(missing_ok=True)

    def size(self, batch: str) -> int:
        return sum(self.path(table, batch).stat().st_size for table in SCHEMAS)

    def require_files(self, batches: Sequence[str]) -> None:
        """Raise FileNotFoundError for the first file that a batch lacks."""
        for table in DEPENDENT_TABLES:
            for batch in set(batches).difference(self._names(table)):
                self.path(table, batch).stat()

    def leftovers(self) -> list[Path]:
        """Files of no published batch: a writer is at work, or was killed."""
        files = [path for table in SCHEMAS for path in (self.root / table).glob("*")]
        published = {f"{batch}{_SUFFIX}" for batch in self.batches()}
        return sorted(path for path in files if path.name not in published and path.exists())

    def _names(self, table: str) -> list[str]:
        try:
            names = [path.name for path in (self.root / table).iterdir()]
        except FileNotFoundError:
            return []
        visible = (name for name in names if name.endswith(_SUFFIX) and name[0] != ".")
        return sorted(name.removesuffix(_SUFFIX) for name in visible)

    def _create(self) -> None:
        if self.exists():
            return
        aside = self.root / f".{MARKER}.{os.urandom(8).hex()}.tmp"
        with self._failing_to("write"):
            for table in SCHEMAS:
                (self.root / table).mkdir(parents=True, exist_ok=True)
            try:
                aside.write_text(json.dumps({"format_version": FORMAT_VERSION}) + "\n")
                _sync(aside)
                aside.replace(self.root / MARKER)
                _sync(self.root)
            finally:
                aside.unlink(missing_ok=True)

    @contextmanager
    def _failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise  # `reading` tells a lost race from damage
        except OSError as error:
            cause = error.strerror or error
            raise WarehouseError(f"{self.root}: cannot {verb} the warehouse: {cause}") from error


def refuse_newer_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise WarehouseError(
            f"{path}: format version {version} is newer than this benchhouse reads "
            f"(up to {FORMAT_VERSION}); upgrade benchhouse"
        )


def _aside(path: Path) -> Path:
    return path.with_name(f".{path.stem}.tmp")


def _move_into_place(*paths: Path) -> None:
    for path in paths:
        _aside(path).replace(path)
    for path in paths:
        _sync(path.parent)


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a folder
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
