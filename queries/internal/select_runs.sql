-- The runs that meet every condition. A NULL or an empty list sets no condition.
SELECT run_id, suite, commit_id, machine, run_mode, start_time, source, message_type
FROM _placed_runs
WHERE (len($run_ids::VARCHAR[]) = 0 OR list_contains($run_ids::VARCHAR[], run_id))
    AND _matches(commit_id, $commit_id::VARCHAR)
    AND _matches(machine, $machine::VARCHAR)
    AND _matches(run_mode, $run_mode::VARCHAR)
    AND _matches(suite, $suite::VARCHAR)
    AND list_transform($tag_keys::VARCHAR[], lambda key: tags[key]) = $tag_values::VARCHAR[]
    AND ($before::TIMESTAMPTZ IS NULL OR coalesce(start_time, written_at) < $before::TIMESTAMPTZ)
ORDER BY start_time, run_id
