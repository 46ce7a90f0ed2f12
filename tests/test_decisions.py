"""What a change is blamed for, what a pass admits, and the settings that shape both."""

import re
import tomllib
from pathlib import Path

import pytest
from support import (
    add,
    configured,
    git,
    git_commit,
    make_run,
    noisy_history,
    proposal,
    report_data,
    verdicts,
    write,
)

from benchhouse import NotFoundError, UsageError, Warehouse

ERROR = {"status": "ERROR", "status_message": "illegal access"}
BOTH = {"a": 1, "b": 1}


def bounded(value):
    return {
        "wall_time": 1,
        "metrics": [{"name": "loss", "value": value, "max_value": {"value": 2}}],
    }


def test_a_failure_that_the_base_has_fails_main_but_not_a_change(cli, warehouse):
    add(warehouse, *noisy_history(BOTH), make_run({"a": 1, "b": ERROR}, commit="c21", day=21))
    add(warehouse, make_run({"a": 1, "b": ERROR}, commit="c22", day=22))
    add(warehouse, proposal({"a": 1, "b": ERROR}), proposal({"a": ERROR, "b": ERROR}, commit="bad"))
    passed = cli("check", "--commit", "pr")
    assert (passed.status, "fails on the base too: illegal access" in passed.out) == (0, True)
    assert "passed: 1 unchanged, 1 already failing on the base;" in passed.out
    assert verdicts(warehouse.check("bad")) == {"a": "failed", "b": "accepted"}
    assert verdicts(warehouse.check("c22"))["b"] == "failed"
    assert [c.outcome for c in warehouse.replay(last=2).commits] == ["failed", "passed"]


def test_a_failure_that_main_has_mended_counts_again(warehouse):
    add(warehouse, make_run({"a": 1, "b": ERROR}), make_run(BOTH, commit="c2", day=2))
    add(warehouse, proposal({"a": 1, "b": ERROR}))
    assert verdicts(warehouse.check("pr"))["b"] == "failed"


def test_a_bound_that_the_base_breaks_does_not_excuse_a_crash(warehouse):
    add(warehouse, make_run({"a": bounded(3)}), proposal({"a": bounded(3)}))
    add(warehouse, proposal({"a": ERROR}, commit="crash"))
    assert (warehouse.check("pr").passed, warehouse.check("crash").outcome) == (True, "failed")


def test_a_pass_says_what_it_could_not_have_seen(cli, warehouse):
    add(warehouse, *noisy_history({"quiet": 1, "gone": 1}), *noisy_history({"wild": 1}, noise=0.2))
    add(warehouse, proposal({"quiet": 1, "wild": 1, "fresh": 1}))
    headline = cli("check", "--commit", "pr").out.splitlines()[-1]
    assert headline.endswith("; 2 series could not have shown a 10% slowdown, 1 missing")
    comment = cli("check", "--commit", "pr", "--format", "markdown").out
    assert "passed, with 1 missing and 2 unable to show a 10% slowdown\n" in comment


def test_a_deliberate_subset_counts_as_missing_in_the_headline(cli, warehouse):
    add(warehouse, *noisy_history({f"b{n}": 1 for n in range(10)}), proposal({"b0": 1}))
    printed = cli("check", "--commit", "pr").out
    assert printed.endswith(", 9 missing (9 taken as left out on purpose)\n")


def test_a_flipped_direction_is_named_and_does_not_hide_a_regression(warehouse):
    def score(value, better):
        return {"a": {"metrics": [{"name": "score", "value": value, "better": better}]}}

    add(warehouse, make_run(score(10, "HIGHER")), proposal(score(3, "LOWER")))
    check = warehouse.check("pr")
    assert verdicts(check) == {"a": "regressed"}
    assert any("flips which way is better for a score" in note for note in check.notes)
    settled = configured('[[rule]]\nmetric = "score"\nbetter = "lower"').check("pr")
    assert settled.passed and not any("flips" in note for note in settled.notes)


def test_a_likely_rename_gets_a_hint_with_its_change(warehouse):
    old = {"keep": 1, "mm/512": 1, "mm/1024": 2, "dropped": 1}
    new = {"keep": 1, "mm_v2/512": 1, "mm_v2/1024": 3, "softmax": 1}
    add(warehouse, make_run(old), proposal(new))
    assert [note for note in warehouse.check("pr").notes if "renamed" in note] == [
        "mm/1024 looks renamed to mm_v2/1024, with wall_time +50.0%; see [[rename]]",
        "mm/512 looks renamed to mm_v2/512, with wall_time +0.0%; see [[rename]]",
    ]


def pasted(cli, commit):
    comment = cli("check", "--commit", commit, "--format", "markdown").out
    return re.search(r"^(`{3,})toml\n(.*)^\1$", comment, re.DOTALL | re.MULTILINE)[2]


