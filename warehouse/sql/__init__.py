"""Running the SQL in queries/ over a warehouse, with DuckDB or Spark."""
