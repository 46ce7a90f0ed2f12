-- Whether any run or entry records the GPU's state.
SELECT EXISTS (FROM runs WHERE gpu_state IS NOT NULL)
    OR EXISTS (
        FROM _stored_entries
        WHERE coalesce(sm_clock_mhz, temperature_c, power_w, throttle_mask) IS NOT NULL
    )
