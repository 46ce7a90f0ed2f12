-- The runs that meet every condition, in the order of history. NULL or an empty list is no condition.
SELECT
    run_id, suite, commit_id, machine, run_mode, start_time, source, message_type, base_commit_id,
    point, point_time, run_time AS time, suite_on_any_machine, build_mode, variant, revision,
    night_time, is_later_night, tie
FROM _placed_runs
WHERE (len($run_ids::VARCHAR[]) = 0 OR list_contains($run_ids::VARCHAR[], run_id))
    AND _matches(commit_id, $commit::VARCHAR)
    AND _on_machine(machine, retired, $machine::VARCHAR)
    AND _matches(variant, $variant::VARCHAR)
    AND _matches(run_mode, $run_mode::VARCHAR)
    AND if($exact_suite, _matches(suite, $suite::VARCHAR), _in_suite(suite, $suite::VARCHAR))
    AND list_transform($tag_keys::VARCHAR[], lambda key: tags[key]) = $tag_values::VARCHAR[]
    AND ($before::TIMESTAMPTZ IS NULL OR time < $before::TIMESTAMPTZ)
ORDER BY point_time, time, run_id
