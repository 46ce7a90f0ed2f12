-- Every suite's benchmarks, with their timing methods.
SELECT DISTINCT suite, benchmark, timing_method FROM entries JOIN _current_runs USING (run_id)
