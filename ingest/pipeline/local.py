"""An ingest from end to end: find the files, stage them in shares, publish in order."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing

from benchhouse.ingest.options import Options
from benchhouse.ingest.pipeline.sources import Source, discover
from benchhouse.ingest.pipeline.staging import BATCH_BYTES, NO_COMMIT, Staged, Stager
from benchhouse.ingest.pipeline.summary import FileNote, IngestSummary
from benchhouse.ingest.schema.messages import TestResults
from benchhouse.warehouse.core.errors import BenchhouseError
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.index import current_index

# Called with the number of files done and their total.
Progress = Callable[[int, int], None]

# Opening and filing a file costs about as much as this many bytes of its content.
_FILE_OVERHEAD = 16 * 1024
_MOST_JOBS = 4  # by default: each worker holds a batch in memory


def ingest_here(
    store: Store, paths: Iterable[str], options: Options, progress: Progress | None = None
) -> list[Staged]:
    stager = Stager(store, current_index(store), options)
    sources = list(discover(paths, options.max_file_mb << 20))
    jobs = options.jobs or _default_jobs()
    return publish_shares(store, stager, shares_of(sources, jobs), jobs, progress)


def publish_shares(
    store: Store,
    stager: Stager,
    shares: list[list[Source]],
    jobs: int = 1,
    progress: Progress | None = None,
) -> list[Staged]:
    added: set[str] = set()
    outcomes: list[Staged] = []
    done, total = 0, sum(map(len, shares))
    with closing(_staged(stager, shares, jobs)) as staged_shares:
        for share, staged in zip(shares, staged_shares, strict=True):
            if not added.isdisjoint(staged.results):
                # An earlier share had some of the same runs. Store each only once.
                stager.discard(staged)
                staged = stager.stage(share, added)
            try:
                for batch in staged.batches:
                    store.publish(batch)
            except BaseException:
                stager.discard(staged)
                raise
            added.update(staged.results)
            outcomes.append(staged)
            done += len(share)
            if progress:
                progress(done, total)
    return outcomes


def summarize(outcomes: Sequence[Staged]) -> IngestSummary:
    """A run that two executors both stored is seen once, and so is counted once."""
    added = {run_id: count for staged in outcomes for run_id, count in staged.results.items()}
    read = sum(staged.already_present + len(staged.results) for staged in outcomes)
    return IngestSummary(
        added=len(added),
        already_present=read - len(added),
        results_added=sum(added.values()),
        rejected=tuple(note for staged in outcomes for note in staged.rejected),
        passed_over=tuple(note for staged in outcomes for note in staged.passed_over),
        cut_short=tuple(note for staged in outcomes for note in staged.cut_short),
        warnings=_once_each(note for staged in outcomes for note in staged.warnings),
    )


def ingest_message(store: Store, run: TestResults, source: str, options: Options) -> None:
    """Add a run that was measured here, and so is in no file."""
    wire = run.SerializeToString()
    stager = Stager(store, current_index(store), options)
    staged = stager.stage([Source(source, len(wire), piped=wire)])
    for note in staged.rejected:
        raise BenchhouseError(f"{note.path}: {note.cause}")
    for batch in staged.batches:
        store.publish(batch)


def _staged(stager: Stager, shares: list[list[Source]], jobs: int) -> Generator[Staged, None, None]:
    if min(jobs, len(shares)) <= 1:
        return (stager.stage(share) for share in shares)
    from benchhouse.ingest.pipeline.workers import stage_in_workers

    return stage_in_workers(stager, shares, min(jobs, len(shares)))


def shares_of(sources: Sequence[Source], jobs: int, least: int = 1) -> list[list[Source]]:
    """Stretches of about equal cost, as many for each worker, so that all finish together."""
    costs = [_message_bytes(source) + _FILE_OVERHEAD for source in sources]
    count = max(least, math.ceil(sum(costs) / BATCH_BYTES))
    if count > 1:
        count += -count % jobs
    shares: dict[int, list[Source]] = defaultdict(list)
    spent, total = 0, sum(costs)
    for source, cost in zip(sources, costs, strict=True):
        shares[spent * count // total].append(source)
        spent += cost
    return list(shares.values())


def _message_bytes(source: Source) -> int:
    """A guess, good only for sharing out the work: JSON is some three times as long as binary."""
    return source.size // 3 if source.path.endswith(".json") else source.size


def _default_jobs() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    # One more than the cores keeps them busy while a worker waits for the disk.
    return min(cores + 1, _MOST_JOBS) if cores > 1 else 1


def _once_each(notes: Iterable[FileNote]) -> tuple[str, ...]:
    paths: dict[str, dict[str, None]] = defaultdict(dict)
    for note in notes:
        paths[note.cause][note.path] = None
    lines = []
    for cause in sorted(paths, key=lambda cause: cause == NO_COMMIT):
        first, *others = paths[cause]
        more = f" and {len(others)} more" if others else ""
        lines.append(f"{first}{more}: {cause}")
    return tuple(lines)
