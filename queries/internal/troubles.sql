-- What went wrong in the chosen runs. `last` is false if a later run of that benchmark was made.
-- `unproven` marks a crash that measured nothing, so the later run may have been another shard.
WITH tried AS (
    SELECT *
    FROM (SELECT run_id, suite, machine, build_mode, arguments, tags['rerun'] AS rerun FROM runs)
    JOIN _chosen USING (run_id)
    JOIN entries USING (run_id)
), commands AS (
    SELECT
        run_id, place, rerun, (suite, machine, build_mode, arguments) AS command,
        list(benchmark) AS names,
        coalesce(list(benchmark) FILTER (status = 'ok'), []) AS measured
    FROM tried
    WHERE len(arguments) > 0
    GROUP BY ALL
), repeated AS (
    -- A crash is filed under a method or the command, a name that a good run never has. It is
    -- mended by running the same command again, as far as it got the first time.
    SELECT run_id, len(measured) = 0 AS is_blank FROM commands AS earlier
    WHERE EXISTS (
        FROM commands AS later
        WHERE later.command IS NOT DISTINCT FROM earlier.command AND later.place > earlier.place
            AND later.rerun IS NULL AND list_has_all(later.names, earlier.measured)
    )
), attempts AS (
    SELECT
        *,
        place = max(place) FILTER (status <> 'skipped')
            OVER (PARTITION BY suite, machine, build_mode, benchmark)
            AS newest,
        status = 'error' AND is_blank IS NOT NULL AS is_repeated,
        newest AND NOT is_repeated AS last,
        newest AND is_repeated AND is_blank AS unproven
    FROM tried LEFT JOIN repeated USING (run_id)
)
SELECT
    suite, benchmark, NULL AS metric, machine, build_mode, timing_method, NULL AS unit,
    last, unproven, status, status_message, NULL AS value, NULL AS min_value, NULL AS max_value
FROM attempts
WHERE status <> 'ok'
UNION ALL
SELECT
    suite, a.benchmark, metric, machine, build_mode, a.timing_method, unit,
    last, unproven, status, status_message, coalesce(value, non_finite), min_value, max_value
FROM attempts AS a JOIN _values USING (run_id, entry)
WHERE value IS NULL OR value < min_value OR value > max_value
ORDER BY ALL
