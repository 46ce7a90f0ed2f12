-- Each set of the chosen runs that have one benchmark in common.
SELECT DISTINCT list_sort(list(DISTINCT run_id))
FROM entries SEMI JOIN _chosen USING (run_id)
WHERE status <> 'skipped'
GROUP BY benchmark
