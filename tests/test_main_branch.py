"""Only the main branch forms history: how a run's mode and commit are decided on the way in."""

import json
import os
from contextlib import chdir
from pathlib import Path

import pytest
from support import add, configured, encode, git, git_commit, make_run, rows, stored, write

import benchhouse
from benchhouse import git as clone

MEASURE = "--", "sh", "-c", 'echo \'entry {name: "a" wall_time: 1}\' > "$TEST_REPORT_FILE_PREFIX"a'


def run_on(commit, branch="", **fields):
    return make_run(commit=None, commit_id={"hash": commit, "branch": branch, **fields})


def modes(warehouse):
    return [run.run_mode or "cbuild" for run in stored(warehouse)]


def is_main(commit, branch=""):
    return clone.mainline().why_outside(commit, branch) is None


@pytest.fixture
def commits(repository):
    """An old and a new commit on main, and one on the branch `feature`, which is checked out."""
    old, new = git_commit("old"), git_commit("new")
    git("checkout", "-b", "feature")
    return old, new, git_commit("proposed")


@pytest.fixture
def refused(commits, monkeypatch):
    """This variable makes git treat the repository as another user's."""
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.mark.parametrize(
    ("fields", "mode"),
    [
        *(({"branch": name}, "cbuild") for name in ("", "master", "refs/heads/main")),
        *(({"branch": name}, "cbuild") for name in ("origin/trunk", "(detached head)", "HEAD")),
        *(({"branch": name}, "presubmit") for name in ("feature", "fix/main", "refs/pull/1/merge")),
        ({"branch": "main", "dirty": True}, "presubmit"),
        ({"snapshot": "s1"}, "presubmit"),
        ({"pending_changelist": 7}, "presubmit"),
    ],
)
def test_without_git_the_file_decides(warehouse, fields, mode):
    summary = add(warehouse, run_on("abcdef12", **fields))
    assert modes(warehouse) == [mode]
    assert any("--run-mode cbuild" in line for line in summary.warnings) == (mode == "presubmit")


def test_a_setting_names_the_main_branches():
    warehouse = configured('[ingest]\nmain_branches = ["develop", "release/*"]')
    for branch in ("develop", "release/2", "main"):
        add(warehouse, make_run(), branch=branch)
    found = rows(warehouse, "SELECT branch FROM runs WHERE run_mode = 'presubmit'")
    assert found == [("main",)]


def test_a_stated_mode_is_kept_and_replaces_an_inferred_one(warehouse):
    edited = run_on("abcdef12", dirty=True)
    add(warehouse, edited)
    assert add(warehouse, edited, run_mode="cbuild").replaced == 1
    edited.run_mode = "presubmit"
    add(warehouse, edited)
    found = rows(warehouse, "SELECT run_mode, snapshot FROM runs ORDER BY ALL")
    assert found == [("cbuild", None), ("presubmit", None)]


def test_each_dirty_run_has_a_snapshot_of_its_own_in_any_encoding(warehouse):
    one, other = (make_run({"a": t}, commit_id={"dirty": True}) for t in (1.0, 2.0))
    assert add(warehouse, one, encode(one, "json"), other).added == 2
    assert len({run.commit_id.snapshot for run in stored(warehouse)}) == 2
    assert warehouse.ingest(warehouse.export("exported")).added == 0


def test_git_outranks_the_name_of_the_branch(commits):
    old, new, proposed = commits
    assert is_main(old[:8]) and is_main(new, "feature") and is_main("f" * 40, "main")
    assert not (is_main(proposed[:8]) or is_main(proposed, "main") or is_main("f" * 40, "feature"))
    assert clone.main_branch_tip() == new
    assert clone.main_branch_tip(["feat*"]) == proposed


def test_a_main_branch_with_another_name(commits):
    git("branch", "-m", "main", "develop")
    assert is_main(commits[1], "develop") and not is_main(commits[2])
    git("branch", "-D", "develop")
    assert is_main(commits[2], "feature")


