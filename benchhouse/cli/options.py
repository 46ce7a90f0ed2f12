"""Options that several commands share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from warehouse.errors import UsageError
from warehouse.report import Format

if TYPE_CHECKING:
    from benchhouse import Warehouse

WarehouseOption = Annotated[
    str | None,
    typer.Option(
        "--warehouse",
        "-w",
        metavar="DIR",
        help="Default: $BENCHHOUSE_WAREHOUSE, else benchhouse.toml, else ./bench-warehouse.",
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the data.")]


def open_warehouse(path: str | None) -> "Warehouse":
    from benchhouse import Warehouse

    return Warehouse(path)


def pairs(texts: Iterable[str] | None, what: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise UsageError(f"a {what} is written NAME=VALUE, not {text!r}")
        if found.setdefault(key, value) != value:
            raise UsageError(f"{what} {key!r} is given twice")
    return found
