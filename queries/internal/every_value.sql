-- Makes DuckDB decode every value of one file.
SELECT max(hash(own)) FROM read_parquet($file) AS own
