-- The batch whose rows count for each run.
SELECT run_id, batch FROM _current_runs
