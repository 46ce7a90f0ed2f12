-- Every commit that a run names, as its own or as its base.
SELECT commit_id FROM _current_runs UNION SELECT base_commit_id FROM _current_runs
