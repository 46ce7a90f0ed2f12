-- One stored table, with the name of each row's batch. The variable holds its files or a pattern.
CREATE OR REPLACE VIEW _stored_{table} AS
SELECT *, parse_filename(filename, true) AS batch
FROM read_parquet(getvariable('{table}_files'), hive_partitioning = false);
