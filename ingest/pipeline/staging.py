"""Staging one share of an ingest: turning some files into batches that are not yet published."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from benchhouse.ingest.convert import convert
from benchhouse.ingest.convert.columns import Columns, as_array, decode
from benchhouse.ingest.convert.filing import FiledRun, commit_of
from benchhouse.ingest.convert.identity import identify, run_ids
from benchhouse.ingest.convert.runs import run_warnings
from benchhouse.ingest.convert.secrets import runs_without_secrets
from benchhouse.ingest.convert.shared_names import shared_name_warnings
from benchhouse.ingest.options import Labels, Options
from benchhouse.ingest.pipeline import archives
from benchhouse.ingest.pipeline.known_files import FileIdentity, KnownFiles, to_parse_again
from benchhouse.ingest.pipeline.misread import REREAD, EarlierRuns
from benchhouse.ingest.pipeline.path_pattern import PathPattern
from benchhouse.ingest.pipeline.replacement import Filer
from benchhouse.ingest.pipeline.sources import Source, load
from benchhouse.ingest.pipeline.summary import NO_COMMIT, FileNote, Staged
from benchhouse.ingest.readers import registry
from benchhouse.ingest.readers.reading import NotResults, Reading, Rejected
from benchhouse.warehouse.core.secrets import secrets_warning, without_secrets
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.index import Filed, runs_table

# Messages are converted once this many bytes of them are held, which bounds the memory in use.
SHARE_BYTES = 8 * 2**20
NO_SUITE = (
    "the file does not name what was measured, so all files like it share their series; "
    "see --suite and --path-pattern"
)
NO_MEMORY = "there is not enough memory to read it"
SUPERSEDED = "was cut short at an earlier ingest; this replaces the partial run that it gave then"

UNREDACTED = (
    "an earlier release stored it with a secret; this replaces that run, and `compact` erases it"
)


class Stager:
    """Reads files and stages the runs that are not in `index`. It is copied to each worker."""

    def __init__(self, store: Store, index: Mapping[str, Filed], options: Options) -> None:
        self.store = store
        self._index = index
        self._known = KnownFiles(index)
        self._earlier = EarlierRuns(store, index)
        self._options = options
        self._filer = Filer(index, options)
        pattern = options.path_pattern
        self._pattern = None if pattern is None else PathPattern(pattern)

    def stage(self, sources: Sequence[Source], also_present: Container[str] = ()) -> Staged:
        staged = Staged()
        try:
            for runs in self._read(sources, staged):
                try:
                    self._stage_new(runs, also_present, staged)
                except MemoryError:  # a large run is converted by itself, so others are kept
                    _note_not_staged({run.source for run in runs}, staged)
        except BaseException:
            self.discard(staged)
            raise
        return staged

    def discard(self, staged: Staged) -> None:
        for batch in staged.batches:
            self.store.discard(batch)

    def _read(self, sources: Sequence[Source], staged: Staged) -> Iterator[list[FiledRun]]:
        pending: list[FiledRun] = []
        size = 0
        for source in sources:
            for run in self._runs_of(source, staged):
                if pending and size + len(run.wire) > SHARE_BYTES:
                    yield pending
                    pending, size = [], 0
                pending.append(run)
                size += len(run.wire)
        if pending:
            yield pending

    def _runs_of(self, source: Source, staged: Staged) -> Iterator[FiledRun]:
        """Read a file or an archive. An unreadable file has no runs, and is noted in `staged`."""
        limit = self._options.max_file_bytes
        try:
            data = load(source, limit)
            if not archives.is_archive(data):
                yield from self._runs_in(data, source, staged)
            elif source.archive is not None:
                raise NotResults("an archive in another, and its name does not say so")
            else:
                for member in archives.members(source, data, limit):
                    yield from self._runs_of(member, staged)
        except (Rejected, NotResults) as refusal:
            _note_refusal(source, refusal, staged)
        except MemoryError:
            _note_refusal(source, Rejected(NO_MEMORY), staged)

    def _runs_in(self, data: bytes, source: Source, staged: Staged) -> list[FiledRun]:
        """Read a file's runs. A known file has none."""
        path, labels = Path(source.path).absolute(), self._labels(source, data)
        options = replace(self._options, labels=labels, table=self._options.table_for(path))
        file = FileIdentity(data, source.name, labels, options)
        superseded = dict.fromkeys(self._known.partial_runs_of(file), SUPERSEDED)
        known = {run_id: self._index[run_id] for run_id in self._known.runs_of(file)}
        doubtful = any(self._filer.may_file_otherwise(run, labels) for run in known.values())
        placed = ((run.commit_id, run.format) for run in known.values())
        if known and not (superseded or doubtful or self._earlier.beside(placed, labels)):
            _note_present(known, staged)
            return []
        reading = self._parse(source, data)
        filings = [self._filer.file(run, source.name, labels) for run in reading.runs]
        runs = [filing.run for filing in filings]
        superseded = dict.fromkeys(self._earlier.made_of(data, runs, options), REREAD) | superseded
        for filing in filings:
            superseded |= filing.replaces
        for run_id, cause in superseded.items():
            staged.superseded[run_id] = FileNote(source.name, cause)
        warned = _note_problems(source, reading, runs, staged)
        # Parsing a file at every ingest repeats its warnings, infers its run mode afresh, and
        # completes a replacement that was interrupted.
        parse_again = warned or reading.reads_neighbours or any(f.replaces for f in filings)
        key = file.key(0 if parse_again else len(runs))
        if reading.cut_short:
            key = file.cut_key()
        return [replace(run, source_key=key) for run in runs]

    def _parse(self, source: Source, data: bytes) -> Reading:
        path = Path(source.path).absolute()
        return registry.read(
            data,
            source.name,
            self._options.message_type,
            path=None if source.is_piped else path,
            table=self._options.table_for(path),
            archive=source.archive,
        )

    def _labels(self, source: Source, data: bytes) -> Labels:
        given = self._options.labels
        try:
            return given.over(self._pattern.labels(source)) if self._pattern else given
        except Rejected:
            self._parse(source, data)  # only a file that holds results has to fit the pattern
            raise

    def _redact(self, runs: list[FiledRun], bulk: Columns, staged: Staged) -> bool:
        """Swap the runs that hold secrets for their redacted forms. Returns whether any did."""
        redacted = list(runs_without_secrets(runs, bulk))
        for position, run, places in redacted:
            staged.warnings.append(FileNote(without_secrets(run.source), secrets_warning(places)))
            (run_id,) = identify([runs[position].wire])
            if run_id in self._index and not self._index[run_id].removed:
                staged.superseded[run_id] = FileNote(run.source, UNREDACTED)
            runs[position] = replace(run, source_key=to_parse_again(run.source_key))
        return bool(redacted)

    def _stage_new(
        self, runs: list[FiledRun], also_present: Container[str], staged: Staged
    ) -> None:
        wires, bulk = _decoded(runs)
        if self._redact(runs, bulk, staged):
            wires, bulk = _decoded(runs)
        new: dict[str, FiledRun] = {}
        for run_id, run in zip(run_ids([run.header for run in runs], bulk), runs, strict=True):
            staged.run_ids.add(run_id)
            stored = run_id in self._index and not self._index[run_id].removed
            if not (stored or run_id in also_present or run_id in staged.results):
                new.setdefault(run_id, run)
        for run in runs:
            staged.commits.update(
                filter(None, [commit_of(run.header), run.header.commit_id.base_hash])
            )
        staged.already_present += len(runs) - len(new)
        if not new:
            return
        if len(new) < len(runs):
            wires, bulk = _decoded(new.values())
        rows, tables = convert(list(new.values()), list(new), wires, bulk)
        tables["runs"] = runs_table(rows, self._index)
        staged.batches.append(self.store.stage({name: [table] for name, table in tables.items()}))
        staged.results.update((row["run_id"], row["result_count"]) for row in rows)
        for run, row in zip(new.values(), rows, strict=True):
            warnings = run_warnings(run, row) + ([] if row["commit_id"] else [NO_COMMIT])
            staged.warnings += [FileNote(row["source"], warning) for warning in warnings]
        for run_id, warning in shared_name_warnings(tables["results"]):
            staged.warnings.append(FileNote(new[run_id].source, warning))


