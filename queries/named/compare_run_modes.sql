-- Each commit measured in one run mode, against its counterpart in another.
-- The counterpart is the same commit, else the run's base commit, else the newest commit that
-- is not later. Without any, the base is NULL.
-- param base RUN_MODE = cbuild: the run mode to compare against
-- param head RUN_MODE = presubmit: the run mode to judge
-- param commit COMMIT = NULL: only this head commit
-- param metric TEXT = NULL: only this metric
-- param machine MACHINE = NULL: only this machine
-- param suite SUITE = NULL: only this suite
-- columns of the series
-- column base_commit VARCHAR: the commit behind the base value
-- column head_commit VARCHAR: the commit behind the head value
-- column base DOUBLE: the value in the base run mode
-- column head DOUBLE: the value in the head run mode
-- column change DOUBLE: from base to head, as a fraction; 0.1 is 10% more
-- column better VARCHAR: which way is good, `lower` or `higher`; NULL if unknown

WITH chosen AS NOT MATERIALIZED (
    SELECT *
    FROM _measurements
    WHERE is_newest_night
        AND _matches(metric, $metric::VARCHAR)
        AND _on_machine(machine, retired, $machine::VARCHAR)
        AND _in_suite(suite, $suite::VARCHAR)
), head_runs AS (
    SELECT *
    FROM _placed_runs
    WHERE run_mode = $head::VARCHAR AND _matches(commit_id, $commit::VARCHAR)
), head_values AS (
    -- One commit tried on two bases is two comparisons.
    SELECT * EXCLUDE (point), concat_ws(' on ', point, base_commit_id) AS point
    FROM chosen
    WHERE run_mode = $head::VARCHAR AND _matches(commit_id, $commit::VARCHAR)
), heads AS (
    SELECT * FROM _points('head_values')
), marks AS (
    SELECT suite_on_any_machine, ordinal FROM head_runs
    UNION
    SELECT suite_on_any_machine, ordinal FROM _placed_runs SEMI JOIN head_runs USING (commit_id)
    UNION
    SELECT suite_on_any_machine, ordinal
    FROM _placed_runs AS declared SEMI JOIN head_runs ON declared.revision = head_runs.base_commit_id
), stretches AS (
    -- The heads' own commits and their base commits divide history into stretches. Only the last
    -- value of a series in each stretch can be a counterpart.
    SELECT run_id, run_mode, min(marks.ordinal) OVER (
        PARTITION BY placed.suite_on_any_machine ORDER BY placed.ordinal DESC
    ) AS stretch
    FROM _placed_runs AS placed LEFT JOIN marks
        ON marks.suite_on_any_machine IS NOT DISTINCT FROM placed.suite_on_any_machine
        AND marks.ordinal = placed.ordinal
), base_values AS NOT MATERIALIZED (
    SELECT * FROM chosen JOIN stretches USING (run_id, run_mode) WHERE run_mode = $base::VARCHAR
), ends AS (
    SELECT series, max(point_time) AS point_time
    FROM base_values
    WHERE stretch IS NOT NULL
    GROUP BY series, stretch
), at_ends AS (
    SELECT m.*
    FROM base_values AS m SEMI JOIN ends
        ON ends.series = m.series
        AND ends.point_time = m.point_time
), bases AS (
    SELECT * FROM _points('at_ends')
), earlier AS (
    SELECT DISTINCT
        series, point_time, max(base_time) OVER (PARTITION BY series ORDER BY point_time) AS base_time
    FROM (
        SELECT series, point_time, point_time AS base_time FROM bases
        UNION ALL
        SELECT series, point_time, NULL FROM heads
    )
), paired AS (
    SELECT heads.*, coalesce(same.point_time, declared.point_time, base_time) AS counterpart
    FROM heads
    JOIN earlier ON earlier.series = heads.series AND earlier.point_time = heads.point_time
    LEFT JOIN bases AS same ON same.series = heads.series AND same.commit_id = heads.commit_id
    LEFT JOIN bases AS declared
        ON declared.series = heads.series AND declared.revision = heads.base_commit_id
), compared AS (
    SELECT
        head.series, head.point, head.point_time,
        base.commit_id AS base_commit, head.commit_id AS head_commit,
        base.value AS base, head.value AS head, coalesce(head.better, base.better) AS better
    FROM paired AS head
    LEFT JOIN bases AS base ON base.series = head.series AND base.point_time = head.counterpart
)
SELECT series.*, base_commit, head_commit, base, head, _change(base, head) AS change, better
FROM compared
ORDER BY point_time, point, series
