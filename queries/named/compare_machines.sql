-- One machine against another, on the same commit where there is one.
-- It takes the newest main-branch commit that both machines measured, else each machine's own
-- newest. The GPU that TensorFlow's reporter adds to a suite's name is ignored.
-- param base MACHINE: the machine to compare against
-- param head MACHINE: the machine to judge
-- param commit COMMIT = NULL: use this commit, in whatever run mode it has
-- param metric TEXT = NULL: only this metric
-- param suite SUITE = NULL: only this suite
-- column suite VARCHAR: the suite
-- column benchmark VARCHAR: the benchmark
-- column metric VARCHAR: the metric
-- column build_mode VARCHAR: the build mode
-- column timing_method VARCHAR: the timing method
-- column unit VARCHAR: the unit of the values
-- column base_commit VARCHAR: the commit behind the base value
-- column head_commit VARCHAR: the commit behind the head value
-- column base DOUBLE: the value on the base machine
-- column head DOUBLE: the value on the head machine
-- column change DOUBLE: from base to head, as a fraction; 0.1 is 10% more
-- column better VARCHAR: which way is good, `lower` or `higher`; NULL if unknown

WITH both_machines AS NOT MATERIALIZED (
    SELECT * REPLACE (struct_update(series, suite := _on_any_machine(suite)) AS series)
    FROM _measurements
    WHERE machine IN ($base::VARCHAR, $head::VARCHAR)
        AND if($commit::VARCHAR IS NULL, run_mode = 'cbuild', commit_id = $commit::VARCHAR)
        AND _matches(metric, $metric::VARCHAR)
        AND _matches(_on_any_machine(suite), _on_any_machine($suite::VARCHAR))
), shared_times AS (
    SELECT struct_update(series, machine := NULL::VARCHAR) AS shared, unit, point_time
    FROM both_machines
    GROUP BY ALL
    HAVING min(machine) <> max(machine)
), ends AS (
    SELECT shared, unit, max(point_time) AS point_time FROM shared_times GROUP BY ALL
    UNION
    SELECT struct_update(series, machine := NULL::VARCHAR), unit, max(point_time)
    FROM both_machines
    GROUP BY series, unit
), newest AS (
    SELECT m.*
    FROM both_machines AS m SEMI JOIN ends
        ON ends.shared = struct_update(m.series, machine := NULL::VARCHAR)
        AND ends.unit IS NOT DISTINCT FROM m.unit
        AND ends.point_time = m.point_time
), candidates AS (
    SELECT
        *,
        series.machine,
        struct_update(series, machine := NULL::VARCHAR) AS shared,
        count(DISTINCT series.machine) OVER (PARTITION BY shared, unit, point) AS machines
    FROM _points(newest)
), sides AS (
    SELECT *
    FROM candidates
    QUALIFY row_number() OVER (
        PARTITION BY shared, unit, machine
        ORDER BY machines DESC, point_time DESC, point DESC,
            run_mode <> 'cbuild', run_mode <> 'presubmit', run_mode
    ) = 1
)
SELECT
    shared.* EXCLUDE (machine), unit,
    max(commit_id) FILTER (machine = $base::VARCHAR) AS base_commit,
    max(commit_id) FILTER (machine = $head::VARCHAR) AS head_commit,
    max(value) FILTER (machine = $base::VARCHAR) AS base,
    max(value) FILTER (machine = $head::VARCHAR) AS head,
    _change(base, head) AS change,
    max(better) AS better
FROM sides
GROUP BY shared, unit
ORDER BY shared, unit
