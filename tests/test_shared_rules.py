"""Rules that both SQL and Python need give the same answers in both."""

import random
from dataclasses import fields
from itertools import combinations, product

import numpy as np
import pytest
from support import add, make_run, rows

from benchhouse.warehouse.core.commits import abbreviates
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import SeriesKey, SeriesRow
from benchhouse.warehouse.core.terms import RunMode, preferred
from benchhouse.warehouse.sql.files import definitions, named_queries
from benchhouse.warehouse.sql.session import in_session
from benchhouse.warehouse.stats.arrays import change
from benchhouse.warehouse.store.batches import Store


def in_sql(warehouse, macro, arguments):
    add(warehouse, make_run())
    columns = list(map(list, zip(*arguments, strict=True)))
    call = f"SELECT {macro}({', '.join(['unnest(?)'] * len(columns))})"
    return [value for (value,) in warehouse.sql(call, columns).fetchall()]


def test_a_series_has_the_same_fields_in_results_and_in_sql(warehouse):
    add(warehouse, make_run())
    ((series,),) = rows(warehouse, "SELECT series FROM _measurements")
    assert tuple(series) == tuple(field.name for field in fields(SeriesRow)) == SeriesKey._fields


def test_abbreviations(warehouse):
    ids = ["abcd", "abcdef1", "abcdef12", "1234567", "12345678", "1234567a", "1" * 7, "1" * 40]
    ids += ["v1.2.3-4", "v1.2.3-45", "abcdef1\n"]
    cases = list(product(ids, ids, [4, 7]))
    assert in_sql(warehouse, "_abbreviates", cases) == [abbreviates(*case) for case in cases]
    assert abbreviates("1234567", "1234567a") and not abbreviates("1234567", "12345678")


def test_the_change_between_two_values(warehouse):
    cases = list(product([-2.0, 0.0, 1.0, 3.0], repeat=2))
    in_python = [v if np.isfinite(v) else None for v in change(*np.array(cases).T)]
    assert in_sql(warehouse, "_change", cases) == in_python


def test_the_run_mode_that_stands_for_a_commit(warehouse):
    modes = [mode.value for mode in RunMode]
    ranks = dict(zip(modes, in_sql(warehouse, "_mode_rank", zip(modes)), strict=True))
    for measured in (own for size in (1, 2, 3) for own in combinations(modes, size)):
        assert preferred(measured) == {min(measured, key=ranks.get)}


@pytest.mark.parametrize("seed", range(2))
def test_the_compare_command_and_the_compare_queries_agree(warehouse, seed):
    rng = random.Random(seed)

    def runs(commit, day, machine, mode=""):
        return [
            make_run(
                {b: rng.random() for b in "abc"}, commit=commit, day=day, machine=machine, mode=mode
            )
            for _ in range(rng.randint(1, 4))
        ]

    made = [run for day in (1, 2, 3) for gpu in "xy" for run in runs(f"c{day}", day, gpu)]
    made += runs("c4", 4, "x") + runs("c1", 5, "x", "culprit") + runs("c2", 6, "y", "presubmit")
    add(warehouse, *made, *runs("pr", 7, "x", "presubmit"))
    for query, parameters, sides in [
        ("compare_commits", {"base": "c1", "head": "c2"}, ("c1", "c2")),
        ("compare_commits", {"base": "c3", "head": "pr"}, ("c3", "pr")),
        ("compare_machines", {"base": "x", "head": "y"}, ("machine=x", "machine=y")),
        ("compare_run_modes", {"commit": "pr"}, ("c4", "pr")),
        ("compare_run_modes", {"head": "culprit"}, ("run_mode=cbuild", "run_mode=culprit")),
    ]:
        by_query = warehouse.query(query, **parameters).to_dicts()
        by_command = warehouse.compare(*sides).results
        assert {
            (r.get("machine"), r["benchmark"]): r["change"] for r in by_query if r["change"]
        } == (pytest.approx({(r.machine, r.benchmark): r.change for r in by_command if r.change}))
        assert sum(row.change is not None for row in by_command) >= 3


def test_no_sql_uses_the_deprecated_form_of_table_arguments(warehouse):
    add(warehouse, make_run())

    def define_and_bind(session):
        session.connection.execute(
            "SET table_function_identifier_conversion = 'DISABLE_IMPLICIT_STRING'"
        )
        session.prepare(" ".join(definitions("views")))
        reading_points = [query for query in named_queries() if "_points('" in query.sql]
        for query in reading_points:
            session.run(
                query.sql, {p.name: 1 if p.type == "COUNT" else "x" for p in query.parameters}
            )
        return reading_points

    assert len(in_session(Store(warehouse.path), define_and_bind, Policy())) >= 7
