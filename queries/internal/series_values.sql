-- The values in the chosen runs, series by series, each with its run's place.
SELECT
    series.*, unit, arg_max(better, place) AS better,
    list(place) AS places, list(value) AS numbers
FROM _measurements JOIN _chosen USING (run_id)
-- The range adds no condition, but lets row groups be skipped.
WHERE $names::VARCHAR[] IS NULL
    OR benchmark BETWEEN $first::VARCHAR AND $last::VARCHAR AND list_contains($names::VARCHAR[], benchmark)
GROUP BY series, unit
