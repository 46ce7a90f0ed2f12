"""The concepts that every other package shares. Nothing here imports Arrow, DuckDB or NumPy."""
