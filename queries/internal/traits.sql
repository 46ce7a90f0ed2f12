-- What describes each benchmark in the chosen runs, as pairs of name and text.
SELECT suite, machine, e.benchmark, arg_max(
    list_concat(
        map_entries(parameters),
        [{'key': x.key, 'value': coalesce(x.value.text, printf('%.12g', x.value.number))}
            FOR x IN map_entries(extras)],
        [{'key': 'op', 'value': op}, {'key': 'dtype', 'value': input_dtypes[1]}]
    ),
    place
)
FROM runs
JOIN _chosen USING (run_id)
JOIN entries AS e USING (run_id)
LEFT JOIN ops USING (run_id, entry)
GROUP BY ALL
