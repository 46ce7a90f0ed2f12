"""The commands `run` and `bisect`, which start benchmarks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import benchhouse
from benchhouse.cli import options
from benchhouse.cli.options import Texts, repeatable
from benchhouse.cli.output import Exit, note, print_lines, print_record
from benchhouse.ingest.options import Labels
from benchhouse.warehouse.core.words import counted
from benchhouse.warehouse.report import Format, contract

if TYPE_CHECKING:
    from benchhouse.workflows.run import WrittenRun

CommandArgument = Annotated[
    list[str], typer.Argument(metavar="-- COMMAND...", help="The benchmark command.")
]


def run(
    command: CommandArgument,
    output: options.OutputFolder = Path("results"),
    commit: options.CommitLabel = None,
    machine: options.MachineLabel = None,
    run_mode: options.RunModeLabel = None,
    suite: options.SuiteLabel = None,
    tag: options.TagLabels = None,
    branch: options.BranchLabel = None,
    base: options.BaseLabel = None,
    ci: options.FromCi = False,
    build_mode: options.BuildModeLabel = None,
    variant: options.VariantLabel = None,
    cc_flag: Annotated[Texts, repeatable("FLAG", "Record a build flag.")] = None,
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
    from benchhouse.settings import load_settings
    from benchhouse.workflows.command import Command
    from benchhouse.workflows.run import run_and_write

    labels = Labels(
        commit=commit,
        machine=machine,
        run_mode=run_mode and run_mode.value,
        suite=suite,
        tags=options.pairs(tag, "tag"),
        branch=branch,
        base=base,
        variant=variant,
    )
    kept = [*load_settings().keep_env, *(keep_env or ())]
    program = Command(arguments=command, timeout=timeout, keep_env=kept, trace=trace)
    print_written(
        run_and_write(program, output, labels, build_mode=build_mode, cc_flags=cc_flag or (), ci=ci)
    )


def print_written(written: "WrittenRun") -> None:
    for kind, lines in (("note", written.notes), ("error", written.problems)):
        for line in lines:
            note(f"{kind}: {line}")
    note(f"{counted(written.benchmarks, 'benchmark')} written")
    print_lines([str(written.path)])
    if written.problems:
        raise typer.Exit(Exit.INCOMPLETE)


def bisect(
    good: Annotated[str, typer.Argument(metavar="GOOD", help="A commit before the change.")],
    bad: Annotated[str, typer.Argument(metavar="BAD", help="A later commit with the change.")],
    command: CommandArgument,
    benchmark: Annotated[str, typer.Option(help="The benchmark's full name.")],
    metric: Annotated[str, typer.Option(help="The metric to compare.")] = "wall_time",
    build: Annotated[
        str | None, typer.Option(metavar="SHELL", help="Run this after each checkout.")
    ] = None,
    build_mode: options.BuildModeLabel = None,
    machine: options.MachineLabel = None,
    suite: options.SuiteLabel = None,
    timeout: options.Timeout = None,
    max_runs: Annotated[int, typer.Option(help="Stop after this many new runs.")] = 150,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not reuse stored runs.")] = False,
    warehouse: options.WarehouseOption = None,
    form: options.FormatOption = Format.TABLE,
) -> None:
    """Find the commit at which a benchmark changed. Exits with 3 if none is found.

    Example: benchhouse bisect v2.0 main --benchmark Kernels.matmul -- python benchmarks.py
    """
    from benchhouse.warehouse.report.bisection import bisection_lines

    found = benchhouse.Warehouse(warehouse).bisect(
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
