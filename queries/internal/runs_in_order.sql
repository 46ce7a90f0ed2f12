-- Every run, in the order of history.
SELECT
    run_id, suite, machine, run_mode, commit_id, base_commit_id, point, point_time,
    coalesce(start_time, written_at) AS time, suite_on_any_machine, start_time
FROM _placed_runs
ORDER BY point_time, point, time, run_id
