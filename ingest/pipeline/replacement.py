"""Filing a run, and finding the stored run that it replaces.

A run's mode may have been inferred at one ingest and not at another, which gives one measurement
two ids. Only one of them may stay stored.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from benchhouse.ingest.convert.columns import as_array, decode
from benchhouse.ingest.convert.filing import FiledRun, commit_of, file_run
from benchhouse.ingest.convert.identity import identify
from benchhouse.ingest.convert.redaction import AllowList
from benchhouse.ingest.convert.run_modes import as_presubmit, presubmit_warning, why_presubmit
from benchhouse.ingest.convert.secrets import runs_without_secrets
from benchhouse.ingest.options import Labels, Options
from benchhouse.ingest.readers.reading import Run
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.store.index import Filed

REFILED = "this replaces the run that was stored from it under another run mode"
_AS_BEFORE = "an earlier ingest found that it is not from the main branch"


class Filing(NamedTuple):
    """A run to store, and the ids of the stored runs that it replaces, each with the reason."""

    run: FiledRun
    replaces: dict[str, str]


class Filer:
    def __init__(self, index: Mapping[str, Filed], options: Options) -> None:
        self._index = index
        self._mainline = options.mainline
        self._allowed = AllowList(options.keep_env)
        self._stored = {(run.commit_id, run.run_mode) for run in index.values() if not run.removed}

    def file(self, run: Run, source: str, labels: Labels) -> Filing:
        filed = file_run(run, source, labels, self._allowed)
        replaces: dict[str, str] = {}
        if self._mainline is None:
            return Filing(filed, replaces)
        commit, inferred = filed.header.commit_id, []
        if (commit_of(filed.header), RunMode.PRESUBMIT) in self._stored:
            inferred = self._stored_as_inferred(run, source, labels)
        if not filed.header.run_mode:
            reason = why_presubmit(commit, self._mainline)
            # An earlier ingest may have known more. Only git's answer overturns what it inferred.
            if reason or (inferred and not self._mainline.contains(commit.hash)):
                replaces = dict.fromkeys(self._stored_id(filed), REFILED)
                warning = presubmit_warning(reason or _AS_BEFORE, commit)
                filed = replace(as_presubmit(filed), warnings=(*filed.warnings, warning))
        return Filing(filed, dict.fromkeys(inferred, REFILED) | replaces)

    def may_file_otherwise(self, stored: Filed, labels: Labels) -> bool:
        """Whether a stored run's file has to be read again, to decide its run mode."""
        if stored.run_mode != RunMode.CBUILD or self._mainline is None:
            return False
        if (stored.commit_id, RunMode.PRESUBMIT) in self._stored:
            return True
        outside = self._mainline.why_outside(stored.commit_id or "", stored.branch or "")
        return not labels.run_mode and bool(outside or stored.dirty or stored.pending_changelist)

    def _stored_as_inferred(self, run: Run, source: str, labels: Labels) -> list[str]:
        plain = file_run(run, source, replace(labels, run_mode=None), self._allowed)
        return [] if plain.header.run_mode else list(self._stored_id(as_presubmit(plain)))

    def _stored_id(self, run: FiledRun) -> Iterator[str]:
        """Yield the ids that the run is stored under, with or without its secrets.

        It is hashed only if its commit and run mode are stored.
        """
        if (commit_of(run.header), run.header.run_mode or RunMode.CBUILD) in self._stored:
            redacted = runs_without_secrets([run], decode(as_array([run.wire])))
            for run_id in identify([run.wire, *(own.wire for _, own, _ in redacted)]):
                if run_id in self._index and not self._index[run_id].removed:
                    yield run_id
