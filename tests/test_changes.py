import random

import pytest
from support import add, configured, make_run, noisy_history, proposal


@pytest.fixture
def stepped(warehouse):
    history = noisy_history({"mm/1": 1, "mm/2": 2, "gappy": 3, "spiky": 4}, 40)
    for day, run in enumerate(history, 1):
        one, two, gappy, spiky = run.entries.entry
        one.wall_time *= 1.2 if day >= 11 else 1
        two.wall_time *= 1.2 if day >= 11 else 1
        gappy.wall_time *= 0 if 26 <= day <= 29 else 0.5 if day >= 30 else 1
        spiky.wall_time *= 5 if day in (7, 22) else 1
        run.machine_configuration.software["driver"] = "560" if day >= 11 else "550"
    add(
        warehouse, *history, *(proposal({"spiky": 9}, commit=f"p{n}", day=41 + n) for n in range(9))
    )
    return warehouse


def test_steps_are_given_as_commit_ranges(cli, stepped):
    found = cli("changes", "--format", "json").json["changes"]
    names = ("suite", "benchmark", "metric", "machine", "previous_commit_id", "commit_id", "change")
    assert [tuple(step[name] for name in names) for step in found] == [
        ("s", "gappy", "wall_time", "gpu", "c25", "c30", pytest.approx(-0.5, abs=0.01)),
        ("s", "mm/1", "wall_time", "gpu", "c10", "c11", pytest.approx(0.2, abs=0.01)),
        ("s", "mm/2", "wall_time", "gpu", "c10", "c11", pytest.approx(0.2, abs=0.01)),
    ]


def test_a_range_groups_its_steps_and_shows_what_else_changed(cli, stepped):
    newer, older = stepped.changes().ranges
    assert [finding.verdict for finding in newer.findings] == ["improved"]
    assert [(f.verdict, f.title, f.context) for f in older.findings] == [
        ("regressed", "mm/*", ("driver 550 -> 560",))
    ]
    assert "### c10..c11 (1970-01-12)" in cli("changes", "--format", "markdown").out


def test_filters_and_rules(stepped):
    def names(warehouse, **options):
        return [step.benchmark for step in warehouse.changes(**options).changes]

    assert names(stepped, since="c11") == ["gappy"]
    assert names(stepped, benchmark="*/2") == ["mm/2"]
    assert names(configured('[[rule]]\nbenchmark = "mm/*"\nmin_effect = "30%"')) == ["gappy"]


def test_too_little_history_is_not_the_same_as_no_changes(cli, warehouse):
    add(warehouse, make_run())
    assert cli("changes").status == 3
    add(warehouse, *noisy_history({"b": 1}))
    outcome = cli("changes")
    assert (outcome.status, outcome.out) == (
        0,
        "0 changes in 0 ranges, from 1 series; 1 more had too few commits\n",
    )


def test_a_doubtful_step_joins_the_crowd_and_a_clear_one_keeps_its_commit(warehouse):
    rng = random.Random(0)
    for day in range(1, 61):
        times = {f"k/{n}": rng.gauss(1.07 if day >= 30 else 1, 0.02) for n in range(200)}
        times["own"] = rng.gauss(1.3 if day >= 29 else 1, 0.02)
        add(warehouse, make_run(times, commit=f"c{day}", day=day))
    changes = warehouse.changes().changes
    assert [change.commit_id for change in changes if change.benchmark == "own"] == ["c29"]
    crowd = [change.commit_id for change in changes if change.benchmark != "own"]
    assert len(crowd) > 190 and len(crowd) - crowd.count("c30") <= 2
