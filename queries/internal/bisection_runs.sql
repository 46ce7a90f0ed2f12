-- What an earlier bisection with the same key measured, and which commits it had to skip.
SELECT commit_id, value, unit, better, entries.timing_method, status_message
FROM runs
JOIN entries USING (run_id)
LEFT JOIN (FROM _values WHERE metric = $metric) USING (run_id, entry)
WHERE run_mode = 'culprit' AND tags['bisection'] = $key AND (value IS NOT NULL OR status <> 'ok')
ORDER BY start_time, written_at
