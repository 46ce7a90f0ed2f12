"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from benchhouse.ingest.options import Decimal, TableOptions
from benchhouse.warehouse.core.errors import UsageError
from benchhouse.warehouse.core.terms import RunMode
from benchhouse.warehouse.report import Format

if TYPE_CHECKING:
    from benchhouse import Warehouse

WarehouseOption = Annotated[
    str | None,
    typer.Option(
        "--warehouse",
        "-w",
        metavar="DIR|S3",
        help="Default: $BENCHHOUSE_WAREHOUSE, else benchhouse.toml, else ./bench-warehouse.",
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the data.")]
FiledCommit = Annotated[str | None, typer.Option(help="File the runs under this commit.")]
FiledMachine = Annotated[str | None, typer.Option(help="File the runs under this machine.")]
FiledMode = Annotated[RunMode | None, typer.Option(help="File the runs in this run mode.")]
FiledSuite = Annotated[str | None, typer.Option(help="File the runs under this suite.")]
FiledTags = Annotated[list[str] | None, typer.Option(metavar="K=V", help="Add a tag. Repeatable.")]
FiledBranch = Annotated[str | None, typer.Option(help="Record this branch.")]
FiledBase = Annotated[str | None, typer.Option(help="Record this commit as their base.")]
FromCi = Annotated[
    bool, typer.Option("--ci", help="Take commit, base, branch and run mode from the CI job.")
]
KeepEnv = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Keep this variable's value too. Repeatable; * works."),
]
TableKeys = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="CSV: a column that tells benchmarks apart. Repeatable."),
]
TableValues = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="CSV: read only these as values.")
]
TableUnits = Annotated[
    list[str] | None, typer.Option(metavar="[COLUMN=]UNIT", help="CSV: the values' unit.")
]
TableDirections = Annotated[
    list[str] | None,
    typer.Option(metavar="[COLUMN=]lower|higher", help="CSV: which way is better."),
]
DecimalMark = Annotated[Decimal | None, typer.Option(help="CSV: the decimal mark.")]
ResultFolder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Write here.")]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="End the command after this long.")
]


def open_warehouse(path: str | None) -> "Warehouse":
    from benchhouse import Warehouse

    return Warehouse(path)


def table_options(
    keys: list[str] | None,
    values: list[str] | None,
    units: list[str] | None,
    better: list[str] | None,
    decimal: Decimal | None,
) -> TableOptions:
    """A unit or a direction is written by itself, or as COLUMN=it."""
    return TableOptions(
        keys=tuple(keys or ()),
        values=tuple(values or ()),
        units=dict(text.rpartition("=")[::2] for text in units or ()),
        better=dict(text.rpartition("=")[::2] for text in better or ()),
        decimal=decimal,
    )


def pairs(texts: Iterable[str] | None, what: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise UsageError(f"a {what} is written NAME=VALUE, not {text!r}")
        if found.setdefault(key, value) != value:
            raise UsageError(f"{what} {key!r} is given twice")
    return found