def _decoded(runs: Iterable[FiledRun]) -> tuple[pa.BinaryArray, Columns]:
    wires = as_array([run.wire for run in runs])
    return wires, decode(wires)


def _note_present(runs: Mapping[str, Filed], staged: Staged) -> None:
    staged.already_present += len(runs)
    staged.run_ids.update(runs)
    for run in runs.values():
        staged.commits.update(filter(None, [run.commit_id, run.base_commit_id]))


def _note_not_staged(paths: Set[str], staged: Staged) -> None:
    """A stored run must stay if its replacement could not be stored."""
    staged.rejected += [FileNote(path, NO_MEMORY) for path in sorted(paths)]
    staged.superseded = {r: note for r, note in staged.superseded.items() if note.path not in paths}


def _note_refusal(source: Source, refusal: Rejected | NotResults, staged: Staged) -> None:
    is_other = isinstance(refusal, NotResults) or registry.is_clutter(source.name, refusal)
    if is_other and not source.is_piped:
        staged.passed_over.append(FileNote(source.name, str(refusal)))
    else:
        ending = ", not benchmark results" if isinstance(refusal, NotResults) else ""
        staged.rejected.append(FileNote(source.name, f"{refusal}{ending}"))


def _note_problems(source: Source, reading: Reading, runs: list[FiledRun], staged: Staged) -> bool:
    """Note the file's warnings and whether it was cut short. Returns whether it had a warning."""
    warnings = [*reading.warnings, *(warning for run in runs for warning in run.warnings)]
    if reading.needs_suite and not all(run.header.name for run in runs):
        warnings.append(NO_SUITE)
    staged.warnings += [FileNote(source.name, warning) for warning in warnings]
    if reading.cut_short:
        cause = f"{reading.cut_short}; its whole rows were read"
        staged.cut_short.append(FileNote(source.name, cause))
    return bool(warnings)