def test_a_clone_follows_the_default_branch_of_its_remote_and_its_own_commits(commits):
    git("checkout", "-b", "develop", commits[0])
    git("clone", ".", "copy")
    with chdir("copy"):
        ahead = git_commit("not pushed")
        assert is_main(ahead, "develop") and not is_main(commits[1], "main")
        assert clone.main_branch_tip() == ahead


def test_a_shallow_clone_says_only_what_it_can_know(commits):
    old, _, proposed = commits
    git("branch", "released", old)
    git("checkout", "main")
    shallow = ["clone", "--depth=1", Path.cwd().as_uri()]
    git(*shallow, "--no-single-branch", "all")
    git(*shallow, "--branch=feature", "one")
    with chdir("all"):
        assert is_main(old) and not is_main(proposed)
    with chdir("one"):
        assert not is_main(proposed, "feature") and clone.main_branch_tip() is None


def test_a_file_is_stored_once_inside_and_outside_the_clone_and_after_a_merge(
    warehouse, commits, tmp_path_factory
):
    path, outside = write(make_run(commit=None)).absolute(), tmp_path_factory.mktemp("outside")

    def modes_after_ingest(folder):
        with chdir(folder):
            warehouse.ingest(path, commit=commits[2])
        return modes(warehouse)

    assert modes_after_ingest(outside) == ["cbuild"]
    assert modes_after_ingest(".") == modes_after_ingest(outside) == ["presubmit"]
    git("branch", "--force", "main", "feature")
    assert modes_after_ingest(".") == modes_after_ingest(outside) == ["cbuild"]


def test_run_follows_the_same_rule(cli, commits):
    for place, mode in [
        ("feature", "presubmit"),
        (commits[2], "presubmit"),
        (commits[0], "cbuild"),
    ]:
        git("checkout", place)
        outcome = cli("run", *MEASURE)
        run = benchhouse.TestResults.FromString(Path(outcome.out.strip()).read_bytes())
        assert (run.run_mode, "forms no history" in outcome.err) == (mode, mode == "presubmit")
    assert f"{commits[0][:10]} is checked out" in cli("run", "--commit", "main", *MEASURE).err


@pytest.mark.usefixtures("refused")
def test_a_refused_checkout_is_named_and_labels_given_outright_still_work(cli, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_SHA", "a" * 40)
    monkeypatch.delenv("GITHUB_EVENT_PATH", raising=False)
    monkeypatch.setenv("GITHUB_EVENT_NAME", "issue_comment")
    path, outright = write(make_run()), ["--commit", "b" * 40, "--run-mode", "cbuild"]
    for arguments in ["ingest", path, "--ci"], ["ingest", path, "--commit=HEAD"], ["run", *MEASURE]:
        outcome = cli(*arguments)
        assert outcome.status == 3 and "dubious ownership" in outcome.err
    assert cli("ingest", path, *outright).status == cli("run", *outright, *MEASURE).status == 0
    assert "dubious ownership" in cli("ingest", path).err


def test_a_clash_of_commits_is_named(warehouse):
    own, other = "feedc0de" * 5, "0123abcd" * 5
    path = write(make_run(commit=own), f"{other}/run.pb")
    for labels in {"commit": other}, {"path_pattern": "{commit}/*"}:
        (warning,) = warehouse.ingest(path, **labels).warnings
        assert own[:10] in warning and other[:10] in warning
    assert warehouse.ingest(path, commit=own[:8]).warnings == ()


def test_a_pull_requests_head_does_not_clash_with_its_trial_merge(warehouse, monkeypatch):
    head = "feedc0de" * 5
    event = write(json.dumps({"pull_request": {"head": {"sha": head}}}).encode())
    job = {"ACTIONS": "true", "EVENT_NAME": "pull_request", "SHA": "a" * 40, "EVENT_PATH": event}
    for name, value in job.items():
        monkeypatch.setenv(f"GITHUB_{name}", str(value))
    assert add(warehouse, make_run(commit=head), ci=True).warnings == ()
    assert "names the commit" in add(warehouse, make_run(commit="b" * 40), ci=True).warnings[0]
