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
    SELECT
        _moved(series, suite_on_any_machine, machine) AS series, machine, unit, run_mode, point,
        point_time, ordinal, commit_id, base_commit_id, run_id, value, better
    FROM _measurements
    WHERE machine IN ($base::VARCHAR, $head::VARCHAR)
        AND if($commit::VARCHAR IS NULL, run_mode = 'cbuild', commit_id = $commit::VARCHAR)
        AND _matches(metric, $metric::VARCHAR)
        AND _matches(suite_on_any_machine, _on_any_machine($suite::VARCHAR))
), blocks AS (
    SELECT series, unit, _block(ordinal) AS block, bit_or(_bit(ordinal)) AS own
    FROM both_machines
    GROUP BY ALL
), overlapping AS (
    SELECT *, if(count(*) OVER pair = 2, bit_and(own) OVER pair, 0) AS common
    FROM blocks
    WINDOW pair AS (PARTITION BY _moved(series, series['suite'], NULL::VARCHAR), unit, block)
), ends AS (
    SELECT series, unit, block, if(common > 0, common, own) AS bits
    FROM overlapping
    QUALIFY row_number() OVER (PARTITION BY series, unit ORDER BY common = 0, block DESC) = 1
), newest AS (
    SELECT m.*
    FROM both_machines AS m JOIN ends
        ON ends.series = m.series AND ends.unit IS NOT DISTINCT FROM m.unit
        AND block = _block(ordinal)
    WHERE bits // _bit(ordinal) = 1 -- the highest bit
), sides AS (
    SELECT
        _moved(series, series['suite'], NULL::VARCHAR) AS shared, series['machine'] AS machine,
        unit, commit_id, value, better
    FROM _points(newest)
    QUALIFY row_number() OVER (
        PARTITION BY series, unit ORDER BY run_mode <> 'cbuild', run_mode <> 'presubmit', run_mode
    ) = 1
), paired AS (
    SELECT
        shared, unit,
        max(commit_id) FILTER (machine = $base::VARCHAR) AS base_commit,
        max(commit_id) FILTER (machine = $head::VARCHAR) AS head_commit,
        max(value) FILTER (machine = $base::VARCHAR) AS base,
        max(value) FILTER (machine = $head::VARCHAR) AS head,
        max(better) AS better
    FROM sides
    GROUP BY shared, unit
)
SELECT
    shared.* EXCLUDE (machine), unit, base_commit, head_commit, base, head,
    _change(base, head) AS change, better
FROM paired
ORDER BY shared, unit
