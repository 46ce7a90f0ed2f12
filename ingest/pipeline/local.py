"""An ingest on this machine: find the files, stage them in shares, and publish them in order."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing

from benchhouse.ingest.options import Options
from benchhouse.ingest.pipeline.sources import Source, discover
from benchhouse.ingest.pipeline.staging import SHARE_BYTES, Stager
from benchhouse.ingest.pipeline.summary import Staged, replaced_runs
from benchhouse.ingest.schema.messages import TestResults
from benchhouse.warehouse.core.errors import BenchhouseError
from benchhouse.warehouse.core.secrets import WARNING_START
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.index import Filed, current_index, stage_removal

# Called with the number of files done and their total.
Progress = Callable[[int, int], None]

# Opening and labelling a file costs about as much as converting this many bytes.
_FILE_OVERHEAD = 16 * 1024
_MOST_DEFAULT_JOBS = 4  # each worker holds a batch in memory


def ingest_here(
    store: Store, paths: Iterable[str], options: Options, progress: Progress | None = None
) -> list[Staged]:
    index = current_index(store)
    stager = Stager(store, index, options)
    sources = list(discover(paths, options.max_file_bytes))
    jobs = options.jobs or _default_jobs()
    outcomes = publish_shares(store, stager, shares_of(sources, jobs), jobs, progress)
    remove_replaced(store, index, outcomes)
    return outcomes


def remove_replaced(store: Store, index: Mapping[str, Filed], outcomes: Sequence[Staged]) -> None:
    """Call this last, so that a run is removed only after its replacement is published."""
    if replaced := replaced_runs(outcomes):
        store.publish(stage_removal(store, replaced, index))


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


def ingest_messages(
    store: Store, runs: Iterable[TestResults], source: str, options: Options
) -> list[str]:
    """Add runs that were just measured, and so are not in files. Returns the notes on secrets."""
    wires = [run.SerializeToString() for run in runs]
    share = [Source(source, len(wire), content=wire) for wire in wires]
    stager = Stager(store, current_index(store), options)
    (staged,) = publish_shares(store, stager, [share])
    for note in staged.rejected:
        raise BenchhouseError(f"{note.path}: {note.cause}")
    return [note.cause for note in staged.warnings if note.cause.startswith(WARNING_START)]


def _staged(stager: Stager, shares: list[list[Source]], jobs: int) -> Generator[Staged, None, None]:
    if min(jobs, len(shares)) <= 1:
        return (stager.stage(share) for share in shares)
    from benchhouse.ingest.pipeline.workers import stage_in_workers

    return stage_in_workers(stager, shares, min(jobs, len(shares)))


def shares_of(sources: Sequence[Source], jobs: int, least: int = 1) -> list[list[Source]]:
    """Split the files into shares of about equal cost, with the same number for each worker."""
    # JSON is about three times as long as the binary message that it becomes.
    sizes = [file.size // 3 if file.path.endswith(".json") else file.size for file in sources]
    costs = [size + _FILE_OVERHEAD for size in sizes]
    count = max(least, math.ceil(sum(costs) / SHARE_BYTES))
    if count > 1:
        count += -count % jobs
    shares: dict[int, list[Source]] = defaultdict(list)
    spent, total = 0, sum(costs)
    for source, cost in zip(sources, costs, strict=True):
        shares[spent * count // total].append(source)
        spent += cost
    return list(shares.values())


def _default_jobs() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    # One more than the cores keeps them busy while a worker waits for the disk.
    return min(cores + 1, _MOST_DEFAULT_JOBS) if cores > 1 else 1
