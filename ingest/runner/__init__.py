"""Measuring and reporting benchmarks. This runs on GPU hosts, so it loads no Arrow or DuckDB."""
