"""A commit at which the runner was slow must not dull the gate, nor a slow runner trip it."""

import random

import pytest
from support import add, make_run, proposal, verdicts

NAMES = [f"k/{n}" for n in range(40)]


def times(seed, factor=1.0, **slower):
    rng = random.Random(seed)
    return {name: factor * slower.get(name, 1) * rng.gauss(1, 0.004) for name in NAMES}


def history(warehouse, hot, **last):
    runs = [
        make_run(
            times(day, 1.12 if day in hot else 1, **last if day == 30 else {}),
            commit=f"c{day}",
            day=day,
        )
        for day in range(1, 31)
    ]
    add(warehouse, *runs)


@pytest.mark.parametrize(
    "hot", [[10], [28], [15, 16], [15, 16, 17], [15, 16, 17, 18], [27, 28, 29]]
)
def test_a_slowdown_is_caught_after_a_bad_day(warehouse, hot):
    history(warehouse, hot)
    add(warehouse, proposal(times(99, **{"k/0": 1.05})), proposal(times(98), commit="same"))
    check = warehouse.check("pr")
    assert verdicts(check) == dict.fromkeys(NAMES, "unchanged") | {"k/0": "regressed"}
    when = f"from c{hot[0]} to c{hot[-1]}" if hot[1:] else f"at c{hot[0]}"
    assert [note.split(" (+1")[0] for note in check.notes] == [f"s on gpu moved as a whole {when}"]
    assert all(note.endswith("left out of the baseline") for note in check.notes)
    assert {result.history for result in check.results} == {30 - len(hot)}
    assert warehouse.check("same").passed


def test_a_spell_that_has_just_ended_still_counts_when_the_suite_is_slow_again(warehouse):
    history(warehouse, [27, 28, 29])
    add(warehouse, proposal(times(99, 1.12)))
    check = warehouse.check("pr")
    assert check.passed and "may be the runner again" in check.notes[0]


def test_a_bad_day_still_counts_when_the_whole_suite_is_slow_again(warehouse):
    history(warehouse, [10])
    add(warehouse, proposal(times(99, 1.1)))
    check = warehouse.check("pr")
    assert check.passed and set(verdicts(check).values()) == {"suspect"}
    assert any("at c10" in note and "may be the runner again" in note for note in check.notes)


def test_a_bad_day_still_counts_when_a_third_of_the_suite_is_slow(warehouse):
    history(warehouse, [10])
    add(warehouse, proposal(times(99, **dict.fromkeys(NAMES[:13], 1.1))))
    check = warehouse.check("pr")
    assert check.passed and check.counts["suspect"] == 13


def test_frequent_bad_days_are_noise(warehouse):
    history(warehouse, [6, 11, 16, 21])
    add(warehouse, proposal(times(99)))
    assert {result.history for result in warehouse.check("pr").results} == {30}


def test_a_step_that_landed_on_the_newest_bad_day_is_not_this_commits(warehouse):
    history(warehouse, [30], **{"k/0": 1.3})
    add(warehouse, proposal(times(99, **{"k/0": 1.3})))
    check = warehouse.check("pr")
    assert check.passed and not any("recovered" in note for note in check.notes)


def test_a_fast_day_is_set_aside_like_a_slow_one(warehouse):
    days = range(1, 31)
    add(
        warehouse,
        *(make_run(times(n, 0.88 if n == 10 else 1), commit=f"c{n}", day=n) for n in days),
    )
    add(warehouse, proposal(times(99, **{"k/0": 0.95})))
    check = warehouse.check("pr")
    assert verdicts(check) == dict.fromkeys(NAMES, "unchanged") | {"k/0": "improved"}
    assert "at c10 (-1" in check.notes[0]
