-- The fastest algorithm for each operation on each machine, and the library's own choice.
-- Passes, fusions, layouts, timing methods and variants are ranked separately. The library's choice wins a tie.
-- param op TEXT = NULL: only this op
-- param machine MACHINE = NULL: only this machine
-- column machine VARCHAR: the machine
-- column op VARCHAR: the operation
-- column op_key VARCHAR: its key
-- column input_shapes BIGINT[][]: its inputs
-- column pass VARCHAR: forward or backward
-- column fused VARCHAR: what was done in the same call
-- column layout VARCHAR: the layout
-- column timing_method VARCHAR: the timing method
-- column algorithms BIGINT: how many gave a time
-- column algorithm VARCHAR: the fastest
-- column seconds DOUBLE: its time
-- column heuristic_algorithm VARCHAR: the one that the library would pick
-- column heuristic_loss DOUBLE: how much slower that is, as a fraction
-- column variant VARCHAR: the variant

SELECT
    device AS machine, min(op) AS op, op_key, min(input_shapes) AS input_shapes, pass, fused, layout,
    series.timing_method,
    count(DISTINCT algorithm) AS algorithms,
    arg_min(algorithm, (value, NOT coalesce(heuristic, false), algorithm)) AS algorithm,
    min(value) AS seconds,
    arg_min(algorithm, (value, algorithm)) FILTER (heuristic) AS heuristic_algorithm,
    min(value) FILTER (heuristic) / seconds - 1 AS heuristic_loss,
    series.variant
FROM _op_points(NULL::VARCHAR) AS timed
WHERE timed.algorithm IS NOT NULL
    AND _matches(timed.op, $op::VARCHAR)
    AND _on_machine(series.machine, retired, $machine::VARCHAR)
GROUP BY device, op_key, pass, fused, layout, series.timing_method, series.variant
ORDER BY ALL
