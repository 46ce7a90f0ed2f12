-- One row of totals.
SELECT
    count(*) AS runs,
    (SELECT count(DISTINCT run_id) FROM _stored_runs) - count(*) AS removed_runs,
    coalesce(sum(entry_count), 0) AS entry_count,
    coalesce(sum(result_count), 0) AS result_count,
    count(DISTINCT commit_id) AS commits,
    list_sort(list_distinct(coalesce(list(suite), []))) AS suites,
    list_sort(list_distinct(coalesce(list(machine), []))) AS machines,
    list_sort(list_distinct(coalesce(list(run_mode), []))) AS run_modes,
    min(start_time) AS first_run,
    max(start_time) AS last_run
FROM _current_runs
