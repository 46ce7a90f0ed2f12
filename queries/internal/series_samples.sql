-- The samples in the chosen runs, as one list for each series.
SELECT series.*, flatten(list(samples)) AS numbers
FROM _measurements SEMI JOIN _chosen USING (run_id)
WHERE samples IS NOT NULL
GROUP BY series
