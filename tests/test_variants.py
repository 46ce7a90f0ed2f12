"""Matrix jobs are separate series. Upgrades, reruns, shards and ids are not."""

import random

import duckdb
import pytest
from support import add, configured, make_run, rows, write

from benchhouse import Selection


def job(day, time=1.0, *, name="a", hour=0, tags=None, mode="", commit=None, **software):
    return make_run(
        {name: time * random.Random(f"{day}{hour}{software}{tags}").gauss(1, 0.003)},
        commit=commit or f"c{day}",
        day=day + hour / 24,
        mode=mode,
        tags=tags or {},
        machine_configuration={"software": software},
    )


def variants(warehouse):
    return {name for (name,) in rows(warehouse, "SELECT variant FROM runs")}


def judged(check):
    return {result.variant: result.verdict for result in check.results}


DAYS = range(1, 11)
PYTHONS = {"3.11.1": 2.0, "3.12.1": 1.0}
BY_PYTHON = {"python=3.11.1", "python=3.12.1"}


def matrix(days=DAYS, **labels):
    return [job(d, time, python=python, **labels) for d in days for python, time in PYTHONS.items()]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        pytest.param(matrix(), BY_PYTHON, id="a matrix"),
        pytest.param(matrix([1]), BY_PYTHON, id="a matrix on its first day"),
        pytest.param(
            [job(d, python=p, tags={"mode": m}) for d in DAYS for p in PYTHONS for m in "xy"],
            {f"mode={m} {p}" for m in "xy" for p in BY_PYTHON},
            id="two axes",
        ),
        pytest.param(
            [job(d, tags=tags) for d in DAYS for tags in ({}, {"compiled": "yes"})],
            {None, "compiled=yes"},
            id="a tag that one job lacks",
        ),
        pytest.param(
            [*(job(d, cuda="12") for d in DAYS), job(7, cuda="13")],
            {None, "cuda=13"},
            id="an occasional extra job",
        ),
        pytest.param(
            [
                job(d + 20 * n, commit=f"c{d}", python=p)
                for d in DAYS
                for n, p in enumerate(PYTHONS)
            ],
            BY_PYTHON,
            id="a matrix that was filled in weeks later",
        ),
        pytest.param(
            [job(d, torch=v) for d in DAYS for v in ("2.5.1", f"2.6.0.dev202601{d:02}")],
            {"torch=2.5.1", "torch=2.6.*"},
            id="a release beside nightly builds",
        ),
        pytest.param(
            [job(d, python=p, numpy=f"{n}.{d // 4}") for d in DAYS for n, p in enumerate(PYTHONS)],
            BY_PYTHON,
            id="a library that follows from the matrix",
        ),
        pytest.param(
            [
                *(
                    job(d, python=p, driver=f"5{(d + d // 3 * n + n) % 3}0")
                    for d in DAYS
                    for n, p in enumerate(PYTHONS)
                ),
                job(10, hour=1, python="3.11.1", driver="500"),
            ],
            BY_PYTHON,
            id="a matrix on hosts with different drivers",
        ),
        pytest.param(
            [job(d, python=p, tags={"job": f"{d}{p}"}) for d in DAYS for p in PYTHONS],
            BY_PYTHON,
            id="a matrix with job ids",
        ),
        pytest.param(
            [job(d, hour=9 * n, commit="c", python=p) for d in DAYS for n, p in enumerate(PYTHONS)],
            BY_PYTHON,
            id="jobs that alternate on one commit",
        ),
        pytest.param(
            [job(d, cuda=v) for d in DAYS for v in ("12.1", "12.4" if d < 10 else "12.6")],
            {"cuda=12.1", "cuda=12.4..12.6"},
            id="one job is upgraded",
        ),
        pytest.param(
            [job(d, python=f"3.{11 + n + d // 6}") for d in DAYS for n in (0, 1)],
            {"python=3.11", "python=3.12", "python=3.13"},
            id="the oldest job makes way for a newer one",
        ),
        pytest.param(
            [job(d, tags={"host_compiler": c}) for d in DAYS for c in ("gcc", "clang")],
            {"host_compiler=gcc", "host_compiler=clang"},
            id="a tag that only begins like an ignored one",
        ),
        pytest.param([job(d, driver=f"5{d // 5}0") for d in DAYS], {None}, id="an upgrade"),
        pytest.param(
            [*(job(d, driver=f"5{d // 6}0") for d in DAYS), job(5, hour=1, driver="510")],
            {None},
            id="an upgrade between a job and its retry",
        ),
        pytest.param(
            [job(d, commit="c", driver=f"5{d // 4}0") for d in DAYS],
            {None},
            id="upgrades between nights",
        ),
        pytest.param(
            [job(d, hour=h, tags={"token": f"{d}-{h}"}) for d in DAYS for h in (0, 1)],
            {None},
            id="a label that changes on every run",
        ),
        pytest.param(
            [job(1, hour=h, tags={"ci_job_id": f"90{h}"}) for h in (0, 1)],
            {None},
            id="ids on the first day",
        ),
        pytest.param(
            [job(d, hour=h, tags={"attempt": str(h)}) for d in DAYS for h in (0, 1)],
            {None},
            id="numbered reruns",
        ),
        pytest.param(
            [job(d, name=f"b{n}", tags={"group": str(n)}) for d in DAYS for n in range(3)],
            {None},
            id="shards",
        ),
        pytest.param(
            [
                job(d, name=f"b{n}", python=p, tags={"g": n})
                for d in DAYS
                for n in "123"
                for p in PYTHONS
            ],
            BY_PYTHON,
            id="a sharded matrix",
        ),
    ],
)
def test_what_is_inferred(warehouse, runs, expected):
    add(warehouse, *runs)
    assert variants(warehouse) == expected


