"""Measuring benchmarks and reporting them. This runs on GPU hosts, and loads no Arrow or DuckDB."""
