-- How many values each series has in the chosen runs.
SELECT suite, benchmark, metric, machine, build_mode, timing_method, unit, count(*) AS size
FROM _measurements SEMI JOIN _chosen USING (run_id)
GROUP BY ALL
