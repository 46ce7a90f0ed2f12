"""What benchhouse.toml says, as tables for the named queries."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.project import Peak

_TEXT, _NUMBER = pa.string(), pa.float64()


def peaks_table(peaks: Sequence[Peak]) -> pa.Table:
    """The last that fits a machine wins, and any wins over a built-in one."""
    rows = [(p.regex, p.dtype, p.flops, p.bandwidth, -n) for n, p in enumerate(peaks)]
    columns = {"pattern": _TEXT, "dtype": _TEXT, "flops": _NUMBER, "bandwidth": _NUMBER}
    return _table(rows, **columns, place=pa.int64())


def renames_table(policy: Policy, names: Iterable[tuple[str | None, str]]) -> pa.Table:
    """Those of the suites' benchmarks that have a new name."""
    rows = [(suite, name, policy.new_name(suite, name)) for suite, name in names]
    changed = [row for row in rows if row[1] != row[2]]
    return _table(changed, suite=_TEXT, old_name=_TEXT, new_name=_TEXT)


def _table(rows: Sequence[Sequence[Any]], **columns: pa.DataType) -> pa.Table:
    records = [dict(zip(columns, row, strict=True)) for row in rows]
    return pa.Table.from_pylist(records, pa.schema(columns))
