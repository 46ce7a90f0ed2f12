-- The values in the chosen runs, series by series, each with its run's place.
SELECT
    series.*, unit, arg_max(better, place) AS better,
    list(place) AS places, list(value) AS numbers
FROM _measurements JOIN _chosen USING (run_id)
GROUP BY series, unit
