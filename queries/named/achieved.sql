-- The FLOP/s and bytes/s that each operation's benchmark reaches, at its newest time.
-- An operation whose work is neither declared nor known is listed with NULL. A benchmark that
-- declares its work without an OpInfo has no op. Rates that a tool reports itself are metrics.
-- param op TEXT = NULL: only this op
-- param machine MACHINE = NULL: only this machine
-- param suite SUITE = NULL: only this suite
-- column machine VARCHAR: the machine
-- column benchmark VARCHAR: the benchmark
-- column op VARCHAR: the operation
-- column op_key VARCHAR: its key
-- column pass VARCHAR: forward or backward
-- column timing_method VARCHAR: the timing method
-- column seconds DOUBLE: its wall time
-- column flops_per_s DOUBLE: FLOPs divided by that time
-- column bytes_per_s DOUBLE: bytes moved, divided by that time
-- column commit_id VARCHAR: where it was measured; a proposed change, if the main branch has no time
-- column variant VARCHAR: the variant

SELECT
    device AS machine, series.benchmark, op, op_key, pass, series.timing_method, value AS seconds,
    flops / value AS flops_per_s, bytes / value AS bytes_per_s, commit_id, series.variant
FROM _op_points(NULL::VARCHAR)
WHERE _matches(op, $op::VARCHAR)
    AND _on_machine(series.machine, retired, $machine::VARCHAR)
    AND _in_suite(series.suite, $suite::VARCHAR)
ORDER BY machine, flops_per_s DESC NULLS LAST, series.benchmark, seconds
