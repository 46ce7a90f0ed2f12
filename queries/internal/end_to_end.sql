-- One benchmark's wall time on each machine: at the commit, or else the newest before it.
WITH chosen AS (
    SELECT * FROM _measurements WHERE benchmark = $benchmark AND metric = 'wall_time'
        AND coalesce(stands_for_commit, true)
        AND ($commit::VARCHAR IS NULL OR point_time <= (
            SELECT max(point_time) FROM _placed_runs WHERE commit_id = $commit::VARCHAR
        ))
)
SELECT series.machine, value
FROM _points('chosen')
QUALIFY row_number() OVER (
    PARTITION BY series.machine
    ORDER BY coalesce(commit_id = $commit::VARCHAR, false) DESC, run_mode <> 'cbuild', point_time DESC
) = 1
