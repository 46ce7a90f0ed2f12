"""`model layers`, `model bound` and `model bench`."""

from pathlib import Path
from typing import Annotated

import typer

from benchhouse.cli import options
from benchhouse.cli.options import FormatOption, WarehouseOption, open_warehouse, pairs
from benchhouse.cli.output import Exit, note, print_lines, print_report, write_file
from benchhouse.cli.run import print_reported
from benchhouse.ingest.options import Labels
from benchhouse.warehouse.core.errors import UsageError
from benchhouse.warehouse.core.words import counted, some
from benchhouse.warehouse.report import Format, contract

Models = Annotated[list[Path], typer.Argument(metavar="MODEL.onnx...")]
BatchSize = Annotated[int | None, typer.Option(help="Default: the model's own, else 1.")]
Sizes = Annotated[
    list[str] | None,
    typer.Option("--size", metavar="NAME=N", help="Fix an open size of an input. Repeatable."),
]
_DTYPES = "float32, float16, bfloat16 or float64"
Dtype = Annotated[str | None, typer.Option(help=f"Take the model as {_DTYPES}.")]


def _sizes(texts: list[str] | None) -> dict[str, int]:
    try:
        return {name: int(text) for name, text in pairs(texts, "size").items()}
    except ValueError:
        raise UsageError("a size is written NAME=NUMBER") from None


def layers(
    models: Models,
    batch_size: BatchSize = None,
    size: Sizes = None,
    dtype: Dtype = None,
    unique: Annotated[bool, typer.Option("--unique", help="List each key once.")] = False,
    sequence_length: Annotated[int, typer.Option(help="Of the sequences to count.")] = 2,
    dot: Annotated[Path | None, typer.Option(help="Also write a Graphviz file.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """List models' layers with their shapes, parameters, costs and keys.

    Example: benchhouse model layers resnet50.onnx --batch-size 32 --unique
    """
    from benchhouse import model_layers
    from benchhouse.warehouse.report.models import drawing, survey_lines

    found = model_layers(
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
        bool, typer.Option("--heuristic", help="Take the library's algorithm, not the fastest.")
    ] = False,
    fused: Annotated[bool, typer.Option("--fused", help="Fuse convolution and bias.")] = False,
    training: Annotated[bool, typer.Option("--training", help="Add the backward pass.")] = False,
    layout: Annotated[str | None, typer.Option(help="Only rows in this layout.")] = None,
    timing_method: Annotated[str | None, typer.Option(help="Only rows timed this way.")] = None,
    machine: Annotated[str | None, typer.Option(help="Only this machine.")] = None,
    commit: Annotated[str | None, typer.Option(help="Default: the newest times.")] = None,
    base: Annotated[str | None, typer.Option(help="Show the change since this commit.")] = None,
    measured: Annotated[
        str | None, typer.Option(metavar="BENCHMARK", help="The whole model's own benchmark.")
    ] = None,
    warehouse: WarehouseOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """The least time that a model can take on each machine, from its layers' measurements.

    Example: benchhouse model bound resnet50.onnx --base v2.0 --commit HEAD
    """
    from benchhouse.warehouse.report.models import bound_lines

    found = open_warehouse(warehouse).model_bound(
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
    output: options.ResultFolder = Path("results"),
    write: Annotated[
        Path | None, typer.Option(metavar="FILE.py", help="Write the benchmarks; run nothing.")
    ] = None,
    batch_size: BatchSize = None,
    size: Sizes = None,
    dtype: Annotated[list[str] | None, typer.Option(help=f"{_DTYPES}. Repeatable.")] = None,
    training: Annotated[
        bool, typer.Option("--training", "--backward", help="Measure the backward pass too.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="Even what is measured.")] = False,
    commit: options.FiledCommit = None,
    machine: options.FiledMachine = None,
    run_mode: options.FiledMode = None,
    warehouse: WarehouseOption = None,
) -> None:
    """Measure with PyTorch each unique layer that the warehouse lacks, and write a result file.

    Example: benchhouse model bench resnet50.onnx --dtype float16 -o results/
    """
    from benchhouse.git import pinned
    from benchhouse.ingest.ops.onnx_layers import load_model
    from benchhouse.warehouse.store.batches import Store
    from benchhouse.workflows.model_bench import plan_benchmarks, run_plan

    labels = Labels(commit=pinned(commit), run_mode=run_mode and run_mode.value)
    loaded = [
        load_model(path, batch_size=batch_size, sizes=_sizes(size), dtype=kind)
        for path in models
        for kind in dtype or [None]  # type: ignore[list-item]
    ]
    store = None if everything else Store(open_warehouse(warehouse).path)
    plan = plan_benchmarks(store, loaded, machine, training=training, to_run=write is None)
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
        print_reported(run_plan(plan, output, labels))
    if plan.unwritable:
        raise typer.Exit(Exit.INCOMPLETE)
