-- The views. docs/sql.md describes their columns. Names that start with _ are private.

-- Of a run's rows, the latest written wins, then the one in the greatest batch.
CREATE OR REPLACE VIEW _current_runs AS
SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY run_id ORDER BY written_at DESC, batch DESC) AS place
    FROM _stored_runs
)
WHERE place = 1 AND NOT removed;

CREATE OR REPLACE VIEW runs AS
SELECT
    run_id, suite, commit_id, run_mode, machine, hostname, gpu_model, start_time, format, source,
    message_type, target, run_time, build_mode, branch, base_commit_id, head_commit_id,
    commit_time, dirty, cpu_model, gpu_count, software, tags, env_vars, arguments, trace_options,
    written_at
FROM _current_runs;

CREATE OR REPLACE VIEW entries AS
SELECT
    run_id, entry, benchmark, status, status_message, iters, timing_method, parameters, extras,
    sm_clock_mhz, temperature_c, power_w, throttle_mask
FROM _stored_entries SEMI JOIN _current_runs USING (run_id, batch);

CREATE OR REPLACE VIEW _values AS
SELECT
    run_id, entry, benchmark, metric, value, unit, better, samples, timing_method,
    min_value, max_value, non_finite
FROM _stored_results SEMI JOIN _current_runs USING (run_id, batch);

CREATE OR REPLACE VIEW results AS
SELECT * FROM runs JOIN _values USING (run_id);

CREATE OR REPLACE VIEW ops AS
SELECT
    run_id, entry, benchmark, op, op_key, input_dtypes, input_shapes, output_dtypes,
    output_shapes, attributes, device_type, device_model, flops, bytes
FROM _stored_ops SEMI JOIN _current_runs USING (run_id, batch);

CREATE OR REPLACE VIEW trace_events AS
SELECT run_id, benchmark, name, category, start, duration, device, stream
FROM _stored_trace_events SEMI JOIN _current_runs USING (run_id, batch);

-- Each run's place in history. A point is a commit, or the run itself if it has none. It is
-- dated by the commit, else by its first run, so a late rerun does not make an old commit new.
CREATE OR REPLACE VIEW _placed_runs AS
SELECT
    *,
    coalesce(commit_id, run_id) AS point,
    coalesce(
        min(commit_time) OVER same_point,
        min(start_time) FILTER (run_mode = 'cbuild') OVER same_point,
        min(start_time) OVER same_point,
        min(written_at) OVER same_point
    ) AS point_time
FROM runs
WINDOW same_point AS (PARTITION BY coalesce(commit_id, run_id));

-- Every finite value, with its series and its place in history. `series` is the one definition
-- of which results are comparable. Values in different units are never pooled either, so `unit`
-- stands beside it in every join.
CREATE OR REPLACE VIEW _measurements AS
SELECT struct_pack(suite, benchmark, metric, machine, build_mode, timing_method) AS series, *
FROM _placed_runs JOIN _values USING (run_id)
WHERE value IS NOT NULL;

-- One row for each series, run mode and point: the median of the values there. A median holds
-- its values in memory, so queries narrow the measurements down first.
CREATE OR REPLACE MACRO _points(measurements) AS TABLE
SELECT
    series, unit, run_mode, point, point_time, commit_id,
    median(value) AS value,
    count(DISTINCT run_id) AS runs,
    max(better) AS better,
    max(base_commit_id) AS base_commit_id
FROM query_table(measurements)
GROUP BY ALL;

-- The change from one value to another, as a fraction. A rise is positive also below zero.
CREATE OR REPLACE MACRO _change(base, head) AS
CASE WHEN base = head THEN 0.0 ELSE (head - base) / nullif(abs(base), 0) END;

-- An optional filter: NULL lets everything through.
CREATE OR REPLACE MACRO _matches(actual, wanted) AS wanted IS NULL OR actual = wanted;

-- TensorFlow's reporter adds the GPU to a suite's name, as in //bench:conv|NVIDIA_A100.
CREATE OR REPLACE MACRO _on_any_machine(suite) AS
regexp_replace(suite, '\|(Tesla|NVIDIA)_(K40|K80|P100|V100|A100)$', '');
