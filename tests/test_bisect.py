import random
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

import pytest
from bisecting import make_history, noise, runs_made
from support import git, git_commit, rows, write

from benchhouse import BenchhouseError
from benchhouse.ingest.options import Labels
from benchhouse.warehouse.analysis.bisection import search
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.stats.bisection import confirm_step
from benchhouse.warehouse.store.batches import Store
from benchhouse.workflows.bisect import BisectOptions, bisect
from benchhouse.workflows.command import Command

pytestmark = pytest.mark.usefixtures("repository")


def bisect_without_storing(good, command, build=None, metric="wall_time", max_runs=150):
    """Storing each run takes most of a test's time, so tests of the search alone leave it out."""
    options = BisectOptions(
        benchmark="k",
        metric=metric,
        command=Command(arguments=command),
        build=build,
        build_mode=None,
        labels=Labels(),
        max_runs=max_runs,
        resume=False,
    )
    store = Store(Path("unused"))
    return bisect(store, Policy(), (good, "main"), options, lambda run: [], lambda line: None)


class SimulatedBench:
    def __init__(self, seed, step):
        self.culprit, self.step, self.noise = (
            random.Random(seed).randrange(1, 40),
            step,
            noise(seed),
        )
        self.runs, self.made = defaultdict(list), 0
        self.values = self.runs.__getitem__
        self.is_skipped = self.is_ready = lambda commit: False

    @property
    def runs_left(self):
        return 150 - self.made

    def confirm(self, before, after, step):
        pairs = ((self.measure(before), self.measure(after)) for _ in range(self.runs_left // 2))
        return confirm_step(step, pairs)

    def forget(self, commits):
        self.runs.clear()

    def measure(self, commit, required=False):
        self.made += 1
        self.runs[commit].append((1 + self.step * (commit >= self.culprit)) * next(self.noise))
        return self.runs[commit][-1]


@pytest.mark.parametrize(("step", "right", "named"), [(0.1, 98, 100), (0, 0, 2)])
def test_the_search_on_simulated_noise(step, right, named):
    benches = [SimulatedBench(seed, step) for seed in range(100)]
    results = [(search(range(40), bench, 0.02), bench.culprit) for bench in benches]
    hits = [r.candidates == (culprit,) for r, culprit in results if r.finish == "found"]
    runs, pairs = [b.made for b in benches], [r.confirmation.pairs for r, _ in results]
    print(f"{sum(hits)} right of {len(hits)}; medians: {median(runs)} runs, {median(pairs)} pairs")
    assert sum(hits) >= right
    assert len(hits) <= named


@pytest.mark.parametrize(
    ("step", "pair", "expected"),
    [
        ((1, 1.1), (2, 2.2), (True, 5)),
        ((1.1, 1), (1.1, 1), (True, 5)),
        ((0, 4), (0, 4), (True, 5)),
        ((-2, -1), (-2, -1), (True, 5)),
        ((1, 1.1), (1.1, 1.1), (False, 3)),
        ((1, 1.1), (1.1, 1), (False, 3)),
        ((1, 2), (1, 1.05), (False, 3)),
    ],
)
def test_a_few_pairs_decide_a_step_in_any_direction(step, pair, expected):
    tested = confirm_step(step, [pair] * 20)
    assert (tested.holds, tested.pairs) == expected


def with_script(command, old, new):
    """Run a changed copy of the script at every commit."""
    script = Path("bench.sh").read_text().replace(old, new)
    command[1] = str(write(script.encode(), "state/bench.sh").absolute())


def test_the_pairs_and_their_interval_are_reported(cli):
    # The search takes 6 runs. Two pairs that then show nothing make the test long enough.
    commits, command = make_history([1, 1.1])
    with_script(command, "level * $1", "(NR > 6 && NR < 11 ? 1 : level)")
    outcome = cli("bisect", *commits, "--benchmark", "k", "--", *command)
    line = re.search(r"confirmed in (\d+) pairs, 95% interval (.*)% to (.*)%", outcome.out)
    pairs, low, high = line.groups()
    assert int(pairs) == (runs_made() - 6) / 2
    assert 0 <= float(low) <= 10 <= float(high) < 15


def test_each_side_of_the_pairs_is_built_once_in_its_own_worktree():
    commits, command = make_history([1, 2])
    log = Path("state/log").absolute()
    with_script(command, "echo run", f'echo "run $PWD" >> {log}; echo run')
    found = bisect_without_storing(commits[0], command, f'echo "build $PWD" >> {log}')
    lines = log.read_text().splitlines()
    assert (found.commit_id, found.pairs, found.notes) == (commits[1], 5, ())
    assert [line.split()[0] for line in lines[-12:]] == ["run", "build", *["run"] * 10]
    assert sorted(Counter(lines[-10:]).values()) == [5, 5]
    assert len(git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize(
    "build",
    ["cp level {0}", "test -e mine -o ! -e {0} && touch mine && cp level {0}"],
    ids=["overwrites", "refuses"],
)
def test_a_build_that_installs_outside_the_worktree_is_confirmed_in_one(warehouse, build):
    commits, command = make_history([1, 2])
    installed = Path("state/installed").absolute()
    with_script(command, "cat level", f"cat {installed}")
    found = warehouse.bisect(*commits, command, benchmark="k", build=build.format(installed))
    assert (found.commit_id, found.change, found.runs) == (commits[1], 1, runs_made())
    assert "were run in one" in found.notes[0]
    stored = rows(warehouse, "SELECT DISTINCT commit_id, value FROM results ORDER BY value")
    assert stored == [(commits[0], 1), (commits[1], 2)]


@pytest.mark.parametrize(("limit", "pairs"), [(2, 0), (7, 0), (11, 0), (12, 3), (15, 4), (16, 5)])
def test_the_pairs_keep_to_the_limit_on_runs(limit, pairs):
    commits, command = make_history([1, 2])
    found = bisect_without_storing(commits[0], command, "true", max_runs=limit)
    assert (found.found, found.pairs, bool(found.notes)) == (pairs > 0, pairs, 0 < pairs < 5)
    assert found.runs == runs_made() <= limit


def test_runs_that_are_repeated_for_lack_of_memory_count_towards_the_limit():
    commits, command = make_history([1, 2])
    script = "import benchhouse, os, sys; print('out of memory'); os.system(' '.join(sys.argv[1:]))"
    script += "; benchhouse.Benchmark().measure(lambda: None, name='other', max_time=0.01)"
    command = [sys.executable, "-c", script, *command]
    found = bisect_without_storing(commits[0], command, max_runs=13)
    assert (found.runs, runs_made(), found.outcome) == (12, 12, "out of runs")


@pytest.mark.parametrize("build", [None, "true"])
def test_it_warns_when_all_commits_import_one_copy(monkeypatch, build):
    _, command = make_history([1])
    git("add", write(b"", "src/kernels/__init__.py"))
    good, _ = git_commit("good"), git_commit("bad")
    command = [sys.executable, "-Sc", "import os, sys; os.execvp('sh', sys.argv[1:])", *command]
    for path, warns in (Path("src").absolute(), True), ("src", False):
        monkeypatch.setenv("PYTHONPATH", str(path))
        found = bisect_without_storing(good, command, build)
        assert (found.outcome, "import kernels" in str(found.notes)) == ("no difference", warns)


def test_it_names_the_commit_and_leaves_the_checkout_alone(cli, warehouse):
    commits, command = make_history([1] * 23 + [1.1] * 17, noise(0))
    write(b"my edit", "level")
    outcome = cli("bisect", commits[0], "main", "--benchmark", "k", "--", *command)
    assert (outcome.status, outcome.out.splitlines()[0]) == (0, f"regressed at {commits[23]}: 23")
    assert (Path("level").read_text(), git("branch", "--show-current")) == ("my edit", "main")
    assert len(git("worktree", "list").splitlines()) == 1
    stored = "SELECT run_mode, count(*) FROM results GROUP BY 1"
    assert rows(warehouse, stored) == [("culprit", runs_made())]
    assert warehouse.info().batches < 8
    order = rows(warehouse, "SELECT commit_id FROM runs ORDER BY written_at LIMIT 6")
    assert order == [(commits[0],), (commits[-1],)] * 3


@pytest.mark.parametrize("cool_runs", [6, 8, 10])
def test_a_machine_that_slows_down_during_the_search_does_not_mislead_it(cool_runs):
    factors = (f * (1.06 if n >= cool_runs else 1) for n, f in enumerate(noise(0, 0.003, 0)))
    commits, command = make_history([1] * 23 + [1.06] * 17, factors)
    found = bisect_without_storing(commits[0], command)
    assert found.commit_id == commits[23]


def test_it_resumes_from_stored_runs(warehouse):
    commits, command = make_history([1] * 5 + [2] * 11)

    def attempt(**options):
        return warehouse.bisect(commits[0], "main", command, benchmark="k", **options)

    cut = attempt(max_runs=8)
    assert (cut.outcome, cut.commit_id, commits[5] in cut.candidates) == ("out of runs", None, True)
    rest, again = attempt(), attempt()
    assert (rest.commit_id, rest.reused_runs, rest.change) == (commits[5], 8, 1)
    assert (again.commit_id, again.runs, runs_made()) == (commits[5], 10, 18 + rest.runs)
    assert attempt(resume=False, max_runs=2).reused_runs == 0
    assert attempt(build="true", max_runs=2).reused_runs == 0


@pytest.mark.parametrize("build", ["sh build.sh", None])
def test_commits_that_do_not_build_are_skipped(build):
    commits, command = make_history([1, 1, None, None, None, 1, 0.5, 0.5])
    found = bisect_without_storing(commits[0], command, build)
    assert found.commit_id == commits[6]
    assert {*found.skipped} & {*commits[2:5]} == {*found.skipped} != set()


def test_a_culprit_among_broken_commits_is_not_guessed(cli):
    commits, command = make_history([1, 1, None, None, 2, 2])
    options = ["--benchmark", "k", "--build", "sh build.sh", "--format", "json"]
    for _ in range(2):
        outcome = cli("bisect", commits[0], "main", *options, "--", *command)
        assert (outcome.status, outcome.json["commit_id"]) == (3, None)
        assert outcome.json["candidates"] == commits[2:5]


def test_ends_that_do_not_differ_stop_it(cli):
    commits, command = make_history([1, 2, 1.001])
    outcome = cli("bisect", commits[0], "main", "--benchmark", "k", "--", *command)
    assert (outcome.status, runs_made()) == (3, 6)
    assert "do not clearly differ" in outcome.out


def test_it_follows_a_merge_into_its_branch():
    commits, command = make_history([1, 1])
    git("checkout", "-b", "side")
    git_commit("harmless")
    write(b"2", "level")
    git("add", "level")
    culprit = git_commit("slow")
    git_commit("harmless too")
    git("checkout", "main")
    git_commit("meanwhile")
    git("merge", "side", "-m", "merge")
    found = bisect_without_storing(commits[0], command)
    assert (found.commit_id, found.subject) == (culprit, "slow")
    assert "came in with the merge" in found.notes[0]
    for limit in (8, 9, found.runs - 4):
        before = runs_made()
        cut = bisect_without_storing(commits[0], command, "true", max_runs=limit)
        assert cut.runs == runs_made() - before <= limit
    assert cut.commit_id == culprit


def test_python_never_runs_another_commits_bytecode(warehouse, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    script = "import benchhouse, speed; benchhouse.Benchmark().report_benchmark(wall_time=speed.S)"
    write(script.encode(), "perf/bench.py")
    commits = []
    for seconds in (1, 2):
        write(f"S = {seconds}".encode(), "perf/speed.py")
        git("add", "perf")
        commits.append(git_commit("change"))
    monkeypatch.chdir("perf")
    found = warehouse.bisect(
        *commits,
        [sys.executable, "bench.py"],
        benchmark="Benchmark.report_benchmark",
        build="touch -t 202001010000 speed.py",
    )
    assert (found.commit_id, found.change) == (commits[1], 1)


@pytest.mark.parametrize(
    ("ends", "options", "message"),
    [
        (("main", "main~1"), {}, "not an ancestor"),
        (("nope", "main"), {}, "no commit 'nope'"),
        (("main~1", "main"), {"benchmark": "typo"}, "reported k, and no typo"),
        (("main~1", "main"), {"metric": "memory"}, "no finite memory"),
        (("main~1", "main"), {"build": "echo oops; false"}, "status 1\n  oops"),
    ],
)
def test_mistakes_are_explained(warehouse, ends, options, message):
    _, command = make_history([1, 2])
    with pytest.raises(BenchhouseError, match=message):
        warehouse.bisect(*ends, command, **{"benchmark": "k", **options})
    assert len(git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("factors", [None, noise(0, 0.01)], ids=["exact", "noisy"])
def test_the_step_found_has_the_direction_of_the_whole_range(factors):
    commits, command = make_history([1] * 3 + [1.6] * 7 + [1.1] * 21, factors)
    assert bisect_without_storing(commits[0], command).commit_id == commits[3]


def test_a_merge_is_blamed_for_what_its_branch_does_not_show():
    commits, command = make_history([1, 1])
    git("checkout", "-b", "side")
    git("add", write(b"0.9", "level"))
    git_commit("faster")
    git("checkout", "main")
    git("merge", "--no-ff", "--no-commit", "side")
    git("add", write(b"1.5", "level"))
    merge = git_commit("merge")
    assert bisect_without_storing(commits[0], command).commit_id == merge


def test_different_timing_methods_are_refused(warehouse):
    commits, command = make_history([1])
    script = Path("bench.sh").read_text().replace("wall_time", 'timing_method: \\"new\\" wall_time')
    git("add", write(script.encode(), "bench.sh"))
    git_commit("another timer")
    with pytest.raises(BenchhouseError, match=r"cannot be compared.* has new, in s"):
        warehouse.bisect(commits[0], "main", command, benchmark="k")


def test_a_metric_has_the_unit_and_direction_that_ingest_would_give_it():
    commits, command = make_history([1, 2])
    metric = r'metrics { name: \"held\" unit: \"KiB\" better: HIGHER value: " level " } wall_time'
    with_script(command, "wall_time", metric)
    found = bisect_without_storing(commits[0], command, metric="held")
    assert (found.before, found.after, found.unit, found.better) == (1024, 2048, "B", "higher")
