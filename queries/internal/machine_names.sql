-- Every suite's machines.
SELECT DISTINCT suite, machine FROM _current_runs WHERE machine IS NOT NULL
