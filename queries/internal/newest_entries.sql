-- Each benchmark's entry in the last of the chosen runs that has it.
SELECT suite, machine, unnest(arg_max({'run_id': run_id, 'entry': entry}, (place, entry)))
FROM _placed_runs JOIN _chosen USING (run_id) JOIN entries USING (run_id)
GROUP BY suite, machine, benchmark
