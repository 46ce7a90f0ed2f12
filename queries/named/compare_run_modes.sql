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

WITH chosen AS (
    SELECT *, {'series': series, 'unit': unit} AS line
    FROM _points
    WHERE _matches(metric, $metric::VARCHAR)
        AND _matches(machine, $machine::VARCHAR)
        AND _matches(suite, $suite::VARCHAR)
), bases AS (
    SELECT * FROM chosen WHERE run_mode = $base::VARCHAR
), latest_bases AS (
    SELECT line, point_time, max(point) AS point FROM bases GROUP BY ALL
), heads AS (
    SELECT head.*, coalesce(same.point, declared.point, earlier.point) AS counterpart
    FROM chosen AS head
    ASOF LEFT JOIN latest_bases AS earlier
        ON earlier.line = head.line AND head.point_time >= earlier.point_time
    LEFT JOIN bases AS same ON same.line = head.line AND same.point = head.point
    LEFT JOIN bases AS declared ON declared.line = head.line AND declared.point = head.base_commit_id
    WHERE head.run_mode = $head::VARCHAR AND _matches(head.commit_id, $commit::VARCHAR)
), pairs AS (
    SELECT
        heads.*, bases.commit_id AS base_commit, bases.value AS base,
        coalesce(heads.better, bases.better) AS direction
    FROM heads LEFT JOIN bases ON bases.line = heads.line AND bases.point = heads.counterpart
)
SELECT
    series.*, unit, base_commit, commit_id AS head_commit, base, value AS head,
    _change(base, value) AS change, direction AS better
FROM pairs
ORDER BY point_time, point, series, unit