@pytest.mark.parametrize("name", ["a", 'x"\\```\x1b\U0001f600[0]'])
def test_the_pasted_lines_accept_this_change_and_no_later_one_without_git(cli, warehouse, name):
    add(warehouse, *noisy_history({name: 1}), proposal({name: 1.3}))
    lines = pasted(cli, "pr")
    assert tomllib.loads(lines)["accept"][0]["benchmark"] == name
    warehouse = configured(lines)
    assert verdicts(warehouse.check("pr")) == {name: "accepted"}
    add(warehouse, *(make_run({name: 1.3}, commit=f"m{day}", day=day) for day in (101, 102, 103)))
    add(warehouse, proposal({name: 1.69}, commit="later", day=104))
    assert verdicts(warehouse.check("m101")) == {name: "accepted"}
    (result,) = warehouse.check("later").results
    assert (result.verdict, "applies once" in result.reason) == ("regressed", True)


def test_an_acceptance_applies_to_the_change_that_commits_it(cli, warehouse, repository):
    for run in (history := noisy_history({"a": 1}, count=10)):
        run.commit_id.hash = git_commit("old")
    git("checkout", "-b", "slower")
    add(warehouse, *history, proposal({"a": 1.3}, commit=git_commit("slower")))
    Path("benchhouse.toml").write_text(pasted(cli, "HEAD"))
    git("checkout", "main")
    add(warehouse, make_run(commit=git_commit("main moves on"), day=11))
    git("checkout", "slower")
    git("rebase", "main")
    git("add", "benchhouse.toml")
    git_commit("accept")
    add(warehouse, proposal({"a": 1.3}, commit=git_commit("tidy")))
    assert verdicts(Warehouse().check()) == {"a": "accepted"}
    git("checkout", "main")
    git("merge", "--no-ff", "slower")
    add(warehouse, make_run({"a": 1.3}, commit=git("rev-parse", "HEAD"), day=101))
    assert verdicts(Warehouse().check()) == {"a": "accepted"}
    add(warehouse, *(make_run({"a": 1.3}, commit=git_commit("on"), day=d) for d in (102, 103)))
    git("checkout", "-b", "again")
    settings = Path("benchhouse.toml")
    settings.write_text(settings.read_text().replace("SAY WHY", "a better reason"))
    add(warehouse, proposal({"a": 1.69}, commit=git_commit("again"), day=104))
    assert verdicts(Warehouse().check()) == {"a": "regressed"}


def test_a_git_ref_never_stands_for_edits_on_top_of_it(warehouse, repository):
    write(b"1", "cost")
    git("add", "cost")
    old, new = git_commit("old"), git_commit("new")
    edits = {"commit_id": {"snapshot": "edits-1"}}
    add(warehouse, make_run(commit=old), proposal({"a": 3}, commit=new, **edits))
    for ask in (warehouse.check, lambda ref: warehouse.compare(old, ref)):
        with pytest.raises(NotFoundError, match="only of uncommitted edits"):
            ask("main")
    add(warehouse, make_run(commit=new, day=2))
    assert (warehouse.check("main").passed, warehouse.check().passed) == (True, True)
    assert warehouse.compare(old, "main").results[0].change == 0
    assert warehouse.query("compare_commits", base=old, head="main").to_dicts()[0]["change"] == 0
    assert warehouse.check(new).commit_id == f"{new}+edits-1"
    write(b"3", "cost")
    assert (warehouse.check("main").passed, warehouse.check().passed) == (True, False)


def stepped(**fields):
    levels = [BOTH] * 10 + [{"a": 1, "b": 2}] * 6
    return [make_run(own, commit=f"c{day}", day=day, **fields) for day, own in enumerate(levels, 1)]


def test_a_tracked_benchmark_is_never_judged():
    warehouse = configured('[[rule]]\nbenchmark = "b"\njudge = false')
    add(warehouse, *stepped(), proposal({"a": 1, "b": ERROR}))
    assert verdicts(warehouse.check("c11")) == verdicts(warehouse.check("pr")) == {"a": "unchanged"}
    assert "1 series tracked but not judged" in warehouse.check("c11").notes[0]
    assert (warehouse.changes().changes, warehouse.replay().red) == ((), 0)
    row = warehouse.compare("c1", "c16").results[1]
    assert (row.change, row.significant, row.p) == (1, None, None)
    assert len(warehouse.query("history", benchmark="b").fetchall()) == 16


