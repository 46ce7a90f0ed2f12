-- One line over main-branch history for each suite, machine and metric, oldest first.
-- It is a [chained geometric mean](suite-index.md), so benchmarks that come and go do not move it.
-- As a table, the command draws each line. The other formats give these rows.
-- param metric TEXT = NULL: only this metric
-- param benchmarks TEXT = NULL: only these benchmarks; `*` stands for any text
-- param machine MACHINE = NULL: only this machine
-- param suite SUITE = NULL: only this suite
-- column suite VARCHAR: the suite
-- column machine VARCHAR: the machine
-- column metric VARCHAR: the metric
-- column unit VARCHAR: the unit of the values behind the index
-- column better VARCHAR: which way is good, `lower` or `higher`; NULL if unknown
-- column build_mode VARCHAR: the build mode
-- column commit_id VARCHAR: the commit
-- column time TIMESTAMP WITH TIME ZONE: its place in history, or the start of a later night
-- column index DOUBLE: 1 at the first row of a line; 2 means that values have doubled
-- column change DOUBLE: from the row before, as a fraction; NULL if nothing links them
-- column benchmarks BIGINT: how many series have a value here
-- column matched BIGINT: how many of those have an earlier value too
-- column variant VARCHAR: the variant

WITH main AS NOT MATERIALIZED (
    SELECT *
    FROM _measurements
    WHERE run_mode = 'cbuild'
        AND _matches(metric, $metric::VARCHAR)
        AND _like(benchmark, $benchmarks::VARCHAR)
        AND _on_machine(machine, retired, $machine::VARCHAR)
        AND _in_suite(suite, $suite::VARCHAR)
), steps AS MATERIALIZED (
    SELECT
        run_id, setup, commit_id, night_time,
        dense_rank() OVER (PARTITION BY setup ORDER BY ordinal) AS step
    FROM _placed_runs
    WHERE run_mode = 'cbuild'
), numbered AS (
    -- A `line` is one index, and its members are series.
    SELECT
        *, row_number() OVER (ORDER BY series, better) AS member,
        dense_rank() OVER (ORDER BY setup, series.metric, series.unit, better) AS line
    FROM (SELECT DISTINCT series, setup, better FROM main)
), listed AS (
    -- Passing the members through one list tells the planner that they are few. It would otherwise
    -- hold all of history in memory to join the two.
    SELECT unnest(together) AS own
    FROM (SELECT list(struct_pack(series, setup, better, member, line)) AS together FROM numbered)
), members AS MATERIALIZED (
    SELECT own.series, own.setup, own.better, own.member, own.line FROM listed
), ranked AS (
    -- All of history passes through here. Sorting can spill to disk, which `median` cannot.
    SELECT
        member, step, value, count(*) OVER (PARTITION BY member, step) AS size,
        row_number() OVER by_value AS place, lead(value) OVER by_value AS above
    FROM main
    JOIN steps USING (run_id)
    JOIN members ON members.series = main.series AND members.better IS NOT DISTINCT FROM main.better
    WINDOW by_value AS (PARTITION BY member, step ORDER BY value)
), medians AS (
    SELECT member, step, if(size % 2 = 0, value / 2 + above / 2, value) AS value
    FROM ranked
    WHERE place = (size + 1) // 2
), moves AS (
    -- A move is the logarithm of a value over the member's previous one. After its last value, a
    -- member leaves at the step when its average interval would have brought the next.
    SELECT
        member, step, lag(step) OVER in_order AS previous,
        ln(value) - ln(lag(value) OVER in_order) AS move,
        if(lead(step) OVER in_order IS NULL, step + greatest(
            (step - first_value(step) OVER in_order) // greatest(row_number() OVER in_order - 1, 1), 1
        ), NULL) AS leaves
    FROM medians
    WHERE value > 0
    WINDOW in_order AS (PARTITION BY member ORDER BY step)
), links AS MATERIALIZED (
    SELECT line, step, previous, leaves, count(*) AS size, sum(move) AS moved
    FROM moves JOIN members USING (member)
    GROUP BY ALL
), counts AS (
    -- `present` counts the members that joined before a step and have not left, measured or not.
    SELECT
        line, step, sum(measured) AS measured,
        sum(sum(joined)) OVER (PARTITION BY line ORDER BY step) AS present
    FROM (
        SELECT line, step, size AS measured, 0 AS joined FROM links
        UNION ALL
        SELECT line, step + 1, 0, size FROM links WHERE previous IS NULL
        UNION ALL
        SELECT line, leaves, 0, -size FROM links WHERE leaves IS NOT NULL
    )
    GROUP BY line, step
), measured_steps AS (
    SELECT *, lag(step) OVER (PARTITION BY line ORDER BY step) AS previous FROM counts WHERE measured > 0
), trends AS MATERIALIZED (
    -- The trend adds up the mean move of the members that have two values in a row. Where those are
    -- fewer than half of the members, they do not speak for the rest, and the trend is flat.
    SELECT
        line, step, measured, present,
        sum(if(2 * size >= present, moved / size, 0)) OVER (PARTITION BY line ORDER BY step) AS trend
    FROM measured_steps LEFT JOIN (
        SELECT line, step, previous, sum(size) AS size, sum(moved) AS moved FROM links GROUP BY ALL
    ) USING (line, step, previous)
), corrected AS (
    -- Each measured member adds its share of however far it has moved apart from the trend.
    SELECT
        here.line, here.step, here.measured, here.trend, sum(if(previous IS NULL, 0, size)) AS matched,
        coalesce(sum((moved - size * (here.trend - there.trend)) / nullif(here.present, 0)), 0) AS correction
    FROM links
    JOIN trends AS here ON here.line = links.line AND here.step = links.step
    LEFT JOIN trends AS there ON there.line = links.line AND there.step = links.previous
    GROUP BY here.line, here.step, here.measured, here.trend
), chained AS (
    SELECT *, exp(trend + sum(correction) OVER (PARTITION BY line ORDER BY step)) AS level
    FROM corrected
)
SELECT
    setup.suite, setup.machine, metric, unit, better, setup.build_mode, setup.variant, commit_id,
    night_time AS time, level AS "index",
    if(matched > 0, level / lag(level) OVER (PARTITION BY line ORDER BY step) - 1, NULL) AS change,
    measured::BIGINT AS benchmarks, matched::BIGINT AS matched
FROM chained
JOIN (SELECT DISTINCT line, setup, series.metric, series.unit, better FROM members) USING (line)
JOIN (SELECT DISTINCT setup, step, commit_id, night_time FROM steps) USING (setup, step)
ORDER BY line, step
