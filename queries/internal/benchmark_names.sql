-- Every suite's benchmarks.
SELECT DISTINCT suite, benchmark FROM entries JOIN runs USING (run_id)