def test_a_retired_machine_is_left_out_unless_it_is_named():
    warehouse = configured('[[retire]]\nmachine = "k8*"')
    add(warehouse, *stepped(machine="k80"), *noisy_history(BOTH, count=17), proposal(BOTH))
    assert warehouse.check("pr", fail_on=["missing"]).passed and warehouse.check("c11").passed
    assert warehouse.changes().changes == ()
    assert {row.machine for row in warehouse.compare("c1", "c16").results} == {"gpu"}
    for query in ("latest", "noisiest"):
        assert set(warehouse.query(query).select("machine").fetchall()) == {("gpu",)}
    assert warehouse.query("coverage_gaps").fetchall() == []
    warehouse.report("page.html")
    page = report_data("page.html")
    assert page.pop("retired") == ["k80"] and "k80" not in str(page)
    assert len(warehouse.changes(machine="k80").changes) == 1
    assert len(warehouse.query("latest", machine="k80").fetchall()) == 2
    assert len(warehouse.export("out")) == 34


def test_a_rename_joins_machines_and_timing_methods():
    def timed(time, method):
        return {"a": {"wall_time": time, "timing_method": method}}

    warehouse = configured("")
    add(
        warehouse,
        *(make_run(timed(1, "asv-1"), commit=f"c{d}", day=d, machine="old") for d in range(1, 11)),
    )
    add(warehouse, make_run(timed(2, "asv-2"), commit="c11", day=11, machine="new"))
    machines = '[[rename]]\nfield = "machine"\nfrom = "old"\nto = "new"\n'
    hint = "a was not compared, because of timing method asv-1 -> asv-2, with wall_time +100.0%"
    assert hint in configured(machines).check("c11").notes
    warehouse = configured(
        f'{machines}[[rename]]\nfield = "timing_method"\nfrom = "asv-*"\nto = "asv"'
    )
    (result,) = warehouse.check("c11").results
    assert (result.verdict, result.machine, result.timing_method) == ("regressed", "new", "asv")
    history = warehouse.query("history", benchmark="a", machine="new")
    assert history.select("timing_method, change").fetchall()[-1] == ("asv", 1)


def test_a_rule_matches_on_a_unit():
    def sized(size):
        return {"a": {"wall_time": size, "metrics": [{"name": "m", "value": size, "unit": "MiB"}]}}

    warehouse = configured('[[rule]]\nunit = "B"\njudge = false')
    add(warehouse, make_run(sized(1)), proposal(sized(3)))
    assert [result.metric for result in warehouse.check("pr").results] == ["wall_time"]


def test_a_size_that_looks_like_a_percentage_is_questioned(warehouse):
    add(warehouse, *stepped())
    warehouse = configured("[check]\nmin_effect = 1")
    for found in (warehouse.check("c11"), warehouse.changes(), warehouse.compare("c1", "c11")):
        assert any(
            note.startswith("min_effect = 1 in benchhouse.toml means 100%") for note in found.notes
        )
    assert configured('[check]\nmin_effect = "100%"').changes().notes == ()


def test_a_changelist_number_is_not_an_abbreviation():
    warehouse = configured('[[accept]]\nup_to = "400%"\nreason = "r"\ncommit = "1234"')
    add(
        warehouse,
        make_run(commit="1"),
        proposal({"a": 3}, commit="1234"),
        proposal({"a": 3}, commit="12345"),
    )
    assert (warehouse.check("1234").passed, warehouse.check("12345").passed) == (True, False)


def test_bare_check_needs_git(warehouse):
    with pytest.raises(UsageError, match="--commit"):
        warehouse.check()


def test_shards_of_uncommitted_edits_are_judged_together_and_the_last_try_counts(warehouse):
    def dirty(times, hour):
        return make_run(times, commit="c20", day=30 + hour / 24, commit_id={"dirty": True})

    add(warehouse, *noisy_history(BOTH), dirty({"a": 2}, 0), dirty({"b": 2}, 1))
    assert verdicts(warehouse.check("c20")) == {"a": "regressed", "b": "regressed"}
    add(warehouse, dirty({"b": 1}, 2))
    assert verdicts(warehouse.check("c20")) == {"a": "regressed", "b": "unchanged"}


def test_the_proposed_acceptance_covers_only_the_machine_that_moved(cli, warehouse):
    for machine, slowdown in (("a100", 1.3), ("h100", 1)):
        add(warehouse, *noisy_history({"a##[": 1}, machine=machine))
        add(warehouse, proposal({"a##[": slowdown}, machine=machine))
        add(warehouse, proposal({"a##[": 1.3}, machine=machine, commit="both"))
    assert "machine" not in tomllib.loads(pasted(cli, "both"))["accept"][0]
    Path("benchhouse.toml").write_text(pasted(cli, "pr"))
    check = Warehouse().check("both")
    assert {r.machine: r.verdict for r in check.results} == {
        "a100": "accepted",
        "h100": "regressed",
    }
    assert any('still has the reason "SAY WHY"' in note for note in check.notes)
