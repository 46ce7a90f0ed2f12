-- The distinct benchmarks or metrics that have results.
SELECT DISTINCT if($column = 'benchmark', benchmark, metric) AS name
FROM _renamed_values
ORDER BY name
