-- How many values each series has in the chosen runs.
SELECT series.*, count(*) AS size
FROM _measurements SEMI JOIN _chosen USING (run_id)
GROUP BY ALL
