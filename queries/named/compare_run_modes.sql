-- Each commit measured in one run mode, against its counterpart in another.
-- The counterpart is the same commit, else the run's base commit, else the newest commit that
-- is not later. Without any, the base is NULL.
-- param base RUN_MODE = cbuild: the run mode to compare against
-- param head RUN_MODE = presubmit: the run mode to judge
-- param commit COMMIT = NULL: only this head commit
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
-- column head_commit VARCHAR: the commit behind the head value
-- column base DOUBLE: the value in the base run mode
-- column head DOUBLE: the value in the head run mode
-- column change DOUBLE: from base to head, as a fraction; 0.1 is 10% more
-- column better VARCHAR: which way is good, `lower` or `higher`; NULL if unknown

WITH chosen AS NOT MATERIALIZED (
    SELECT *, {'series': series, 'unit': unit} AS line
    FROM _measurements
    WHERE _matches(metric, $metric::VARCHAR)
        AND _matches(machine, $machine::VARCHAR)
        AND _in_suite(suite, $suite::VARCHAR)
), head_values AS (
    -- One commit tried on two bases is two comparisons.
    SELECT * REPLACE (concat_ws(' on ', point, base_commit_id) AS point)
    FROM chosen
    WHERE run_mode = $head::VARCHAR AND _matches(commit_id, $commit::VARCHAR)
), heads AS (
    SELECT *, {'series': series, 'unit': unit} AS line FROM _points(head_values)
), base_values AS NOT MATERIALIZED (
    SELECT * FROM chosen SEMI JOIN heads USING (line) WHERE run_mode = $base::VARCHAR
), paired AS (
    SELECT heads.*, coalesce(same.point, declared.point, earlier.point) AS counterpart
    FROM heads
    ASOF LEFT JOIN base_values AS earlier
        ON earlier.line = heads.line AND heads.point_time >= earlier.point_time
    LEFT JOIN base_values AS same ON same.line = heads.line AND same.commit_id = heads.commit_id
    LEFT JOIN base_values AS declared
        ON declared.line = heads.line AND declared.point = heads.base_commit_id
    GROUP BY ALL
), counterpart_values AS (
    SELECT * FROM base_values WHERE point IN (SELECT counterpart FROM paired)
)
SELECT
    unnest(head.series), head.unit, base.commit_id AS base_commit, head.commit_id AS head_commit,
    base.value AS base, head.value AS head, _change(base.value, head.value) AS change,
    coalesce(head.better, base.better) AS better
FROM paired AS head
LEFT JOIN _points(counterpart_values) AS base
    ON base.series = head.series AND base.unit IS NOT DISTINCT FROM head.unit
    AND base.point = head.counterpart
ORDER BY head.point_time, head.point, head.series, head.unit
