-- What describes each benchmark in the last of the chosen runs that has it, as pairs of name and text.
WITH newest AS MATERIALIZED (
    SELECT suite, machine, benchmark, unnest(arg_max({'run_id': run_id, 'entry': entry}, place))
    FROM runs JOIN _chosen USING (run_id) JOIN entries USING (run_id)
    GROUP BY suite, machine, benchmark
), operations AS MATERIALIZED (
    SELECT run_id, entry, op, input_dtypes[1] AS dtype FROM ops SEMI JOIN newest USING (run_id, entry)
)
SELECT suite, machine, newest.benchmark, list_concat(
    map_entries(parameters),
    [{'key': x.key, 'value': coalesce(x.value.text, printf('%.12g', x.value.number))}
        FOR x IN map_entries(extras)],
    [{'key': 'op', 'value': op}, {'key': 'dtype', 'value': dtype}]
)
FROM newest JOIN entries USING (run_id, entry) LEFT JOIN operations USING (run_id, entry)