def test_a_slowdown_in_the_fastest_job_is_found_across_a_patch_upgrade(cli, warehouse):
    add(warehouse, *matrix())
    add(warehouse, job(11, 2.0, python="3.11.2"), job(11, 1.6, python="3.12.2"))
    check = warehouse.check("c11")
    assert judged(check) == {"python=3.11.*": "unchanged", "python=3.12.*": "regressed"}
    assert check.findings[0].context == ("python 3.12.1 -> 3.12.2",)
    assert "a (python=3.12.*)" in cli("check", "--commit", "c11").out
    assert cli("check", "--commit", "c11", "--variant", "python=3.11.*").status == 0
    assert "it has: 'python=3.11.*'" in cli("check", "--commit", "c11", "--variant", "x").err


def test_every_command_keeps_variants_apart(cli, warehouse):
    slower = [
        job(d, t, python=p) for d in range(11, 17) for p, t in zip(PYTHONS, (2, 1.5), strict=True)
    ]
    add(warehouse, *matrix(), *slower)
    assert [(c.variant, c.commit_id) for c in warehouse.changes().changes] == [
        ("python=3.12.1", "c11")
    ]
    changes = {"python=3.11.1": 0, "python=3.12.1": 0.5}
    compared = warehouse.compare("c1", "c16").results
    assert {row.variant: row.change for row in compared} == pytest.approx(changes, abs=0.02)
    drift = warehouse.query("drift", since="c1")
    assert dict(drift.select("variant, change").fetchall()) == pytest.approx(changes, abs=0.02)
    assert drift.columns[-1] == "variant"
    (across,) = warehouse.compare("variant=python=3.11.1", "variant=python=3.12.1").results
    assert across.change == pytest.approx(-0.25, abs=0.02)
    (with_file,) = (r for r in warehouse.compare("c1", write(slower[1])).results if r.change)
    assert with_file.variant == "python=3.12.1"
    assert len(warehouse.remove(Selection(variant="python=3.11.1"), dry_run=True)) == 16
    plain = duckdb.connect()
    plain.execute(cli("sql", "--print-views").out)
    assert {name for (name,) in plain.sql("SELECT variant FROM results").fetchall()} == BY_PYTHON


def test_settings_and_a_tag_state_the_variant_outright(warehouse):
    add(warehouse, *matrix([1], cuda="12"), job(2, python="3.11.1", tags={"variant": "o'mine"}))
    assert variants(warehouse) == {*BY_PYTHON, "o'mine"}
    assert variants(configured('[series]\nvariant = ["cuda"]')) == {"cuda=12", "o'mine"}
    assert variants(configured("[series]\nvariant = []")) == {None, "o'mine"}


def test_a_rename_joins_two_variants():
    warehouse = configured('[[rename]]\nfield = "variant"\nfrom = "m=old"\nto = "m=new"')
    add(warehouse, *(job(d, tags={"m": v}) for d in DAYS for v in ("x", "old")))
    add(warehouse, job(11, tags={"m": "x"}), job(11, 2, tags={"m": "new"}))
    assert judged(warehouse.check("c11")) == {"m=x": "unchanged", "m=new": "regressed"}


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("cudnn_version", ("90100", "90501"), {"cudnn=90100", "cudnn=90501"}),
        ("python", ("3.10", "3.11"), {"python=3.10", "python=3.11"}),
        ("kernel_version", ("1", "2"), {None}),
    ],
)
def test_a_column_of_versions_in_a_table(warehouse, column, values, expected):
    lines = [f"k,{value},{day},c{day},2026-01-0{day}" for day in (1, 2) for value in values]
    add(warehouse, "\n".join([f"benchmark,{column},time_us,commit,date", *lines]).encode())
    assert variants(warehouse) == expected
