"""The commands `model layers`, `model bound` and `model bench`."""

from pathlib import Path
from typing import Annotated

import typer

import benchhouse
from benchhouse.cli import options
from benchhouse.cli.options import Texts, repeatable
from benchhouse.cli.output import Exit, note, print_lines, print_report, write_file
from benchhouse.cli.run import print_written
from benchhouse.ingest.options import Labels
from benchhouse.warehouse.core.errors import UsageError
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.report import Format, contract

Models = Annotated[list[Path], typer.Argument(metavar="MODEL.onnx...")]
BatchSize = Annotated[int | None, typer.Option(help="Default: the model's own, else 1.")]
Sizes = Annotated[Texts, repeatable("NAME=N", "Set a dynamic input dimension.", "--size")]
_DTYPES = "float32, float16, bfloat16 or float64"
Dtype = Annotated[str | None, typer.Option(help=f"Treat the model as {_DTYPES}.")]


def _sizes(texts: list[str] | None) -> dict[str, int]:
    try:
        return {name: int(text) for name, text in options.pairs(texts, "size").items()}
    except ValueError:
        raise UsageError("a size is written NAME=NUMBER") from None


def layers(
    models: Models,
    batch_size: BatchSize = None,
    size: Sizes = None,
    dtype: Dtype = None,
    unique: Annotated[bool, typer.Option("--unique", help="List equal layers once.")] = False,
    sequence_length: Annotated[int, typer.Option(help="Count op sequences of this length.")] = 2,
    dot: Annotated[Path | None, typer.Option(help="Also write a Graphviz file.")] = None,
    form: options.FormatOption = Format.TABLE,
) -> None:
    """List models' layers with their shapes, parameters, costs and keys.

    Example: benchhouse model layers resnet50.onnx --batch-size 32 --unique
    """
    from benchhouse.warehouse.report.models import drawing, survey_lines

    found = benchhouse.model_layers(
        models,
        batch_size=batch_size,
        sizes=_sizes(size),
        dtype=dtype,
        sequence_length=sequence_length,
    )
    if dot:
        write_file(dot, drawing(found))
    print_report(contract.SURVEY, found, survey_lines(found, form, unique=unique), form)


def bound(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx")],
    batch_size: BatchSize = None,
    size: Sizes = None,
    dtype: Dtype = None,
    heuristic: Annotated[
        bool, typer.Option("--heuristic", help="Use the library's algorithm, not the fastest.")
    ] = False,
    fused: Annotated[bool, typer.Option("--fused", help="Fuse convolution and bias.")] = False,
    training: Annotated[bool, typer.Option("--training", help="Add the backward pass.")] = False,
    layout: Annotated[str | None, typer.Option(help="Only rows in this layout.")] = None,
    timing_method: Annotated[str | None, typer.Option(help="Only rows timed this way.")] = None,
    machine: options.OnlyMachine = None,
    commit: Annotated[str | None, typer.Option(help="Default: the newest times.")] = None,
    base: Annotated[str | None, typer.Option(help="Show the change since this commit.")] = None,
    measured: Annotated[
        str | None,
        typer.Option(metavar="BENCHMARK", help="Compare with this end-to-end benchmark."),
    ] = None,
    warehouse: options.WarehouseOption = None,
    form: options.FormatOption = Format.TABLE,
) -> None:
    """Give a lower bound on a model's time on each machine, from the times of its layers.

    Example: benchhouse model bound resnet50.onnx --base v2.0 --commit HEAD
    """
    from benchhouse.warehouse.report.models import bound_lines

    found = benchhouse.Warehouse(warehouse).model_bound(
        model,
        batch_size=batch_size,
        sizes=_sizes(size),
        dtype=dtype,
        heuristic=heuristic,
        fused=fused,
        training=training,
        layout=layout,
        timing_method=timing_method,
        machine=machine,
        commit=commit,
        base=base,
        measured=measured,
    )
    print_report(contract.BOUND, found, bound_lines(found, form), form)


def bench(
    models: Models,
    output: options.OutputFolder = Path("results"),
    write: Annotated[
        Path | None, typer.Option(metavar="FILE.py", help="Only write the benchmarks.")
    ] = None,
    batch_size: BatchSize = None,
    size: Sizes = None,
    dtype: Annotated[Texts, repeatable("TYPE", f"{_DTYPES}.")] = None,
    training: Annotated[
        bool, typer.Option("--training", "--backward", help="Measure the backward pass too.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="Redo measured layers too.")] = False,
    commit: options.CommitLabel = None,
    machine: options.MachineLabel = None,
    run_mode: options.RunModeLabel = None,
    warehouse: options.WarehouseOption = None,
) -> None:
    """Measure with PyTorch each unique layer that the warehouse lacks, and write a result file.

    Example: benchhouse model bench resnet50.onnx --dtype float16 -o results/
    """
    from benchhouse.workflows.model_bench import plan_benchmarks, run_plan

    labels = Labels(commit=commit, run_mode=run_mode and run_mode.value)
    plan = plan_benchmarks(
        None if everything else benchhouse.Warehouse(warehouse).path,
        models,
        batch_size=batch_size,
        sizes=_sizes(size),
        dtypes=dtype or (),
        machine=machine,
        training=training,
        to_run=write is None,
    )
    if plan.unwritable:
        names = [f"{layer.name} ({layer.op})" for layer in plan.unwritable]
        note(f"error: no benchmark can be written for {some(names, 30)}")
    if not plan.count:
        note(f"nothing to measure on {plan.machine}")
    elif write:
        write_file(write, plan.source)
        note(f"{counted(plan.count, 'benchmark')} written")
        print_lines([str(write)])
    else:
        print_written(run_plan(plan, output, labels))
    if plan.unwritable:
        raise typer.Exit(Exit.INCOMPLETE)
