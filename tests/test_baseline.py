"""Which runs a commit is judged against, and where that is learnt from."""

import json
from pathlib import Path

import pytest
from support import add, git, git_commit, make_run, proposal, rows, write

from benchhouse import NotFoundError, Warehouse
from benchhouse.warehouse.analysis.check.baseline import BY_ANCESTRY, BY_BOTH, BY_TIME

LABELS = "SELECT commit_id, run_mode, base_commit_id, head_commit_id, branch FROM runs"


def baseline(warehouse, commit, **options):
    (found,) = warehouse.check(commit, **options).baselines
    return found.method, found.commit_id, found.runs


def test_without_git_it_is_the_main_branch_before_the_commit(warehouse):
    add(
        warehouse,
        *(make_run(commit=f"c{day}", day=day) for day in (1, 2, 3, 9)),
        make_run({"a": 5}, commit="c1", day=4, mode="culprit"),
        proposal({"a": 2}, commit="first push", day=4),
        proposal({"a": 2}, day=5),
    )
    check = warehouse.check("pr")
    assert (check.results[0].verdict, check.baselines[0].age_s) == ("regressed", 2 * 86_400)
    assert baseline(warehouse, "pr") == (BY_TIME, "c3", 3)
    assert baseline(warehouse, "c3") == baseline(warehouse, "pr", base="c2") == (BY_TIME, "c2", 2)
    with pytest.raises(NotFoundError, match="the base 'nope'"):
        warehouse.check("pr", base="nope")


def test_a_runs_own_base_is_used_or_said_to_be_unknown(warehouse):
    add(warehouse, make_run(), make_run(commit="c2", day=2))
    add(warehouse, proposal({"a": 1}), base="c1")
    add(warehouse, proposal({"a": 1}, commit="lost"), base="c0")
    assert baseline(warehouse, "pr") == (BY_TIME, "c1", 1)
    assert "c0 is not known" in warehouse.check("lost").notes[0]


def test_a_pending_changelist_is_judged_against_the_changelist_under_it(warehouse):
    add(warehouse, make_run(commit="100"))
    add(warehouse, proposal({"a": 2}, commit="100", commit_id={"pending_changelist": 7}))
    assert warehouse.check("100").results[0].change == 1


@pytest.fixture
def repository():
    """main has four commits. `topic` leaves it after the second."""
    git("init", "-b", "main")
    main = [git_commit(f"main {n}") for n in range(4)]
    git("checkout", "-b", "topic", main[1])
    return main, git_commit("topic")


def test_ancestry_beats_time_and_is_kept_for_where_there_is_no_git(
    warehouse, repository, monkeypatch
):
    main, topic = repository
    # Measured newest first, under short hashes. main got faster after the branch left it.
    times = [2, 2, 1, 1]
    add(
        warehouse, *(make_run({"a": times[n]}, commit=c[:8], day=9 - n) for n, c in enumerate(main))
    )
    add(warehouse, proposal({"a": 2}, commit=topic))
    assert baseline(warehouse, "HEAD") == (BY_ANCESTRY, main[1][:8], 2)
    assert baseline(warehouse, "topic", base="main") == (BY_ANCESTRY, main[3][:8], 4)
    warehouse.compact()
    Path("elsewhere/.git").mkdir(parents=True)
    monkeypatch.chdir("elsewhere")
    monkeypatch.setenv("PATH", "")
    assert warehouse.check(topic).passed
    assert baseline(warehouse, topic) == (BY_ANCESTRY, main[1][:8], 2)
    assert warehouse.query("history", benchmark="a").select("value").fetchall() == [
        (t,) for t in times
    ]


def test_a_base_that_has_moved_on_gives_way_to_the_fork_point_unless_insisted_on(
    warehouse, repository
):
    main, topic = repository
    add(warehouse, *(make_run(commit=commit) for commit in main))
    add(warehouse, proposal({"a": 1}), commit="HEAD", base="main")
    assert rows(warehouse, f"{LABELS} WHERE run_mode = 'presubmit'")[0][:3] == (
        topic,
        "presubmit",
        main[3],
    )
    assert baseline(warehouse, "HEAD") == (BY_ANCESTRY, main[1], 2)
    assert "not known to be an ancestor" in warehouse.check("HEAD", base="main").notes[0]


