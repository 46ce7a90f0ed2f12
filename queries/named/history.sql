-- One benchmark's main-branch values, oldest first.
-- A commit that was measured on several nights has a row for each.
-- param benchmark TEXT: the benchmark's full name
-- param metric TEXT = NULL: only this metric
-- param machine MACHINE = NULL: only this machine
-- param suite SUITE = NULL: only this suite
-- columns of the series
-- column commit_id VARCHAR: the commit
-- column time TIMESTAMP WITH TIME ZONE: its place in history, or the start of a later night
-- column value DOUBLE: the median over its runs
-- column runs BIGINT: how many runs that is
-- column change DOUBLE: from the row before, as a fraction

WITH chosen AS (
    SELECT *
    FROM _measurements
    WHERE run_mode = 'cbuild'
        AND benchmark = $benchmark::VARCHAR
        AND _matches(metric, $metric::VARCHAR)
        AND _on_machine(machine, retired, $machine::VARCHAR)
        AND _in_suite(suite, $suite::VARCHAR)
)
SELECT
    series.*, commit_id, night_time AS time, value, runs,
    _change(lag(value) OVER (PARTITION BY series ORDER BY point_time, point), value) AS change
FROM _points('chosen')
ORDER BY series, point_time, point
