"""`benchhouse report`."""

from pathlib import Path
from typing import Annotated

import typer

from benchhouse.cli.judge import Machine, Suite
from benchhouse.cli.options import WarehouseOption, open_warehouse
from benchhouse.cli.output import note, print_lines


def report(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Write here.")
    ] = Path("report.html"),
    commit: Annotated[
        str | None, typer.Option(help="Judge this too. Default: the newest proposed change.")
    ] = None,
    machine: Machine = None,
    suite: Suite = None,
    title: Annotated[str | None, typer.Option(help="The page's title.")] = None,
    repository: Annotated[
        str | None, typer.Option(metavar="URL", help="Link commit ranges to this repository.")
    ] = None,
    warehouse: WarehouseOption = None,
) -> None:
    """Write one HTML file with verdicts, histories, comparisons and operations.

    Example: benchhouse report -o report.html --repository https://github.com/you/kernels
    """
    opened = open_warehouse(warehouse)
    options = {"machine": machine, "suite": suite, "title": title, "repository": repository}
    if not opened.report(output, commit=commit, **options):
        note(f"warning: there are no runs in {opened.path}; the page says how to add some")
    print_lines([str(output)])
