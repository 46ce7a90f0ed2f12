-- The values of each series at the points of history.

-- When the settings rename benchmarks or timing methods, renamed.sql replaces these two views.
CREATE OR REPLACE VIEW _renamed_values AS SELECT * FROM _values;
CREATE OR REPLACE VIEW _renamed_entries AS SELECT run_id, benchmark, status FROM entries;

-- Every finite value, with its series and its place in history.
CREATE OR REPLACE VIEW _measurements AS
SELECT struct_pack({series}) AS series, *
FROM _placed_runs JOIN _renamed_values USING (run_id)
WHERE value IS NOT NULL;

-- The median of each series in each run mode at each point. The argument names a table of
-- measurements. A median holds its values in memory, so queries filter that table first.
CREATE OR REPLACE MACRO _points(measurements) AS TABLE
SELECT
    series, run_mode, point, point_time, night_time, revision, commit_id,
    median(value) AS value,
    count(DISTINCT run_id) AS runs,
    max(run_id) AS run_id,
    max(better) AS better,
    max(base_commit_id) AS base_commit_id
FROM query_table(measurements)
GROUP BY ALL;

-- Of a commit's runs, those whose mode has the lowest rank stand for it: `preferred` in
-- warehouse/core/terms.py is the same rule.
CREATE OR REPLACE MACRO _mode_rank(run_mode) AS
CASE run_mode WHEN 'cbuild' THEN 0 WHEN 'presubmit' THEN 1 ELSE 2 END;

-- The change from one value to another, as a fraction. A rise is positive, even below zero.
CREATE OR REPLACE MACRO _change(base, head) AS
CASE WHEN base = head THEN 0.0 ELSE (head - base) / nullif(abs(base), 0) END;

-- These store a set of ordinals as bits, 60 to a row, so that years of history fit in memory.
CREATE OR REPLACE MACRO _block(ordinal) AS ordinal // 60;
CREATE OR REPLACE MACRO _bit(ordinal) AS 1::BIGINT << (ordinal % 60);
CREATE OR REPLACE MACRO _ordinals(block, bits) AS
list_filter(range(60 * block, 60 * block + 60), lambda n: (bits & _bit(n)) <> 0);

-- The newest `most` points of each series. The measurements need a column `stretch`, and the points
-- are counted separately for each value of it.
CREATE OR REPLACE MACRO _newest_points(measured, most) AS TABLE
WITH blocks AS (
    SELECT series, stretch, _block(ordinal) AS block, bit_or(_bit(ordinal)) AS bits
    FROM query_table(measured)
    GROUP BY ALL
), counted AS (
    SELECT *, sum(bit_count(bits)) OVER (PARTITION BY series, stretch ORDER BY block DESC)
        - bit_count(bits) AS newer
    FROM blocks
), recent AS (
    SELECT own.*
    FROM query_table(measured) AS own JOIN counted
        ON counted.series = own.series
        AND counted.stretch = own.stretch AND block = _block(ordinal)
    WHERE newer < most AND newer + bit_count(bits // _bit(ordinal)) <= most
)
SELECT * FROM _points('recent');

-- The noise of each series: the median size of its moves over its newest `most` points.
CREATE OR REPLACE MACRO _noise(on_main, most) AS TABLE
WITH whole AS NOT MATERIALIZED (
    SELECT *, true AS stretch FROM query_table(on_main)
), moves AS (
    SELECT *, lag(value) OVER (PARTITION BY series ORDER BY point_time, point) AS previous
    FROM _newest_points('whole', most)
)
SELECT
    series, count(*) AS commits, median(value) AS median, arg_max(run_id, point_time) AS run_id,
    median(abs(_change(previous, value))) AS noise
FROM moves
GROUP BY series;

-- The measurements at the newest point of each series.
CREATE OR REPLACE MACRO _at_newest_point(among) AS TABLE
WITH ends AS (
    SELECT series, max(point_time) AS point_time FROM query_table(among) GROUP BY ALL
)
SELECT own.*
FROM query_table(among) AS own SEMI JOIN ends
    ON ends.series = own.series
    AND ends.point_time = own.point_time;

-- The same, with each entry's iterations, and its parameters as a sorted list of keys and values.
CREATE OR REPLACE MACRO _newest_with_entries(candidates) AS TABLE
WITH newest AS MATERIALIZED (
    SELECT
        series, run_id, entry, commit_id, point_time, value, better,
        array_length(samples) AS sample_count
    FROM _at_newest_point(candidates)
), their_runs AS MATERIALIZED (
    -- The planner cannot estimate the size of `newest`, but it knows that this table is small.
    SELECT run_id FROM _placed_runs SEMI JOIN newest USING (run_id)
), their_entries AS MATERIALIZED (
    SELECT run_id, entry, iters, list_sort(map_entries(parameters)) AS parameters
    FROM entries SEMI JOIN their_runs USING (run_id)
)
SELECT * FROM newest JOIN their_entries USING (run_id, entry);

-- How many times worse than the best a value is. It is NULL unless both are above zero.
CREATE OR REPLACE MACRO _times_worse(own_value, best_value, direction) AS
if(
    own_value > 0 AND best_value > 0,
    CASE direction WHEN 'lower' THEN own_value / best_value WHEN 'higher' THEN best_value / own_value END,
    NULL
);
