"""The peaks in benchhouse.toml, as the table that `roofline` reads."""

from collections.abc import Sequence

import pyarrow as pa

from warehouse.policy import Peak

_SCHEMA = pa.schema(
    {
        "pattern": pa.string(),
        "dtype": pa.string(),
        "flops": pa.float64(),
        "bandwidth": pa.float64(),
        "place": pa.int64(),
    }
)


def peaks_table(peaks: Sequence[Peak]) -> pa.Table:
    """The last that fits a machine wins, and any wins over a built-in one."""
    rows = [(p.regex, p.dtype, p.flops, p.bandwidth, -n) for n, p in enumerate(peaks)]
    return pa.Table.from_pylist([dict(zip(_SCHEMA.names, r, strict=True)) for r in rows], _SCHEMA)
