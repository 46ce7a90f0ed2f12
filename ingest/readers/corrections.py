"""Letting a reader also give an earlier release's runs, so that an ingest can replace them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from benchhouse.ingest.readers import checkouts
from benchhouse.ingest.readers.files import File
from benchhouse.ingest.readers.reading import Reading, Rejected
from benchhouse.ingest.schema.messages import CommitId, TestResults


@dataclass
class Corrections:
    """Switches off the rules that earlier releases lacked, and notes if a file needs one."""

    enabled: bool = True
    needed: bool = False

    def apply(self, is_needed: object) -> bool:
        """Whether to follow such a rule. `is_needed` is true if the input calls for it."""
        self.needed |= bool(is_needed)
        return self.enabled and bool(is_needed)

    def describe_checkout(self, run: TestResults, facts: Mapping[str, Any]) -> None:
        """Record the uncommitted edits and the branch that free-form keys state."""
        commit = CommitId()
        commit.CopyFrom(run.commit_id)
        checkouts.describe(commit, facts)
        if self.apply(commit != run.commit_id):
            run.commit_id.CopyFrom(commit)


def with_corrections(
    read: Callable[[File, Corrections], Iterable[TestResults]],
) -> Callable[[File], Iterator[TestResults]]:
    """Wrap a reader so that a file that needs a correction is also read without any."""

    def read_both_ways(file: File) -> Iterator[TestResults]:
        corrections = Corrections()
        runs = list(read(file, corrections))
        for run in runs:
            corrections.describe_checkout(run, {"commit": run.commit_id.hash})
        if corrections.needed:
            with suppress(Rejected):
                again = replace(file, reading=Reading(), corrections=[])
                _pair(runs, list(read(again, Corrections(enabled=False))), file)
        return iter(runs)

    return read_both_ways


def _pair(runs: list[TestResults], former: list[TestResults], file: File) -> None:
    """Match the runs that have changed in order. Any further former ones go to the last."""
    now, then = (
        {run.SerializeToString(deterministic=True): run for run in own if run.entries.entry}
        for own in (runs, former)
    )
    changed = [run for wire, run in now.items() if wire not in then] or list(now.values())
    for place, old in enumerate(run for wire, run in then.items() if wire not in now):
        file.corrects(changed[min(place, len(changed) - 1)], old)
