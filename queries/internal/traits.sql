-- The parameters, extras, op and dtype of each entry in `_newest`, as pairs of name and text.
SELECT suite, machine, entries.benchmark, list_concat(
    map_entries(parameters),
    [{'key': x.key, 'value': coalesce(x.value.text, printf('%.12g', x.value.number))}
        FOR x IN map_entries(extras)],
    [{'key': 'op', 'value': op}, {'key': 'dtype', 'value': input_dtypes[1]}]
)
FROM _newest
JOIN entries USING (run_id, entry)
LEFT JOIN (FROM ops SEMI JOIN _newest USING (run_id, entry)) USING (run_id, entry)
