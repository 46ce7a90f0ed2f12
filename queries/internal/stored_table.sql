-- The stored tables as DuckDB reads them, each row with the name of its batch.
-- The variables hold a list of files or a pattern. Another engine replaces only this file.

CREATE OR REPLACE VIEW _stored_runs AS
SELECT *, parse_filename(filename, true) AS batch
FROM read_parquet(getvariable('runs_files'), hive_partitioning = false);

CREATE OR REPLACE VIEW _stored_entries AS
SELECT *, parse_filename(filename, true) AS batch
FROM read_parquet(getvariable('entries_files'), hive_partitioning = false);

CREATE OR REPLACE VIEW _stored_results AS
SELECT *, parse_filename(filename, true) AS batch
FROM read_parquet(getvariable('results_files'), hive_partitioning = false);

CREATE OR REPLACE VIEW _stored_ops AS
SELECT *, parse_filename(filename, true) AS batch
FROM read_parquet(getvariable('ops_files'), hive_partitioning = false);

CREATE OR REPLACE VIEW _stored_trace_events AS
SELECT *, parse_filename(filename, true) AS batch
FROM read_parquet(getvariable('trace_events_files'), hive_partitioning = false);

CREATE OR REPLACE VIEW _stored_commits AS
SELECT * FROM read_parquet(getvariable('commits_files'), hive_partitioning = false);
