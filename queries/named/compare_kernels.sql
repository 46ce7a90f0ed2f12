-- The GPU kernels of two traced runs, those that differ most first.
-- A kernel's time is the sum over its launches. One that ran on one side only has NULL on the
-- other. Streams overlap, so the times do not add up to the time that passed.
-- param base RUN: the run to compare against: its id, the file that it came from, or its commit
-- param head RUN: the other run
-- column kernel VARCHAR: the kernel's name
-- column base_s DOUBLE: its summed device time in the base run, in seconds
-- column head_s DOUBLE: the same in the head run
-- column difference_s DOUBLE: head less base, counting an absent kernel as 0
-- column change DOUBLE: from base to head, as a fraction; 0.1 is 10% more
-- column base_launches BIGINT: how often it ran in the base run
-- column head_launches BIGINT: the same in the head run

SELECT
    name AS kernel,
    fsum(duration) FILTER (run_id = $base::VARCHAR) AS base_s,
    fsum(duration) FILTER (run_id = $head::VARCHAR) AS head_s,
    coalesce(head_s, 0) - coalesce(base_s, 0) AS difference_s,
    _change(base_s, head_s) AS change,
    count(*) FILTER (run_id = $base::VARCHAR) AS base_launches,
    count(*) FILTER (run_id = $head::VARCHAR) AS head_launches
FROM trace_events
WHERE category = 'kernel' AND run_id IN ($base::VARCHAR, $head::VARCHAR)
GROUP BY name
ORDER BY abs(difference_s) DESC, name
