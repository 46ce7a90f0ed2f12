-- The samples in the chosen runs, series by series.
SELECT series.*, unit, flatten(list(samples)) AS numbers
FROM _measurements SEMI JOIN _chosen USING (run_id)
WHERE samples IS NOT NULL
GROUP BY series, unit
