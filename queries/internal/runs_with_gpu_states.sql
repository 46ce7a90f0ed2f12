-- The chosen runs that record the GPU's state, themselves or in an entry.
SELECT run_id FROM _current_runs SEMI JOIN _chosen USING (run_id) WHERE gpu_state IS NOT NULL
UNION
SELECT run_id FROM entries SEMI JOIN _chosen USING (run_id)
WHERE coalesce(sm_clock_mhz, temperature_c, power_w, throttle_mask) IS NOT NULL
