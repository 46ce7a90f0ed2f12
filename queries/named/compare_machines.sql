-- One machine against another, on the same commit where there is one.
-- It takes the newest main-branch commit that both machines measured, else each machine's own
-- newest. The GPU that TensorFlow's reporter adds to a suite's name is ignored.
-- param base MACHINE: the machine to compare against
-- param head MACHINE: the machine to judge
-- param commit COMMIT = NULL: use this commit, in whatever run mode it has
-- param metric TEXT = NULL: only this metric
-- param suite SUITE = NULL: only this suite
-- columns of the series without machine
-- column base_commit VARCHAR: the commit behind the base value
-- column head_commit VARCHAR: the commit behind the head value
-- column base DOUBLE: the value on the base machine
-- column head DOUBLE: the value on the head machine
-- column change DOUBLE: from base to head, as a fraction; 0.1 is 10% more
-- column better VARCHAR: which way is good, `lower` or `higher`; NULL if unknown

WITH pooled AS NOT MATERIALIZED (
    SELECT
        * EXCLUDE (series, suite, machine),
        suite_on_any_machine AS suite, NULL::VARCHAR AS machine, machine AS side
    FROM _measurements
    WHERE machine IN ($base::VARCHAR, $head::VARCHAR)
        AND if($commit::VARCHAR IS NULL, run_mode = 'cbuild', commit_id = $commit::VARCHAR)
        AND is_newest_night AND coalesce(stands_for_commit, true)
        AND _matches(metric, $metric::VARCHAR)
        AND _matches(suite_on_any_machine, _on_any_machine($suite::VARCHAR))
), both_machines AS NOT MATERIALIZED (
    SELECT
        struct_pack(shared := struct_pack({series}), side := side) AS series,
        run_mode, point, point_time, night_time, revision, revision_ordinal AS ordinal, commit_id,
        base_commit_id, run_id, value, better
    FROM pooled
), blocks AS (
    SELECT series, _block(ordinal) AS block, bit_or(_bit(ordinal)) AS own
    FROM both_machines
    GROUP BY ALL
), overlapping AS (
    SELECT *, if(count(*) OVER pair = 2, bit_and(own) OVER pair, 0) AS common
    FROM blocks
    WINDOW pair AS (PARTITION BY series['shared'], block)
), ends AS (
    SELECT series, block, if(common > 0, common, own) AS bits
    FROM overlapping
    QUALIFY row_number() OVER (PARTITION BY series ORDER BY common = 0, block DESC) = 1
), newest AS (
    SELECT m.*
    FROM both_machines AS m JOIN ends
        ON ends.series = m.series
        AND block = _block(ordinal)
    WHERE bits // _bit(ordinal) = 1 -- the highest bit
), sides AS (
    SELECT series['shared'] AS shared, series['side'] AS side, commit_id, value, better
    FROM _points('newest')
    QUALIFY row_number() OVER (PARTITION BY series ORDER BY _mode_rank(run_mode), run_mode) = 1
), paired AS (
    SELECT
        shared,
        max(commit_id) FILTER (side = $base::VARCHAR) AS base_commit,
        max(commit_id) FILTER (side = $head::VARCHAR) AS head_commit,
        max(value) FILTER (side = $base::VARCHAR) AS base,
        max(value) FILTER (side = $head::VARCHAR) AS head,
        max(better) AS better
    FROM sides
    GROUP BY shared
)
SELECT
    shared.* EXCLUDE (machine), base_commit, head_commit, base, head,
    _change(base, head) AS change, better
FROM paired
ORDER BY shared