def test_check_takes_the_commit_and_a_missing_base_from_ci(cli, warehouse, monkeypatch):
    add(warehouse, make_run(), make_run({"a": 0.5}, commit="c2", day=2), proposal({"a": 1}))
    job = {"GITLAB_CI": "true", "CI_COMMIT_SHA": "pr", "CI_MERGE_REQUEST_IID": "7"}
    for name, value in (job | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": "c1"}).items():
        monkeypatch.setenv(name, value)
    assert cli("check", "--ci", "--format", "json").json["baselines"][0]["commit_id"] == "c1"


def test_ancestry_is_recorded_once(warehouse, repository):
    add(warehouse, make_run(commit=repository[1]))
    batches = warehouse.info().batches
    add(warehouse, make_run(commit=repository[1]))
    assert (warehouse.info().batches, len(rows(warehouse, "FROM commits"))) == (batches, 3)


def in_shallow_clone(monkeypatch, home, commit, action):
    git("branch", f"at-{commit}", commit, folder=home)
    git("clone", "--depth=1", "-b", f"at-{commit}", home.as_uri(), str(home / commit))
    monkeypatch.chdir(home / commit)
    return action(Warehouse(home / "bench-warehouse"))


@pytest.mark.parametrize(
    ("measured", "method"), [((0, 1, 2, 3), BY_ANCESTRY), ((0, 2, 3), BY_TIME)]
)
def test_clones_of_depth_one_add_up(repository, tmp_path, monkeypatch, measured, method):
    main, topic = repository
    for n in measured:
        run = make_run(commit=main[n], day=n + 1)
        in_shallow_clone(monkeypatch, tmp_path, main[n], lambda w, run=run: add(w, run))

    def judge(warehouse):
        add(warehouse, proposal({"a": 1}, commit=topic))
        return warehouse.check("HEAD").baselines[0]

    found = in_shallow_clone(monkeypatch, tmp_path, topic, judge)
    assert found.method == method
    assert method == BY_TIME or found.commit_id == main[1]


def test_history_goes_on_by_time_behind_a_gap(repository, tmp_path, monkeypatch):
    main, _ = repository
    add(Warehouse(), make_run(commit="ancient"))
    for n in (2, 3):
        run = make_run(commit=main[n], day=n + 1)
        in_shallow_clone(monkeypatch, tmp_path, main[n], lambda w, run=run: add(w, run))
    assert baseline(Warehouse(tmp_path / "bench-warehouse"), "HEAD") == (BY_BOTH, main[2], 2)


@pytest.fixture
def labelled(cli, warehouse, monkeypatch):
    def ingest(*flags, event=None, **variables):
        if event is not None:
            path = write(json.dumps(event).encode(), "event.json")
            variables |= {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_PATH": str(path)}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        outcome = cli("ingest", write(make_run(commit=None)), "--ci", *flags)
        return rows(warehouse, LABELS)[0] if outcome.status == 0 else outcome

    return ingest


@pytest.mark.parametrize(
    ("name", "ref", "wanted"),
    [
        ("push", "refs/heads/trunk", ("cbuild", None, None, "trunk")),
        ("schedule", "refs/heads/trunk", ("cbuild", None, None, "trunk")),
        ("push", "refs/heads/main", ("presubmit", None, None, "main")),
        ("push", "refs/tags/trunk", ("presubmit", None, None, None)),
        ("merge_group", "refs/heads/queue", ("presubmit", "below", None, None)),
    ],
)
def test_github_events(labelled, name, ref, wanted):
    event = {"repository": {"default_branch": "trunk"}, "merge_group": {"base_sha": "below"}}
    found = labelled(event=event, GITHUB_EVENT_NAME=name, GITHUB_REF=ref, GITHUB_SHA="abc")
    assert found == ("abc", *wanted)


@pytest.mark.parametrize("checked_out", ["merge", "head", "target"])
@pytest.mark.parametrize("name", ["pull_request", "pull_request_target"])
def test_github_pull_requests(labelled, repository, name, checked_out):
    main, topic = repository
    git("checkout", "--detach", "main")
    git("merge", "--no-ff", "-m", "trial", topic)
    merge = git("rev-parse", "HEAD")
    git("checkout", {"merge": merge, "head": topic, "target": "main"}[checked_out])
    # The event's base is stale: main has moved on since.
    event = {"pull_request": {"head": {"sha": topic}, "base": {"sha": main[2]}}}
    sha = merge if name == "pull_request" else main[3]
    found = labelled(event=event, GITHUB_EVENT_NAME=name, GITHUB_SHA=sha, GITHUB_HEAD_REF="topic")
    if checked_out == "head":
        assert found == (topic, "presubmit", main[1], topic, "topic")
    elif checked_out == "target" and name == "pull_request_target":
        assert (found.status, "has not checked out" in found.err) == (2, True)
    else:
        assert found == (merge, "presubmit", main[3], topic, "topic")


REQUEST = {"IID": "7", "DIFF_BASE_SHA": "fork", "SOURCE_BRANCH_NAME": "topic"}


@pytest.mark.parametrize(
    ("branch", "request_variables", "wanted"),
    [
        ("main", {}, ("cbuild", None, None, "main")),
        ("topic", {}, ("presubmit", None, None, "topic")),
        ("", REQUEST | {"TARGET_BRANCH_SHA": ""}, ("presubmit", "fork", "abc", "topic")),
        (
            "",
            REQUEST | {"TARGET_BRANCH_SHA": "tip", "SOURCE_BRANCH_SHA": "own"},
            ("presubmit", "tip", "own", "topic"),
        ),
    ],
)
def test_gitlab_pipelines(labelled, branch, request_variables, wanted):
    found = labelled(
        GITLAB_CI="true",
        CI_COMMIT_SHA="abc",
        CI_COMMIT_BEFORE_SHA="0" * 40,
        CI_DEFAULT_BRANCH="main",
        CI_COMMIT_BRANCH=branch,
        **{f"CI_MERGE_REQUEST_{name}": value for name, value in request_variables.items()},
    )
    assert found == ("abc", *wanted)


def test_flags_win_over_ci_and_no_ci_is_an_error(labelled):
    assert labelled().status == 2
    found = labelled("--run-mode", "culprit", GITLAB_CI="true", CI_COMMIT_SHA="abc")
    assert found[:2] == ("abc", "culprit")
