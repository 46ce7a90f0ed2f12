-- What went wrong in the chosen runs. `last` is false if a later run of that benchmark was made.
WITH attempts AS (
    SELECT
        *,
        place = max(place) FILTER (status <> 'skipped')
            OVER (PARTITION BY suite, machine, build_mode, benchmark) AS last
    FROM (SELECT run_id, suite, machine, build_mode FROM runs)
    JOIN _chosen USING (run_id)
    JOIN entries USING (run_id)
)
SELECT
    suite, benchmark, NULL AS metric, machine, build_mode, timing_method, NULL AS unit,
    last, status, status_message, NULL AS value, NULL AS min_value, NULL AS max_value
FROM attempts
WHERE status <> 'ok'
UNION ALL
SELECT
    suite, a.benchmark, metric, machine, build_mode, a.timing_method, unit,
    last, status, status_message, coalesce(value, non_finite), min_value, max_value
FROM attempts AS a JOIN _values USING (run_id, entry)
WHERE value IS NULL OR value < min_value OR value > max_value
ORDER BY ALL
