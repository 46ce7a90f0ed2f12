-- These replace two views of views.sql when benchhouse.toml renames benchmarks. `_renames` has each
-- suite's old and new names. The union lets DuckDB push a filter on the name down to the files.

CREATE OR REPLACE VIEW _renamed_values AS
WITH named AS NOT MATERIALIZED (
    SELECT * FROM _values JOIN (SELECT run_id, suite FROM runs) USING (run_id)
)
SELECT named.* EXCLUDE (suite, benchmark), benchmark
FROM named ANTI JOIN _renames
    ON old_name = benchmark AND _renames.suite IS NOT DISTINCT FROM named.suite
UNION ALL
SELECT named.* EXCLUDE (suite, benchmark), new_name
FROM named JOIN _renames ON old_name = benchmark AND _renames.suite IS NOT DISTINCT FROM named.suite;

CREATE OR REPLACE VIEW _renamed_entries AS
SELECT run_id, coalesce(new_name, benchmark) AS benchmark, status
FROM entries
JOIN runs USING (run_id)
LEFT JOIN _renames ON old_name = benchmark AND _renames.suite IS NOT DISTINCT FROM runs.suite;
