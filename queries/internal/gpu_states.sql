-- The GPU's typical state for each benchmark at each place.
-- An entry without a reading takes that of its run.
SELECT
    suite, machine, build_mode, variant, benchmark, place,
    median(coalesce(sm_clock_mhz, gpu_state.sm_clock_mhz)) AS clock,
    median(coalesce(temperature_c, gpu_state.temperature_c)) AS temperature,
    median(coalesce(power_w, gpu_state.power_w)) AS power,
    bit_or(coalesce(throttle_mask, gpu_state.throttle_mask)) AS mask
FROM _placed_runs JOIN _chosen USING (run_id) JOIN entries USING (run_id)
WHERE gpu_state IS NOT NULL
    OR coalesce(sm_clock_mhz, temperature_c, power_w, throttle_mask) IS NOT NULL
GROUP BY ALL
