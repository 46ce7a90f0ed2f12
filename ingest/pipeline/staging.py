"""One share of an ingest: from some files to staged batches that are not yet published."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchhouse.ingest.convert import convert
from benchhouse.ingest.convert.columns import as_array, decode
from benchhouse.ingest.convert.filing import FiledRun, commit_of, file_run
from benchhouse.ingest.convert.identity import run_ids
from benchhouse.ingest.convert.redaction import AllowList
from benchhouse.ingest.convert.runs import run_warnings
from benchhouse.ingest.options import Labels, Options
from benchhouse.ingest.pipeline.known_files import FileIdentity, KnownFiles
from benchhouse.ingest.pipeline.path_pattern import PathPattern
from benchhouse.ingest.pipeline.sources import Source, load
from benchhouse.ingest.pipeline.summary import FileNote
from benchhouse.ingest.readers import registry
from benchhouse.ingest.readers.reading import NotResults, Reading, Rejected
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.index import Filed, runs_table, stage_removal

# Messages held before they are converted. This is what bounds memory.
BATCH_BYTES = 8 * 2**20
NO_COMMIT = "no commit, so comparisons by commit will miss it; see --commit and --path-pattern"
NO_SUITE = (
    "no column names the benchmark, so tables with the same headers share their series; "
    "see --suite and --path-pattern"
)
OUTGROWN = "was cut short at an earlier ingest; this replaces the partial run that it gave then"


@dataclass
class Staged:
    batches: list[str] = field(default_factory=list)
    # Each new run's id, and how many results it has.
    results: dict[str, int] = field(default_factory=dict)
    # Of every run that was read, new or not.
    commits: set[str] = field(default_factory=set)
    # Each stored run whose file has since been completed, and that file.
    outgrown: dict[str, str] = field(default_factory=dict)
    already_present: int = 0
    rejected: list[FileNote] = field(default_factory=list)
    passed_over: list[FileNote] = field(default_factory=list)
    cut_short: list[FileNote] = field(default_factory=list)
    warnings: list[FileNote] = field(default_factory=list)

    def note_present(self, runs: Sequence[Filed]) -> None:
        self.already_present += len(runs)
        self.commits.update(c for run in runs for c in (run.commit_id, run.base_commit_id) if c)

    def note_refusal(self, source: Source, refusal: Rejected | NotResults) -> None:
        is_other = isinstance(refusal, NotResults) or registry.is_clutter(source.name, refusal)
        if is_other and source.piped is None:
            self.passed_over.append(FileNote(source.name, str(refusal)))
        else:
            ending = ", not benchmark results" if isinstance(refusal, NotResults) else ""
            self.rejected.append(FileNote(source.name, f"{refusal}{ending}"))


class Stager:
    def __init__(self, store: Store, index: Mapping[str, Filed], options: Options) -> None:
        self._store = store
        self._index = index
        self._known = KnownFiles(index)
        self.is_local = store.is_local
        self._options = options
        self._allowed = AllowList(options.keep_env)
        pattern = options.path_pattern
        self._pattern = None if pattern is None else PathPattern(pattern)

    def stage(self, sources: Sequence[Source], also_present: Container[str] = ()) -> Staged:
        staged = Staged()
        try:
            for runs in self._read(sources, staged):
                self._stage_new(runs, also_present, staged)
            self._stage_removals(staged)
        except BaseException:
            self.discard(staged)
            raise
        return staged

    def discard(self, staged: Staged) -> None:
        for batch in staged.batches:
            self._store.discard(batch)

    def _read(self, sources: Sequence[Source], staged: Staged) -> Iterator[list[FiledRun]]:
        pending: list[FiledRun] = []
        size = 0
        for source in sources:
            for run in self._runs_of(source, staged):
                if pending and size + len(run.wire) > BATCH_BYTES:
                    yield pending
                    pending, size = [], 0
                pending.append(run)
                size += len(run.wire)
        if pending:
            yield pending

    def _runs_of(self, source: Source, staged: Staged) -> list[FiledRun]:
        try:
            data = load(source, self._options.max_file_mb << 20)
            labels = self._labels(source, data)
            file = FileIdentity(data, source.name, labels, self._options)
            outgrown = self._known.outgrown_by(file)
            if not outgrown and (known := self._known.runs_of(file)):
                staged.note_present([self._index[run_id] for run_id in known])
                return []
            reading = self._parse(source, data)
        except (Rejected, NotResults) as refusal:
            staged.note_refusal(source, refusal)
            return []
        runs = [file_run(run, source.name, labels, self._allowed) for run in reading.runs]
        lacks_suite = reading.needs_suite and not all(run.header.name for run in runs)
        warnings = [*reading.warnings, *([NO_SUITE] if lacks_suite else [])]
        staged.warnings += [FileNote(source.name, warning) for warning in warnings]
        staged.outgrown.update(dict.fromkeys(outgrown, source.name))
        key = None if warnings or reading.reads_neighbours else file.key(len(runs))
        if reading.cut_short:
            key = file.cut_key()
            cause = f"{reading.cut_short}; its whole rows were read"
            staged.cut_short.append(FileNote(source.name, cause))
        return [replace(run, source_key=key) for run in runs]

    def _parse(self, source: Source, data: bytes) -> Reading:
        path = Path(source.path).absolute() if source.piped is None else None
        options = self._options
        return registry.read(
            data, source.name, options.message_type, path=path, table=options.table
        )

    def _labels(self, source: Source, data: bytes) -> Labels:
        given = self._options.labels
        try:
            return given.over(self._pattern.labels(source)) if self._pattern else given
        except Rejected:
            self._parse(source, data)  # only a file that holds results has to fit the pattern
            raise

    def _stage_new(
        self, runs: list[FiledRun], also_present: Container[str], staged: Staged
    ) -> None:
        wires = as_array([run.wire for run in runs])
        bulk = decode(wires)
        new: dict[str, FiledRun] = {}
        for run_id, run in zip(run_ids([run.header for run in runs], bulk), runs, strict=True):
            staged.outgrown.pop(run_id, None)  # it was whole already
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
            wires = as_array([run.wire for run in new.values()])
            bulk = decode(wires)
        converted = convert(list(new.values()), list(new), wires, bulk)
        keyed = zip(converted.runs, new.values(), strict=True)
        rows = [{**row, "source_key": run.source_key} for row, run in keyed]
        tables = converted.tables | {"runs": runs_table(rows, self._index)}
        staged.batches.append(self._store.stage({name: [table] for name, table in tables.items()}))
        staged.results.update((row["run_id"], row["result_count"]) for row in rows)
        for run, row in zip(new.values(), converted.runs, strict=True):
            warnings = run_warnings(run, row) + ([] if row["commit_id"] else [NO_COMMIT])
            staged.warnings += [FileNote(run.source, warning) for warning in warnings]

    def _stage_removals(self, staged: Staged) -> None:
        """Last, so that a partial run goes only once its successor is published."""
        if staged.outgrown:
            staged.batches.append(stage_removal(self._store, staged.outgrown, self._index))
            staged.warnings += [FileNote(name, OUTGROWN) for name in staged.outgrown.values()]
