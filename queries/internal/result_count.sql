-- How many results the chosen runs have.
SELECT coalesce(sum(result_count), 0) FROM _current_runs SEMI JOIN _chosen USING (run_id)
