"""The public `model_layers`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from benchhouse.ingest.ops.onnx_layers import load_model
from benchhouse.warehouse.models.layers import Survey, survey


def model_layers(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    batch_size: int | None = None,
    sizes: Mapping[str, int] | None = None,
    dtype: str | None = None,
    sequence_length: int = 2,
) -> Survey:
    """The layers of ONNX models, with their costs and what the models share."""
    listed = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    alike = len({path.stem for path in listed}) < len(listed)
    loaded = (
        load_model(
            p, batch_size=batch_size, sizes=sizes, dtype=dtype, name=str(p) if alike else None
        )
        for p in listed
    )
    return survey([each.model for each in loaded], sequence_length)
