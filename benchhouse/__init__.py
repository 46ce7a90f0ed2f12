"""A result warehouse for GPU benchmarks.

Names are loaded on first use, so a runner that only builds messages never loads Arrow or DuckDB.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchhouse._layers import model_layers
    from benchhouse.api import Warehouse
    from benchhouse.ingest.options import TableOptions
    from benchhouse.ingest.pipeline.summary import IngestSummary
    from benchhouse.ingest.runner.benchmark import Benchmark
    from benchhouse.ingest.runner.main import main
    from benchhouse.ingest.schema.messages import (
        BenchmarkEntries,
        BenchmarkEntry,
        GPUInfo,
        MetricEntry,
        OpInfo,
        OpPerformance,
        OpPerformanceList,
        TestResults,
        TraceOpts,
    )
    from benchhouse.warehouse.core.errors import (
        BenchhouseError,
        NotFoundError,
        UsageError,
        WarehouseError,
    )
    from benchhouse.warehouse.sql.runs import Selection

__all__ = [
    "BenchhouseError",
    "Benchmark",
    "BenchmarkEntries",
    "BenchmarkEntry",
    "GPUInfo",
    "IngestSummary",
    "MetricEntry",
    "NotFoundError",
    "OpInfo",
    "OpPerformance",
    "OpPerformanceList",
    "Selection",
    "TableOptions",
    "TestResults",
    "TraceOpts",
    "UsageError",
    "Warehouse",
    "WarehouseError",
    "main",
    "model_layers",
]

_HOMES = {
    "Benchmark": "benchhouse.ingest.runner.benchmark",
    "model_layers": "benchhouse._layers",
    "main": "benchhouse.ingest.runner.main",
    "IngestSummary": "benchhouse.ingest.pipeline.summary",
    "Selection": "benchhouse.warehouse.sql.runs",
    "TableOptions": "benchhouse.ingest.options",
    "Warehouse": "benchhouse.api",
    **{name: "benchhouse.warehouse.core.errors" for name in __all__ if name.endswith("Error")},
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for valid

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES.get(name, "benchhouse.ingest.schema.messages")), name)


def __dir__() -> list[str]:
    return list(__all__)
