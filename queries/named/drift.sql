-- How far each series has moved on the main branch since a commit, largest move first.
-- It shows many small steps that no single comparison would. A series that skipped the commit
-- starts from its newest value before it; one that began later has a NULL base.
-- Each end is one commit, so noisy series rank high too; `changes --since` allows for noise.
-- param since COMMIT: the commit to start from, such as a release; if it has no run, its newest ancestor that has
-- param metric TEXT = NULL: only this metric
-- param machine MACHINE = NULL: only this machine
-- param suite SUITE = NULL: only this suite
-- column suite VARCHAR: the suite
-- column benchmark VARCHAR: the benchmark
-- column metric VARCHAR: the metric
-- column machine VARCHAR: the machine
-- column build_mode VARCHAR: the build mode
-- column timing_method VARCHAR: the timing method
-- column unit VARCHAR: the unit of the values
-- column base_commit VARCHAR: the commit behind the base value
-- column head_commit VARCHAR: the series' newest commit; NULL if it has none since
-- column base DOUBLE: the value then
-- column head DOUBLE: the value now
-- column change DOUBLE: from base to head, as a fraction; 0.1 is 10% more
-- column better VARCHAR: which way is good, `lower` or `higher`; NULL if unknown

WITH origin AS (
    SELECT min(point_time) AS origin_time FROM _placed_runs WHERE commit_id = $since::VARCHAR
), main AS NOT MATERIALIZED (
    SELECT *
    FROM _measurements
    WHERE run_mode = 'cbuild'
        AND _matches(metric, $metric::VARCHAR)
        AND _matches(machine, $machine::VARCHAR)
        AND _in_suite(suite, $suite::VARCHAR)
), ends AS (
    SELECT series, unit, max(point_time) AS point_time
    FROM main, origin
    GROUP BY series, unit, point_time > origin_time
), at_ends AS (
    SELECT main.*
    FROM main SEMI JOIN ends
        ON ends.series = main.series AND ends.unit IS NOT DISTINCT FROM main.unit
        AND ends.point_time = main.point_time
), sides AS (
    SELECT *, point_time > origin_time AS later
    FROM _points(at_ends), origin
    QUALIFY row_number() OVER (
        PARTITION BY series, unit, later ORDER BY point_time DESC, point DESC
    ) = 1
)
SELECT
    series.*, unit,
    max(commit_id) FILTER (NOT later) AS base_commit,
    max(commit_id) FILTER (later) AS head_commit,
    max(value) FILTER (NOT later) AS base,
    max(value) FILTER (later) AS head,
    _change(base, head) AS change,
    max(better) AS better
FROM sides
GROUP BY series, unit
ORDER BY abs(change) DESC NULLS LAST, series, unit
