"""The public Warehouse class. Each method imports what it needs, so ingest never loads DuckDB."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from benchhouse.ingest.options import Encoding, Labels, MessageType, Options, TableOptions, choice
from benchhouse.settings import load_settings
from benchhouse.warehouse.core.errors import BenchhouseError, UsageError
from benchhouse.warehouse.core.selection import Selection
from benchhouse.warehouse.core.series import Pattern
from benchhouse.warehouse.core.terms import PAIRED_ROUNDS
from benchhouse.warehouse.store.batches import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation
    from pyspark.sql import SparkSession

    from benchhouse.ingest.pipeline.summary import IngestSummary
    from benchhouse.ingest.schema.messages import TestResults
    from benchhouse.warehouse.analysis.bisection import Bisection
    from benchhouse.warehouse.analysis.changes import Changes
    from benchhouse.warehouse.analysis.check.replay import Replay
    from benchhouse.warehouse.analysis.check.results import Check
    from benchhouse.warehouse.analysis.compare.results import Comparison
    from benchhouse.warehouse.analysis.incidents.results import Incident, Incidents
    from benchhouse.warehouse.models.bound import Bound
    from benchhouse.warehouse.sql.runs import Info, RunInfo, RunRow
    from benchhouse.warehouse.sql.session import Session
    from benchhouse.warehouse.sql.spark import SparkViews
    from benchhouse.warehouse.store.compaction import Compaction
    from benchhouse.warehouse.store.verification import Verification
    from benchhouse.workflows.command import Command

PathLike = str | os.PathLike[str]
P = ParamSpec("P")
T = TypeVar("T")


class Warehouse:
    """Benchmark results in a folder, or at s3://bucket/prefix.

    Without `path` it is BENCHHOUSE_WAREHOUSE, else the setting in benchhouse.toml, else
    ./bench-warehouse. The folder is made by the first ingest that has something to add.
    """

    def __init__(self, path: PathLike | None = None) -> None:
        self._settings = load_settings()
        self._store = Store(self._settings.warehouse_path(path))

    def __repr__(self) -> str:
        return f"Warehouse({str(self.path)!r})"

    @property
    def path(self) -> Path | str:
        """The folder, or the s3:// address as text."""
        return self._store.root

    def ingest(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        commit: str | None = None,
        machine: str | None = None,
        run_mode: str | None = None,
        suite: str | None = None,
        tags: Mapping[str, str] | None = None,
        branch: str | None = None,
        base: str | None = None,
        start_time: str | None = None,
        build_mode: str | None = None,
        variant: str | None = None,
        ci: bool = False,
        path_pattern: str | None = None,
        message_type: str | None = None,
        table: TableOptions | None = None,
        keep_env: Sequence[str] = (),
        max_file_mb: int | None = None,
        jobs: int | None = 1,
        progress: Callable[[int, int], None] | None = None,
        spark: SparkSession | None = None,
    ) -> IngestSummary:
        """Add the runs in files and folders. A bad file is reported in the summary, not raised.

        `jobs` is the number of processes, or None to suit the machine. With more than one, a
        script needs an `if __name__ == "__main__"` guard. `progress` is called with the number
        of files done and their total. With `spark`, its executors do the work, and `jobs`
        and `progress` do not apply.
        """
        from benchhouse.ci import ci_labels
        from benchhouse.commit_messages import subject_warnings
        from benchhouse.git import GitRefused, ancestry_of, descriptions_of, mainline, pinned
        from benchhouse.ingest.mainline import Mainline
        from benchhouse.ingest.pipeline.local import ingest_here
        from benchhouse.ingest.pipeline.spark import ingest_on_spark
        from benchhouse.ingest.pipeline.summary import summarize
        from benchhouse.ingest.pipeline.unsteady_names import unsteady_name_warnings
        from benchhouse.warehouse.store.commits import record_commits

        labels = Labels(
            commit=pinned(commit),
            machine=machine,
            run_mode=run_mode,
            suite=suite,
            tags=tags or {},
            branch=branch,
            base=pinned(base),
            start_time=start_time,
            build_mode=build_mode,
            variant=variant,
        )
        labels = labels.over(ci_labels()) if ci else labels
        names, warnings = self._settings.main_branches, []
        try:
            main = Mainline() if labels.run_mode else mainline(names, labels.commit)
        except GitRefused as refusal:
            main = Mainline.by_name(names)
            warnings.append(
                f"a run that states no run mode or branch counts as the main branch's "
                f"(see --run-mode), because {refusal}"
            )
        options = Options(
            labels=labels,
            path_pattern=path_pattern,
            message_type=None if message_type is None else choice(MessageType, message_type),
            table=table or TableOptions(),
            saved_tables=self._settings.tables,
            keep_env=(*self._settings.keep_env, *_several(keep_env)),
            max_file_mb=self._settings.max_file_mb if max_file_mb is None else max_file_mb,
            jobs=jobs,
            mainline=main,
        )
        if spark is None:
            outcomes = ingest_here(self._store, _several(paths), options, progress)
        else:
            outcomes = ingest_on_spark(spark, self._store, _several(paths), options)
        summary = summarize(outcomes)
        warnings += unsteady_name_warnings(self._store, {r for s in outcomes for r in s.results})
        if commits := ancestry_of({commit for staged in outcomes for commit in staged.commits}):
            warnings += subject_warnings(record_commits(self._store, commits, descriptions_of))
        if summary.added and (warning := self._merge()):
            warnings.append(warning)
        return replace(summary, warnings=(*warnings, *summary.warnings))

    def _merge(self) -> str | None:
        """Merge small batches. A failure is returned as a warning, because the runs are stored."""
        if not self._settings.compact:
            return None
        from benchhouse.warehouse.store.compaction import merge_small_batches

        try:
            merge_small_batches(self._store)
        except Exception as error:
            return f"small batches were not merged: {str(error) or type(error).__name__}"
        return None

    def check(
        self,
        commit: str | None = None,
        *,
        base: str | None = None,
        ci: bool = False,
        machine: str | None = None,
        suite: str | None = None,
        select: Sequence[str] = (),
        fail_on: Sequence[str] = (),
        command: Sequence[str] | None = None,
        reruns: int = 2,
        timeout: float | None = None,
        variant: str | None = None,
        paired: bool = False,
        build: str | None = None,
        max_rounds: int = PAIRED_ROUNDS,
        max_time: float | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Check:
        """Judge a commit's runs against the main branch's history. The default is HEAD.

        With `ci`, the CI job gives the commit, and the base if the runs record none. With a
        benchmark `command`, suspects are run again, at most `reruns` times and for at most
        `timeout` seconds each time, and those runs are stored. With `paired`, they are settled
        against the base as in `ab`, which describes the last four arguments.
        """
        from benchhouse.ci import ci_labels
        from benchhouse.git import resolve_ref
        from benchhouse.questions import check, failing_verdicts
        from benchhouse.warehouse.analysis.check.gate import Gate
        from benchhouse.warehouse.core.links import Links

        job = ci_labels() if ci else Labels()
        if not (commit := commit or job.commit or (resolve_ref("HEAD") and "HEAD")):
            raise UsageError("outside a git repository, say which commit to judge with --commit")
        scope = Selection(commit=commit, machine=machine, suite=suite, variant=variant)
        select, failing = _several(select), failing_verdicts(_several(fail_on))
        gate = partial(Gate, select=select, fail_on=failing)

        def judge() -> tuple[Check, list[RunRow]]:
            return self._ask(check, scope, gate, base, job)[:2]

        if paired and command is None:
            raise UsageError("--paired needs a command after --")
        if not paired and (build or max_time is not None or max_rounds != PAIRED_ROUNDS):
            raise UsageError("--build, --max-rounds and --max-time need --paired")
        if command is None:
            found = judge()[0]
        elif paired:
            from benchhouse.workflows.ab import PairedOptions, check_paired
            from benchhouse.workflows.pairing import Budget

            runner = self._command(command, timeout)
            options = PairedOptions(
                commands=(runner, runner),
                build=build,
                budget=Budget(rounds=max_rounds, seconds=max_time),
                select=select,
                fail_on=failing,
                progress=progress or (lambda line: None),
            )
            found = check_paired(
                self._store,
                self._settings.policy,
                lambda session, gate: check(session, scope, gate, base, job),
                options,
                has_own_base=base is not None,
            )
        else:
            from benchhouse.workflows.confirm import confirm

            runner, add = self._command(command, timeout), partial(self._add, "<rerun>")
            found = confirm(self._store, self._settings.policy, judge, runner, reruns, add)
        if self._settings.url:
            link = Links(report=self._settings.url).in_report(commit=found.commit_id)
            found = replace(found, report_link=link)
        if not self._settings.models:
            return found
        from benchhouse.models import with_models

        return with_models(self._store, self._settings, found)

    def ab(
        self,
        base: PathLike,
        head: PathLike | None = None,
        *,
        command: Sequence[str],
        base_command: Sequence[str] | None = None,
        base_env: Mapping[str, str] | None = None,
        head_env: Mapping[str, str] | None = None,
        build: str | None = None,
        max_rounds: int = PAIRED_ROUNDS,
        max_time: float | None = None,
        timeout: float | None = None,
        machine: str | None = None,
        suite: str | None = None,
        select: Sequence[str] = (),
        fail_on: Sequence[str] = (),
        progress: Callable[[str], None] | None = None,
    ) -> Check:
        """Measure two git refs or folders against each other. The default head is the working tree.

        `build` is a shell command to run once for each side. No round starts after `max_rounds`
        reruns of a series or `max_time` seconds. `progress` gets a line for each round. The runs
        are stored only if the warehouse exists.
        """
        from benchhouse.questions import failing_verdicts
        from benchhouse.workflows.ab import PairedOptions, ab
        from benchhouse.workflows.pairing import Budget

        old, new = (self._command(words, timeout) for words in (base_command or command, command))
        options = PairedOptions(
            commands=(
                replace(old, variables=_variables(base_env)),
                replace(new, variables=_variables(head_env)),
            ),
            build=build,
            budget=Budget(rounds=max_rounds, seconds=max_time),
            # With a selection, the gate never takes missing benchmarks for a deliberate subset.
            select=_several(select) or ["*"],
            fail_on=failing_verdicts(_several(fail_on)),
            progress=progress or (lambda line: None),
        )
        labels = Labels(machine=machine, suite=suite)
        names = _side_name(base), None if head is None else _side_name(head)
        return ab(self._store, self._settings.policy, names, labels, options)

    def model_bound(
        self,
        path: PathLike,
        *,
        batch_size: int | None = None,
        sizes: Mapping[str, int] | None = None,
        dtype: str | None = None,
        heuristic: bool = False,
        fused: bool = False,
        training: bool = False,
        layout: str | None = None,
        timing_method: str | None = None,
        machine: str | None = None,
        commit: str | None = None,
        base: str | None = None,
        measured: str | None = None,
    ) -> Bound:
        """The least time that an ONNX model can take on each machine that has timed its layers."""
        from benchhouse.ingest.ops.onnx_layers import load_model
        from benchhouse.questions import stored_commit
        from benchhouse.warehouse.models.bound import bound
        from benchhouse.warehouse.models.layer_times import LayerChoice

        model = load_model(Path(path), batch_size=batch_size, sizes=sizes, dtype=dtype).model
        kind = LayerChoice(
            heuristic=heuristic,
            fused=fused,
            training=training,
            layout=layout,
            timing_method=timing_method,
        )

        def ask(session: Session) -> Bound:
            head, old = (text and stored_commit(session, text) for text in (commit, base))
            return bound(
                session, model, kind, only_machine=machine, commit=head, base=old, measured=measured
            )

        return self._ask(ask)

    def bisect(
        self,
        good: str,
        bad: str,
        command: Sequence[str],
        *,
        benchmark: str,
        metric: str = "wall_time",
        build: str | None = None,
        build_mode: str | None = None,
        machine: str | None = None,
        suite: str | None = None,
        timeout: float | None = None,
        max_runs: int = 150,
        resume: bool = True,
        progress: Callable[[str], None] | None = None,
    ) -> Bisection:
        """Find the commit at which a benchmark changed, in the working folder's repository.

        `build` is a shell command to run after each checkout. `progress` gets a line for each run.
        """
        from benchhouse.workflows.bisect import BisectOptions, bisect

        options = BisectOptions(
            benchmark=benchmark,
            metric=metric,
            command=self._command(command, timeout),
            build=build,
            build_mode=build_mode,
            labels=Labels(machine=machine, suite=suite),
            max_runs=max_runs,
            resume=resume,
        )
        add, say = partial(self._add, "<bisect>"), progress or (lambda line: None)
        return bisect(self._store, self._settings.policy, (good, bad), options, add, say)

    def _ask(
        self, question: Callable[Concatenate[Session, P], T], *arguments: P.args, **named: P.kwargs
    ) -> T:
        from benchhouse.warehouse.sql.session import in_session

        return in_session(
            self._store,
            lambda session: question(session, *arguments, **named),
            self._settings.policy,
        )

    def _command(self, arguments: Sequence[str], timeout: float | None) -> Command:
        from benchhouse.workflows.command import Command

        words = arguments if isinstance(arguments, str) else _several(arguments)
        return Command(arguments=words, timeout=timeout, keep_env=self._settings.keep_env)

    def _add(self, source: str, run: TestResults) -> list[str]:
        from benchhouse.ingest.pipeline.local import ingest_messages

        options = Options(keep_env=self._settings.keep_env)
        notes = ingest_messages(self._store, [run], source, options)
        self._merge()
        return notes

    def replay(
        self,
        *,
        last: int = 30,
        machine: str | None = None,
        suite: str | None = None,
        select: Sequence[str] = (),
        fail_on: Sequence[str] = (),
        progress: Callable[[int, int], None] | None = None,
        variant: str | None = None,
    ) -> Replay:
        """Check each of the main branch's last commits against the ones before it."""
        from benchhouse.questions import failing_verdicts, open_history
        from benchhouse.warehouse.analysis.check.gate import Gate
        from benchhouse.warehouse.analysis.check.replay import replay

        scope = Selection(machine=machine, suite=suite, variant=variant)
        failing = failing_verdicts(_several(fail_on))

        def ask(session: Session) -> Replay:
            history = open_history(session, scope)
            return replay(Gate(history, _several(select), failing), last, progress)

        if last < 1:
            raise UsageError("the number of commits to replay must be at least 1")
        return self._ask(ask)

    def changes(
        self,
        *,
        since: str | date | None = None,
        machine: str | None = None,
        suite: str | None = None,
        benchmark: str = "*",
        metric: str = "*",
        variant: str | None = None,
    ) -> Changes:
        """Find the commit ranges at which the main branch's series stepped."""
        from benchhouse.questions import changes

        pattern = Pattern(benchmark=benchmark, metric=metric)
        scope = Selection(machine=machine, suite=suite, variant=variant)
        return self._ask(changes, scope, pattern, since)

    def incidents(
        self,
        incident_id: str | None = None,
        *,
        since: str | date | None = None,
        machine: str | None = None,
        suite: str | None = None,
        variant: str | None = None,
        benchmark: str = "*",
        metric: str = "*",
        digest: bool = False,
        dry_run: bool = False,
    ) -> Incidents:
        """Find what is still slow on the main branch, in rank order, or give just one incident.

        With `digest`, give only what is new or has changed state since the last digest, and
        remember this one unless `dry_run` is set. New ids are stored, so that they never change.
        """
        from benchhouse.incidents import Wanted, incidents

        wanted = Wanted(
            scope=Selection(machine=machine, suite=suite, variant=variant),
            pattern=Pattern(benchmark=benchmark, metric=metric),
            since=since,
            incident_id=incident_id,
        )
        return incidents(self._store, self._settings, wanted, digest=digest, dry_run=dry_run)

    def ack(self, incident_id: str, note: str | None = None, *, undo: bool = False) -> Incident:
        """Store a decision about an incident, or with `undo` take it back."""
        from benchhouse.incidents import acknowledge

        return acknowledge(self._store, self._settings, incident_id, note, undo=undo)

    def compare(
        self,
        base: PathLike,
        head: PathLike,
        *heads: PathLike,
        table: TableOptions | None = None,
        select: Sequence[str] = (),
        metric: Sequence[str] = (),
        ignore: Sequence[str] = (),
    ) -> Comparison:
        """Compare each head with the base. A side is a commit, a ref, a file or `KEY=VALUE,...`.

        `select` and `metric` have patterns. `ignore` has fields that may differ between the sides.
        """
        from benchhouse.comparing import compare_sides
        from benchhouse.warehouse.analysis.compare.comparison import Wanted

        cut_short: list[str] = []

        def ingest(scratch: Path, path: str) -> None:
            summary = Warehouse(scratch).ingest(path, table=table)
            cut_short.extend(f"{note.path}: {note.cause}" for note in summary.cut_short)
            if summary.rejected or not summary.added:
                notes = summary.rejected or summary.passed_over
                lines = [f"{note.path}: {note.cause}" for note in notes]
                raise BenchhouseError("\n".join(lines) or f"{path}: no result files were found")

        texts = _several([base, head, *heads])
        wanted = Wanted(_several(select), _several(metric), _several(ignore))
        found = compare_sides(self._store, self._settings.policy, texts, wanted, ingest)
        return replace(found, cut_short=tuple(cut_short))

    def report(
        self,
        path: PathLike,
        *,
        commit: str | None = None,
        machine: str | None = None,
        suite: str | None = None,
        title: str | None = None,
        repository: str | None = None,
    ) -> bool:
        """Write the HTML report, and say whether there were any runs to put in it."""
        from benchhouse.html_report import report
        from benchhouse.ingest.export import write_whole
        from benchhouse.questions import links_for
        from benchhouse.warehouse.report.html.contents import Extras

        settings = self._settings
        link = links_for(
            replace(settings, repository=repository or settings.repository)
        ).range_template
        extras = Extras(title=title or settings.title or "Benchmarks", range_link=link)
        page, has_runs = report(
            self._store, settings, Selection(machine=machine, suite=suite), extras, commit
        )
        write_whole(Path(path), page.encode())
        return has_runs

    def sql(
        self, query: str, parameters: Mapping[str, Any] | Sequence[Any] | None = None
    ) -> DuckDBPyRelation:
        """Run SQL over the views, binding `$name` or `?` to `parameters`.

        The rows are held in memory, so a later compaction cannot take them away.
        """

        def ask(session: Session, *, with_incidents: bool) -> DuckDBPyRelation:
            if with_incidents:
                add_incident_tables(session)
            return session.run_users_sql(query, parameters)

        try:
            return self._ask(ask, with_incidents=False)
        except UsageError as error:  # The search is too slow to make for SQL that does not read it.
            from benchhouse.incidents import add_incident_tables, lacks_incident_tables

            if not lacks_incident_tables(error):
                raise
        return self._ask(ask, with_incidents=True)

    def query(self, name: str, /, **parameters: str | int | date | None) -> DuckDBPyRelation:
        """Run a named query."""
        from benchhouse.questions import commit_for
        from benchhouse.warehouse.sql.files import named_query
        from benchhouse.warehouse.sql.named import run_named

        return self._ask(run_named, named_query(name), parameters, self._settings.peaks, commit_for)

    def connect(self, *, incidents: bool = False) -> DuckDBPyConnection:
        """A DuckDB connection with the views, for lazy work on more rows than fit in memory.

        It sees the runs that are there now, and its queries can fail after `compact`. With
        `incidents`, it also has the tables of incidents and steps.
        """
        from benchhouse.warehouse.sql.session import in_session

        def ask(session: Session) -> DuckDBPyConnection:
            if incidents:
                from benchhouse.incidents import add_incident_tables

                add_incident_tables(session)
            return session.with_all_views()

        return in_session(self._store, ask, self._settings.policy, lasting=True)

    def write_duckdb(self, path: PathLike) -> None:
        """Write a DuckDB file with the views and named queries, for clients without benchhouse.

        It reads the warehouse, so it sees later runs. Its settings and variants are today's.
        """
        from benchhouse.warehouse.sql.standalone import standalone_sql, write_database

        self._ask(
            lambda session: write_database(
                Path(path), standalone_sql(session, self._settings.peaks)
            )
        )

    def register_views(self, spark: SparkSession) -> SparkViews:
        """Give a SparkSession the views, over the runs that are there now.

        The result's `query` gives a named query as a DataFrame.
        """
        from benchhouse.questions import commit_for
        from benchhouse.warehouse.sql.spark import SparkViews

        return SparkViews(
            spark, self._store, self._settings.policy, self._settings.peaks, commit_for
        )

    def info(self) -> Info:
        """Sum up what the warehouse holds."""
        from benchhouse.warehouse.sql.runs import describe

        return describe(self._store)

    def verify(self) -> Verification:
        """Read every file, checking checksums, row counts and run ids."""
        from benchhouse.ingest.convert.identity import identify
        from benchhouse.warehouse.sql.session import error_in_reading
        from benchhouse.warehouse.store.verification import verify

        return verify(self._store, error_in_reading, identify)

    def compact(self) -> Compaction:
        """Merge batches, and free the space of removed and doubled runs and of leftovers."""
        from benchhouse.warehouse.store.compaction import compact

        return compact(self._store)

    def remove(self, selection: Selection, *, dry_run: bool = False) -> list[RunInfo]:
        """Hide runs from every view. Ingesting one again brings it back."""
        from benchhouse.warehouse.sql.runs import remove

        return remove(self._store, selection, self._settings.policy, dry_run=dry_run)

    def export(
        self,
        folder: PathLike,
        selection: Selection | None = None,
        *,
        encoding: str = "binary",
        original_type: bool = False,
    ) -> list[Path]:
        """Write each run's stored TestResults to a file named by its id.

        With `original_type`, a run that came in as another message goes out as that again.
        """
        from benchhouse.ingest.export import export_runs

        return export_runs(
            self._store,
            self._select(selection),
            Path(folder),
            choice(Encoding, encoding),
            original_type=original_type,
        )

    def export_traces(self, folder: PathLike, selection: Selection | None = None) -> list[Path]:
        """Write each of the runs' traces as Chrome trace JSON, which Perfetto opens."""
        from benchhouse.ingest.export import export_traces

        return export_traces(self._store, self._select(selection), Path(folder))

    def _select(self, selection: Selection | None) -> list[RunInfo]:
        from benchhouse.warehouse.sql.runs import select

        return select(self._store, selection or Selection(), self._settings.policy)


def _side_name(side: PathLike) -> str:
    """A path object is always a folder, even if a git ref has its name."""
    return side if isinstance(side, str) else f"{Path(side)}/"


def _variables(given: Mapping[str, object] | None) -> dict[str, str]:
    return {name: str(value) for name, value in (given or {}).items()}


def _several(values: PathLike | Iterable[PathLike]) -> list[str]:
    listed = [values] if isinstance(values, str | os.PathLike) else values
    return [os.fspath(value) for value in listed]
