-- The benchmarks of the chosen runs. Those that the same runs tried, with the same labels and the
-- same outcome, share a row. Places are gathered as bits, and setups are numbered, so that a long
-- history fits in memory.
WITH setups AS (
    SELECT run_id, dense_rank() OVER (ORDER BY setup)::INTEGER AS setup FROM _placed_runs
), in_blocks AS (
    SELECT
        setup, labels, parameters, status = 'ok' AS is_ok, benchmark, _block(place) AS block,
        bit_or(_bit(place)) AS bits
    FROM _labelled JOIN setups USING (run_id)
    WHERE status <> 'skipped'
    GROUP BY ALL
), tried AS (
    SELECT * EXCLUDE (block, bits), list_sort(list({'block': block, 'bits': bits})) AS blocks
    FROM in_blocks
    GROUP BY ALL
), alike AS (
    SELECT labels, parameters, is_ok, blocks, list_sort(list(benchmark)) AS benchmarks
    FROM tried
    GROUP BY ALL
)
SELECT
    labels, parameters, is_ok,
    flatten(list_transform(blocks, lambda own: _ordinals(own['block'], own['bits']))) AS places,
    benchmarks
FROM alike
ORDER BY ALL
