-- The distinct values of one column of `runs`.
SELECT DISTINCT value
FROM (UNPIVOT (SELECT run_id, commit_id, machine, suite, run_mode, variant FROM _placed_runs) ON COLUMNS(*))
WHERE name = ?
ORDER BY value
