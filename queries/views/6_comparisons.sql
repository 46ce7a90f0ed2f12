-- The benchmarks that these main-branch runs still have, each with the run that tried it last.
-- `is_ok` says that it gave a result there. A benchmark is gone if no recent run has it, or if a later
-- commit ran over half of the suite without it.
CREATE OR REPLACE MACRO _benchmarks_in_use(on_main) AS TABLE
WITH tried AS NOT MATERIALIZED (
    SELECT setup, benchmark, status, run_id, run_time, ordinal, revision_ordinal, commit_id
    FROM query_table(on_main)
    JOIN _recent_among(on_main) AS recent USING (run_id)
    JOIN _renamed_entries USING (run_id)
), latest AS (
    SELECT
        setup, benchmark, arg_max(run_id, (ordinal, run_time, run_id)) AS run_id,
        max(revision_ordinal) AS last_tried, bool_and(commit_id IS NOT NULL) AS has_commits,
        coalesce(max(revision_ordinal) FILTER (status = 'ok') = max(revision_ordinal), false) AS is_ok
    FROM tried
    GROUP BY setup, benchmark
), revisions AS (
    -- Bits make each benchmark count once for a revision, in far less memory than DISTINCT.
    SELECT setup, _block(revision_ordinal) AS block, bit_or(_bit(revision_ordinal)) AS bits
    FROM tried
    WHERE commit_id IS NOT NULL AND benchmark <> '(command)'
    GROUP BY setup, benchmark, block
), sizes AS (
    SELECT setup, revision_ordinal, sum(size) AS size
    FROM (
        SELECT setup, size, unnest(_ordinals(block, bits)) AS revision_ordinal
        FROM (SELECT setup, block, bits, count(*) AS size FROM revisions GROUP BY ALL)
    )
    GROUP BY setup, revision_ordinal
), whole AS (
    SELECT setup, max(revision_ordinal) AS last_whole
    FROM sizes JOIN (SELECT setup, count(*) AS total FROM latest GROUP BY setup) USING (setup)
    WHERE 2 * size > total
    GROUP BY setup
)
SELECT setup, benchmark, run_id, is_ok
FROM latest LEFT JOIN whole USING (setup)
WHERE NOT has_commits OR last_tried >= coalesce(last_whole, 0);

-- The runs whose `choice`, such as a build mode, is ignored when their `side` is matched with the
-- other. Within a `scope`, each side must have one choice that no other has replaced, and the other
-- side must never have had it. `_Setups.join` in warehouse/analysis/compare/setups.py is the same rule.
CREATE OR REPLACE MACRO _matched_across(choices) AS TABLE
WITH spans AS (
    SELECT
        *, min(point_time) OVER own AS first_time, max(point_time) OVER own AS last_time,
        min(side) OVER same_choice <> max(side) OVER same_choice AS is_shared
    FROM query_table(choices)
    WINDOW own AS (PARTITION BY scope, side, choice), same_choice AS (PARTITION BY scope, choice)
), in_use AS (
    SELECT *
    FROM spans
    QUALIFY commit_id IS NULL OR last_time >= max(first_time) OVER (PARTITION BY scope, side)
), numbered AS (
    SELECT *, dense_rank() OVER (PARTITION BY scope, side ORDER BY choice) AS number FROM in_use
)
SELECT run_id, true AS is_matched
FROM numbered
WINDOW whole AS (PARTITION BY scope)
QUALIFY max(number) OVER whole = 1 AND NOT bool_or(is_shared) OVER whole
    AND min(side) OVER whole <> max(side) OVER whole;
