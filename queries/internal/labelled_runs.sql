-- The runs from which variants are inferred, oldest first. Unless `$all` is set, it leaves out the
-- suites, machines and build modes in which all runs of each commit have the same labels.
WITH tracked AS (
    SELECT
        *, (suite, machine, build_mode) AS setup, if(commit_id IS NULL, NULL, revision) AS code,
        (setup, code) AS track
    FROM _named_runs
    WHERE $all OR run_mode <> 'culprit' AND tags['rerun'] IS NULL AND tags['variant'] IS NULL
), contested AS (
    FROM tracked SEMI JOIN (
        SELECT setup FROM tracked GROUP BY setup, code
        HAVING $all OR count(DISTINCT hash(software, tags)) > 1
    ) USING (setup)
)
SELECT
    suite, machine, build_mode, stored_machine,
    run_id, code, dense_rank() OVER (ORDER BY night, code) AS job, software, tags
FROM _with_nights('contested')
ORDER BY job, run_id
