"""`run` and `bisect`: the commands that start benchmarks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from benchhouse.cli import options
from benchhouse.cli.options import FormatOption, WarehouseOption, open_warehouse, pairs
from benchhouse.cli.output import Exit, note, print_lines, print_record
from benchhouse.ingest.options import Labels
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.report import Format, contract

if TYPE_CHECKING:
    from benchhouse.workflows.run import Reported

CommandArgument = Annotated[
    list[str], typer.Argument(metavar="-- COMMAND...", help="What runs the benchmarks.")
]
BuildMode = Annotated[str | None, typer.Option(help="Such as opt. Modes are never compared.")]


def run(
    command: CommandArgument,
    output: options.ResultFolder = Path("results"),
    commit: options.FiledCommit = None,
    machine: options.FiledMachine = None,
    run_mode: options.FiledMode = None,
    suite: options.FiledSuite = None,
    tag: options.FiledTags = None,
    branch: options.FiledBranch = None,
    base: options.FiledBase = None,
    ci: options.FromCi = False,
    build_mode: BuildMode = None,
    cc_flag: Annotated[
        list[str] | None, typer.Option(metavar="FLAG", help="Record a build flag. Repeatable.")
    ] = None,
    keep_env: options.KeepEnv = None,
    timeout: options.Timeout = None,
    trace: Annotated[
        str | None,
        typer.Option(metavar="SWITCHES", help="Any of step,kernel,extended,gpu,sample,duration=S."),
    ] = None,
) -> None:
    """Run a command, write what it reports as one result file, and print that file's path.

    Example: benchhouse run -o results/ -- python benchmarks.py
    """
    from benchhouse.git import pinned
    from benchhouse.ingest.schema.messages import BuildConfiguration
    from benchhouse.settings import load_settings
    from benchhouse.workflows.command import Command
    from benchhouse.workflows.run import run_and_report

    labels = Labels(
        commit=pinned(commit),
        machine=machine,
        run_mode=run_mode and run_mode.value,
        suite=suite,
        tags=pairs(tag, "tag"),
        branch=branch,
        base=pinned(base),
    )
    kept = [*load_settings().keep_env, *(keep_env or ())]
    reported = run_and_report(
        Command(arguments=command, timeout=timeout, keep_env=kept, trace=trace),
        output,
        labels,
        BuildConfiguration(mode=build_mode, cc_flags=cc_flag),
        ci=ci,
    )
    print_reported(reported)


def print_reported(reported: "Reported") -> None:
    for kind, lines in (("note", reported.notes), ("error", reported.problems)):
        for line in lines:
            note(f"{kind}: {line}")
    note(f"{counted(reported.benchmarks, 'benchmark')} written")
    print_lines([str(reported.path)])
    if reported.problems:
        raise typer.Exit(Exit.INCOMPLETE)


def bisect(
    good: Annotated[str, typer.Argument(metavar="GOOD", help="A commit before the change.")],
    bad: Annotated[str, typer.Argument(metavar="BAD", help="A descendant that has it.")],
    command: CommandArgument,
    benchmark: Annotated[str, typer.Option(help="The benchmark's full name.")],
    metric: Annotated[str, typer.Option(help="What to compare.")] = "wall_time",
    build: Annotated[
        str | None, typer.Option(metavar="SHELL", help="Run this after each checkout.")
    ] = None,
    build_mode: BuildMode = None,
    machine: options.FiledMachine = None,
    suite: options.FiledSuite = None,
    timeout: options.Timeout = None,
    max_runs: Annotated[int, typer.Option(help="Stop after this many new runs.")] = 150,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no earlier run.")] = False,
    warehouse: WarehouseOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Find the commit at which a benchmark changed. Exits with 3 if it cannot name one.

    Example: benchhouse bisect v2.0 main --benchmark Kernels.matmul -- python benchmarks.py
    """
    from benchhouse.warehouse.report.bisection import bisection_lines

    found = open_warehouse(warehouse).bisect(
        good,
        bad,
        command,
        benchmark=benchmark,
        metric=metric,
        build=build,
        build_mode=build_mode,
        machine=machine,
        suite=suite,
        timeout=timeout,
        max_runs=max_runs,
        resume=not fresh,
        progress=note,
    )
    if form in (Format.JSON, Format.CSV):
        print_record(contract.BISECTION, found, form)
    else:
        print_lines(bisection_lines(found, form))
    if not found.found:
        raise typer.Exit(Exit.INCOMPLETE)
