"""History is ordered by commit and then by time, and each night on a commit is a point of it."""

import random

import pytest
from support import add, make_run, noisy_history, rows, verdicts


def night(day, time=1.0, *, commit="frozen", driver="570", others=1.0, **fields):
    rng = random.Random(day)
    times = {name: t * rng.gauss(1, 0.003) for name, t in {"a": time, "b": others}.items() if t}
    software = {"software": {"driver": driver}}
    return make_run(times, commit=commit, day=day, machine_configuration=software, **fields)


def points(warehouse):
    return [runs for (runs,) in warehouse.query("history", benchmark="a").select("runs").fetchall()]


def test_retries_are_one_point_and_nights_are_not(warehouse):
    midnight = [night(1.95), night(2.05)]
    confirming = night(3.9, tags={"rerun": "confirm"})
    add(warehouse, *midnight, night(3), confirming, night(4), night(4.5), night(4.6))
    assert points(warehouse) == [2, 2, 1, 2]


def test_hourly_runs_make_a_point_a_day(warehouse):
    add(warehouse, *(night(1 + hour / 24 + 1e-6) for hour in range(50)))
    assert points(warehouse) == [24, 24, 2]


def test_a_late_night_does_not_make_an_old_commit_the_newest(warehouse):
    add(warehouse, night(1, commit="old"), night(2, 2, commit="new"), night(9, 3, commit="old"))
    history = warehouse.query("history", benchmark="a").select("commit_id, day(time)").fetchall()
    assert history == [("old", 2), ("old", 10), ("new", 3)]


@pytest.mark.parametrize("earlier_commits", [0, 12])
def test_a_new_driver_on_a_frozen_commit_is_found_and_named(cli, warehouse, earlier_commits):
    add(warehouse, *(night(d, commit=f"c{d}") for d in range(1, earlier_commits + 1)), night(20))
    add(warehouse, *(night(day) for day in range(21, 32)))
    assert warehouse.check("frozen").passed
    add(warehouse, *(night(day, 1.4, driver="580") for day in range(32, 37)))
    check = warehouse.check("frozen")
    assert (check.commit_id, verdicts(check)) == ("frozen", {"a": "regressed", "b": "unchanged"})
    assert check.findings[0].context == ("driver 570 -> 580",)
    lines = cli("changes").out.splitlines()
    assert lines[0] == "range frozen, between its runs of 1970-02-01 and 1970-02-02"
    assert lines[2] == "  also changed: driver 570 -> 580"
    assert len(warehouse.changes(since="frozen").changes) == 1
    drift = warehouse.query("drift", since="frozen").select("change, also_changed").fetchall()[0]
    assert drift == (pytest.approx(0.4, abs=0.02), "driver 570 -> 580")
    assert warehouse.query("latest").select("value").fetchall()[0][0] == pytest.approx(
        1.4, abs=0.02
    )


def test_a_step_with_no_recorded_cause_is_found_though_the_commit_is_still_faster(warehouse):
    add(warehouse, *noisy_history({"a": 2, "b": 1}, count=10), *map(night, range(20, 30)))
    add(warehouse, night(30, 1.4))
    assert verdicts(warehouse.check("frozen"))["a"] == "regressed"
    assert [c.outcome for c in warehouse.replay(last=2).commits] == ["passed", "failed"]


def test_a_slow_commit_stays_red_on_later_nights(warehouse):
    add(warehouse, *noisy_history({"a": 1, "b": 1}), *(night(day, 1.4) for day in range(30, 42)))
    assert verdicts(warehouse.check("frozen"))["a"] == "regressed"


def test_a_shard_that_is_retried_next_day_does_not_hide_the_other(warehouse):
    add(warehouse, *noisy_history({"a": 1, "b": 1}), night(30, 1.4), night(31, None))
    assert verdicts(warehouse.check("frozen")) == {"a": "regressed", "b": "unchanged"}


def test_comparisons_take_each_machines_newest_night(warehouse):
    add(warehouse, *(night(1, commit="c1", machine=machine) for machine in "xy"))
    add(warehouse, night(2, 9, machine="x"), night(3, 2, machine="x"), night(2, 4, machine="y"))
    add(warehouse, night(5, 3, commit="pr", mode="presubmit", machine="x"))

    def of_a(found):
        return [round(row["change"], 1) for row in found if row["benchmark"] == "a"]

    assert of_a(map(vars, warehouse.compare("c1", "frozen").results)) == [1, 3]
    assert of_a(warehouse.query("compare_commits", base="c1", head="frozen").to_dicts()) == [1, 3]
    assert of_a(map(vars, warehouse.compare("machine=x", "machine=y").results)) == [1]
    assert of_a(warehouse.query("compare_machines", base="x", head="y").to_dicts()) == [1]
    assert of_a(warehouse.query("compare_run_modes").to_dicts()) == [0.5]
    assert warehouse.query("coverage_gaps").fetchall() == []


def test_commits_with_one_time_are_ordered_by_when_they_ran(warehouse):
    names = ["f", "a", "e", "b"]
    rebased = {"commit_id": {"commit_time": 1000}}
    add(warehouse, *(night(day, commit=name, **rebased) for day, name in enumerate(names, 1)))
    assert rows(warehouse, "SELECT list(commit_id ORDER BY point_time) FROM _placed_runs") == [
        (names,)
    ]
    (baseline,) = warehouse.check("a").baselines
    assert (baseline.commit_id, baseline.commits) == ("f", 1)


def test_a_commit_that_may_be_later_is_not_in_the_baseline(warehouse):
    add(warehouse, *noisy_history({"a": 1, "b": 1}), *(night(30, 2, commit=c) for c in "wxyz"))
    check = warehouse.check("z")
    assert (check.baselines[0].commit_id, verdicts(check)["a"]) == ("c20", "regressed")
    assert "left out of the baseline: 3 other commits" in check.notes[0]


def test_a_later_upgrade_does_not_hide_the_slowdown_of_an_earlier_one(warehouse):
    add(warehouse, *map(night, range(1, 15)))
    add(warehouse, *(night(day, 1.4, driver=f"580.{day}") for day in (15, 16, 17)))
    assert verdicts(warehouse.check("frozen"))["a"] == "regressed"


@pytest.mark.parametrize(("first", "second", "hours"), [(1, 1.4, 5), (1.4, 1, 5), (1.4, 1, 10)])
def test_a_run_with_another_driver_is_not_a_retry(warehouse, first, second, hours):
    add(warehouse, *(night(day, commit=f"c{day}") for day in range(1, 13)))
    add(warehouse, night(20, first), night(20 + hours / 24, second, driver="580"))
    assert verdicts(warehouse.check("frozen"))["a"] == "regressed"


def test_nightly_shards_that_start_hours_apart_are_judged_together(warehouse):
    add(warehouse, *(night(day, 1.5 if day == 14 else 1, others=None) for day in range(1, 15)))
    add(warehouse, *(night(day + 10 / 24, None) for day in range(1, 15)))
    assert verdicts(warehouse.check("frozen")) == {"a": "regressed", "b": "unchanged"}
