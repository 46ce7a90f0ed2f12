"""A warehouse: its marker, and how batches are listed, published and deleted."""

import errno
import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import filterfalse
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from benchhouse.warehouse.core.errors import WarehouseError
from benchhouse.warehouse.store.folder import Folder
from benchhouse.warehouse.store.parquet import QUICK, read_parquet, write_parquet
from benchhouse.warehouse.store.storage import Storage, aside
from benchhouse.warehouse.store.tables import (
    FORMAT_VERSION,
    SCHEMAS,
    dependent_tables,
    is_later_table,
)

MARKER = "benchhouse.json"
_SUFFIX = ".parquet"
_STAMP = "%Y%m%dT%H%M%S%f"
# How long a reader keeps starting over before it concludes that compaction will not let it finish.
_PATIENCE_SECONDS = 3600
# A staged batch may be published for half of this, and cleared away after all of it. The other half
# is room for clocks that differ.
ABANDONED_SECONDS = 24 * 3600
_DEAD = "dead"
# Any ingest may merge a batch under this size away.
SMALL_BATCH_BYTES = 4 * 2**20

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


def _file(table: str, batch: str) -> str:
    return f"{table}/{batch}{_SUFFIX}"


class Store:
    """Files are immutable and a batch appears by one rename, so no lock is needed.

    A batch's `runs` file tells its state: `.BATCH.tmp` while staged, `BATCH.parquet` when
    published, and `.BATCH.dead` while it is being deleted.
    """

    def __init__(self, location: Path | str) -> None:
        self._storage: Storage
        if isinstance(location, Path):
            self._storage = Folder(location)
        else:
            from benchhouse.warehouse.store.bucket import Bucket

            self._storage = Bucket(location)
        self.root = self._storage.location
        self.is_local = isinstance(location, Path)

    def path(self, table: str, batch: str) -> str:
        """What to call a file in a message."""
        return f"{self.root}/{_file(table, batch)}"

    def local(self, table: str, batches: Iterable[str], *, fresh: bool = False) -> list[Path]:
        """The files on this machine, fetched if need be."""
        with self._failing_to("read"):
            return self._storage.local([_file(table, batch) for batch in batches], fresh=fresh)

    def exists(self) -> bool:
        """Whether there is a warehouse here. Raises if there is one that cannot be used."""
        marker = f"{self.root}/{MARKER}"
        with self._failing_to("read"):
            # Listed first: a writer that is creating the warehouse puts the marker before any run.
            has_runs = bool(self._names("runs"))
            try:
                version = json.loads(self._storage.read_bytes(MARKER))["format_version"]
            except FileNotFoundError:
                if has_runs:
                    raise WarehouseError(
                        f"{marker}: missing, though the folder holds runs"
                    ) from None
                return False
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
            # Looked at first, so that no copy of a batch newer than the listing is dropped.
            copies = set(self._storage.copies())
            names = self._names("runs")
            while (again := self._names("runs")) != names:
                names = again
            for gone in copies.difference(_file(t, batch) for t in SCHEMAS for batch in names):
                self._storage.forget(gone)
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

    def holding(self, table: str, batches: Iterable[str]) -> list[str]:
        """Those of the batches that have a file of `table`. Format 1's tables are in them all."""
        batches = list(batches)
        if not is_later_table(table):
            return batches
        with self._failing_to("read"):
            lacking = set(batches).difference(self._names(table))
        # A batch that was compacted away meanwhile must not be taken for one without the table.
        if lacking and not self.still_published(lacking):
            raise FileNotFoundError(errno.ENOENT, "absent", self.path("runs", min(lacking)))
        return [batch for batch in batches if batch not in lacking]

    def read(
        self, table: str, batch: str, columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        """Read one file in parts. A later table that the batch lacks gives none."""
        try:
            (path,) = self.local(table, [batch])
            yield from read_parquet(path, self.path(table, batch), table, columns)
        except FileNotFoundError:
            if self.holding(table, [batch]):
                raise

    def stage(
        self, tables: Mapping[str, Iterable[pa.Table]], after: str = "", level: int = QUICK
    ) -> str:
        """Write a batch that nobody sees until `publish`. Its name sorts above `after`."""
        self.create()
        batch = _new_batch_name(after)
        others = [
            table for table in dependent_tables() if table in tables or not is_later_table(table)
        ]
        names = [aside(_file("runs", batch)), *(_file(table, batch) for table in others)]
        try:
            with self._failing_to("write"), self._storage.writing(names) as paths:
                for table, path in zip(("runs", *others), paths, strict=True):
                    write_parquet(path, SCHEMAS[table], tables.get(table, ()), level)
        except BaseException:
            self.discard(batch)
            raise
        return batch

    def publish(self, batch: str) -> None:
        runs = _file("runs", batch)
        try:
            with self._failing_to("write"):
                staged = self._storage.stat(aside(runs))
                if not staged or time.time() - staged.modified > ABANDONED_SECONDS / 2:
                    raise WarehouseError(f"{self.root}: a batch took too long to write; run again")
                self._storage.move(aside(runs), runs)
        except BaseException:
            self.discard(batch)
            raise

    def discard(self, batch: str) -> None:
        """Clear away a staged batch. One that did get published is left alone."""
        with suppress(OSError):
            if self._storage.is_surely_absent(_file("runs", batch)):
                self._erase(batch)

    def delete(self, batch: str) -> None:
        """Delete a published batch: `runs` first, so that it is never seen in part."""
        runs = _file("runs", batch)
        with self._failing_to("write"):
            # Or a writer that repeats a request could publish it again, without its other files.
            self._storage.unlink(aside(runs))
            with suppress(FileNotFoundError):
                self._storage.move(runs, aside(runs, _DEAD))
            self._storage.unlink(runs)
            self._erase(batch)

    def _erase(self, batch: str) -> None:
        for table in dependent_tables():
            self._storage.unwrite(_file(table, batch))
        for ending in ("tmp", _DEAD):
            self._storage.unlink(aside(_file("runs", batch), ending))

    def clear_leftovers(self) -> None:
        """Files with no `runs` file in any state stay: they may be the last of some runs."""
        with self._failing_to("write"):
            for name, stat in self._storage.stats("runs").items():
                batch, _, ending = name[1:].rpartition(".")
                runs, is_old = _file("runs", batch), time.time() - stat.modified > ABANDONED_SECONDS
                if name[0] != "." or not (ending == _DEAD or (ending == "tmp" and is_old)):
                    continue
                # Taking the staged file away is what stops any writer from publishing it.
                with suppress(FileNotFoundError):
                    if ending != _DEAD:
                        self._storage.move(aside(runs), aside(runs, _DEAD))
                    if self._storage.stat(runs):
                        self._storage.unlink(aside(runs, _DEAD))
                    else:
                        self._erase(batch)

    def sizes(self, batches: Iterable[str]) -> dict[str, int]:
        sizes = Counter[str]()
        with self._failing_to("read"):
            for table in SCHEMAS:
                sizes.update({name: s.size for name, s in self._storage.stats(table).items()})
        return {batch: sizes[batch + _SUFFIX] for batch in batches}

    def require_files(self, batches: Sequence[str]) -> None:
        """Raise FileNotFoundError for the first file that a batch lacks."""
        with self._failing_to("read"):
            for table in filterfalse(is_later_table, dependent_tables()):
                for batch in set(batches).difference(self._names(table)):
                    if not self._storage.stat(_file(table, batch)):
                        raise FileNotFoundError(errno.ENOENT, "absent", self.path(table, batch))

    def leftovers(self) -> list[str]:
        """Files of no published batch: a writer is at work, or was killed."""
        with self._failing_to("read"):
            files = {f"{table}/{name}" for table in SCHEMAS for name in self._storage.names(table)}
            files -= {_file(table, batch) for batch in self.batches() for table in SCHEMAS}
            return [f"{self.root}/{name}" for name in sorted(files) if self._storage.stat(name)]

    def _names(self, table: str) -> list[str]:
        names = self._storage.names(table)
        visible = (name for name in names if name.endswith(_SUFFIX) and name[0] != ".")
        return sorted(name.removesuffix(_SUFFIX) for name in visible)

    def create(self) -> None:
        if not self.exists():
            marker = json.dumps({"format_version": FORMAT_VERSION}) + "\n"
            with self._failing_to("write"):
                self._storage.create(list(SCHEMAS), MARKER, marker.encode())

    @contextmanager
    def _failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise  # `reading` tells a lost race from damage
        except OSError as error:
            cause = error.strerror or error
            raise WarehouseError(f"{self.root}: cannot {verb} the warehouse: {cause}") from error


def refuse_newer_format(path: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise WarehouseError(
            f"{path}: format version {version} is newer than this benchhouse reads "
            f"(up to {FORMAT_VERSION}); upgrade benchhouse"
        )
