-- The runs with GPU kernels that a text may stand for: by id, by source, or by commit.
SELECT run_id
FROM _current_runs SEMI JOIN (FROM trace_events WHERE category = 'kernel') USING (run_id)
WHERE source = $text OR ends_with(source, '/' || $text) OR commit_id = $text
    OR _abbreviates($text, run_id, $shortest) OR _abbreviates($text, commit_id, $shortest)
ORDER BY run_id
