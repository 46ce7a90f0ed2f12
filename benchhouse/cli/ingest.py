"""`benchhouse ingest`, which is also `bench-ingest`."""

from typing import Annotated

import typer

from benchhouse.cli import options
from benchhouse.cli.options import FormatOption, WarehouseOption, open_warehouse, pairs
from benchhouse.cli.output import Exit, note, print_lines, print_record, progress_bar
from benchhouse.ingest.options import DEFAULT_MAX_FILE_MB, MessageType
from benchhouse.ingest.pipeline.summary import IngestSummary
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.report import Format, contract

_MOST_NAMED = 5
_MOST_WARNINGS = 20


def ingest(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for stdin.")
    ],
    commit: options.FiledCommit = None,
    machine: options.FiledMachine = None,
    run_mode: options.FiledMode = None,
    suite: options.FiledSuite = None,
    tag: options.FiledTags = None,
    branch: options.FiledBranch = None,
    base: options.FiledBase = None,
    start_time: Annotated[str | None, typer.Option(help="When they began (ISO, UTC).")] = None,
    ci: options.FromCi = False,
    path_pattern: Annotated[
        str | None,
        typer.Option(help="Take labels from each path, as in '{machine}/{commit}/*'."),
    ] = None,
    message_type: Annotated[
        MessageType | None,
        typer.Option("--type", case_sensitive=False, help="Read every file as this message."),
    ] = None,
    key: options.TableKeys = None,
    value: options.TableValues = None,
    unit: options.TableUnits = None,
    better: options.TableDirections = None,
    decimal: options.DecimalMark = None,
    keep_env: options.KeepEnv = None,
    max_file_mb: Annotated[
        int | None, typer.Option(help=f"Size limit for a file. Default: {DEFAULT_MAX_FILE_MB}.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", help="Processes. Default: up to 4.")
    ] = None,
    warehouse: WarehouseOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Add result files to the warehouse.

    Example: bench-ingest results/ --commit 3f2a9c1 --machine h100
    """
    with progress_bar("ingesting files") as progress:
        summary = open_warehouse(warehouse).ingest(
            paths,
            commit=commit,
            machine=machine,
            run_mode=run_mode and run_mode.value,
            suite=suite,
            tags=pairs(tag, "tag"),
            branch=branch,
            base=base,
            start_time=start_time,
            ci=ci,
            path_pattern=path_pattern,
            message_type=message_type,
            table=options.table_options(key, value, unit, better, decimal),
            keep_env=keep_env or (),
            max_file_mb=max_file_mb,
            jobs=jobs,
            progress=progress,
        )
    _print_notes(summary)
    if form is Format.TABLE:
        print_lines([_sentence(summary)])
    else:
        print_record(contract.INGEST, summary, form)
    if not summary.ok:
        raise typer.Exit(Exit.INCOMPLETE)


def _print_notes(summary: IngestSummary) -> None:
    for file in summary.passed_over[:_MOST_NAMED]:
        note(f"passed over: {file.path}: {file.cause}")
    if (more := len(summary.passed_over) - _MOST_NAMED) > 0:
        note(f"passed over: {more} more; --format json lists them all")
    for warning in summary.warnings[:_MOST_WARNINGS]:
        note(f"warning: {warning}")
    if (more := len(summary.warnings) - _MOST_WARNINGS) > 0:
        note(f"warning: {more} more; --format json lists them all")
    for file in summary.cut_short:
        note(f"warning: {file.path}: {file.cause}")
    for file in summary.rejected:
        note(f"rejected: {file.path}: {file.cause}")
    if not (summary.ok or summary.rejected or summary.cut_short):
        note("error: no result files were found")


def _sentence(summary: IngestSummary) -> str:
    return (
        f"{counted(summary.added, 'run')} added ({counted(summary.results_added, 'result')}), "
        f"{summary.already_present:,} already present, "
        f"{counted(len(summary.rejected), 'file')} rejected, "
        f"{len(summary.passed_over):,} passed over"
    )
