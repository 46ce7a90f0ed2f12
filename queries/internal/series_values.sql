-- The values in the chosen runs, as one list for each series, with the place of each value's run.
SELECT
    series.*, arg_max(better, place) AS better,
    arg_max(better, place) FILTER (place < $head_from) AS better_before,
    list(place) AS places, list(value) AS numbers
FROM _measurements JOIN _chosen USING (run_id)
-- The range filters nothing more than the list does, but it lets DuckDB skip row groups.
WHERE $names::VARCHAR[] IS NULL
    OR benchmark BETWEEN $first::VARCHAR AND $last::VARCHAR AND list_contains($names::VARCHAR[], benchmark)
GROUP BY series
