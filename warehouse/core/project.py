"""The models and the GPU peak rates that a project lists in its settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchhouse.warehouse.core.series import wildcards


class ListedModel(NamedTuple):
    path: Path
    name: str | None = None
    batch_size: int | None = None
    dtype: str | None = None
    sizes: dict[str, int] | None = None


@dataclass(frozen=True)
class Peak:
    """`flops` is for one type, or for all if that is None. Both rates are per second."""

    machine: str
    dtype: str | None
    flops: float | None
    bandwidth: float | None

    @property
    def regex(self) -> str:
        return f"^{wildcards(self.machine).pattern}$"
