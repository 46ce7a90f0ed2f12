-- One commit against another, for each series.
-- Each side is the median of the commit's `cbuild` runs, or of its presubmit runs if it has
-- none, or else of its culprit runs. A series on one side only has NULL on the other.
-- Of a commit that was measured on several nights, the newest night counts.
-- param base COMMIT: the commit to compare against
-- param head COMMIT: the commit to judge
-- param metric TEXT = NULL: only this metric
-- param machine MACHINE = NULL: only this machine
-- param suite SUITE = NULL: only this suite
-- columns of the series
-- column base DOUBLE: the value at the base commit
-- column head DOUBLE: the value at the head commit
-- column change DOUBLE: from base to head, as a fraction; 0.1 is 10% more
-- column better VARCHAR: which way is good, `lower` or `higher`; NULL if unknown

WITH chosen AS (
    SELECT *
    FROM _measurements
    WHERE commit_id IN ($base::VARCHAR, $head::VARCHAR) AND stands_for_commit
        AND _matches(metric, $metric::VARCHAR)
        AND _on_machine(machine, retired, $machine::VARCHAR)
        AND _in_suite(suite, $suite::VARCHAR)
), sides AS (
    SELECT *
    FROM _points('chosen')
    QUALIFY row_number() OVER (
        PARTITION BY series, commit_id ORDER BY _mode_rank(run_mode), run_mode, point_time DESC
    ) = 1
)
SELECT
    series.*,
    max(value) FILTER (commit_id = $base::VARCHAR) AS base,
    max(value) FILTER (commit_id = $head::VARCHAR) AS head,
    _change(base, head) AS change,
    max(better) AS better
FROM sides
GROUP BY series
ORDER BY series
