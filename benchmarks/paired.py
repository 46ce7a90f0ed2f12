"""Replay real series through `benchhouse ab` and `check --paired`, with their default settings.

The data is a folder with noise/gate.csv, which has suites of 100 series. Each start of the
benchmark command reports the next point of each series that it is asked for. A series is played
forwards and then backwards, so that it has no jump where it starts again.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from measure import Figure, report

HISTORY = 20
# The share of slowdowns of each size that must be `regressed`, and how many a suite gets of each.
TARGETS, SLOWED = {0.1: 0.9, 0.05: 0.75}, 4
# Each of these multiplies the n-th start's values. A hot runner is slower than the history was.
DISTURBANCES = {
    "a hot runner": lambda n, rng: 1.15 if n >= HISTORY else 1,
    "a drift": lambda n, rng: 1.01 ** max(n - HISTORY, 0),
    "an order effect": lambda n, rng: 1.05 if n % 2 else 1,
    "heavy tails": lambda n, rng: 1 + 0.01 * rng.paretovariate(1.2),
}
STARTS = 400
REPLAY = """
import os, re, sys
log = os.environ["REPLAY"] + "/log"
with open(os.environ["REPLAY"] + "/points") as file:
    values = file.readlines()[len(open(log).readlines())].split()
wanted = re.compile(sys.argv[2])
rows = [
    f"s{n},{float(value) * float(factor)}"
    for n, (value, factor) in enumerate(zip(values, open("factors")))
    if wanted.search(f"s{n}")
]
print("name,time_ms", *rows, sep="\\n", file=open(sys.argv[1], "w"))
print(len(rows), file=open(log, "a"))
"""
COMMAND = ["--", sys.executable, "-S", "replay.py", "{output}.csv", "{filter}"]


def load_suites(data):
    suites = defaultdict(lambda: defaultdict(dict))
    with (data / "noise" / "gate.csv").open() as file:
        for row in csv.DictReader(file):
            if row["role"] == "history":
                suites[row["suite"]][row["series"]][int(row["index"])] = float(row["value"])
    return [[[own[n] for n in sorted(own)] for own in suite.values()] for suite in suites.values()]


def trial(suite, slowdowns, rng, *, history, disturbance=lambda n, rng: 1):
    """Return whether the check was red, the numbers of the regressed series, and its cost."""
    with tempfile.TemporaryDirectory() as scratch:
        root, tree = Path(scratch), Path(scratch, "tree")
        tree.mkdir()
        cycles, offset = [s + s[-2:0:-1] for s in suite], rng.randrange(1000)
        points = [
            [cycle[(offset + n) % len(cycle)] * disturbance(n, rng) for cycle in cycles]
            for n in range(STARTS)
        ]
        (root / "points").write_text("".join(" ".join(map(str, p)) + "\n" for p in points))
        (root / "log").write_text("0\n" * HISTORY)
        (tree / "replay.py").write_text(REPLAY)

        def run(*arguments):
            variables = {**os.environ, "REPLAY": scratch, "BENCHHOUSE_WAREHOUSE": f"{root}/store"}
            done = subprocess.run(
                arguments, cwd=tree, env=variables, capture_output=True, text=True
            )
            if done.returncode > 1:
                sys.exit(done.stderr or done.stdout)
            return done

        def commit(changes):
            factors = (1 + changes.get(n, 0) for n in range(len(suite)))
            (tree / "factors").write_text("\n".join(map(str, factors)))
            run("git", "add", ".")
            identity = "-c", "user.name=trial", "-c", "user.email=trial@example.invalid"
            run("git", *identity, "commit", "--allow-empty", "--message=trial")
            return run("git", "rev-parse", "HEAD").stdout.strip()

        run("git", "init", "--initial-branch=main")
        commits = [commit({}) for _ in range(HISTORY if history else 1)]
        run("git", "checkout", "-b", "change")
        commit(slowdowns)
        ours = sys.executable, "-m", "benchhouse"
        if history:
            _write_history(root / "history.csv", commits, points)
            labels = "--suite=replay", "--machine=replay"
            run(*ours, "ingest", root / "history.csv", "--run-mode=cbuild", *labels)
            run(*ours, "run", f"--output={root}/head", *COMMAND)
            run(*ours, "ingest", root / "head", *labels)
            base = "--base=main", "--paired"
        done = run(
            *ours, *(("check", *base) if history else ("ab", "main")), "--format=json", *COMMAND
        )
        results = json.loads(done.stdout)["results"]
        if any(result["verdict"] == "new" for result in results):
            sys.exit("the check found no baseline")
        regressed = {int(r["benchmark"][1:]) for r in results if r["verdict"] == "regressed"}
        cost = sum(map(int, (root / "log").read_text().split())) / len(suite)
        return done.returncode == 1, regressed, cost


def _write_history(path, commits, points):
    rows = (
        f"s{n},{commits[day - 1]},2025-01-{day:02}T00:00:00Z,{value}"
        for day, values in enumerate(points[:HISTORY], 1)
        for n, value in enumerate(values)
    )
    path.write_text("\n".join(["name,commit,date,time_ms", *rows]))


def figures(suites, history, pool):
    name = "check --paired" if history else "ab"

    def trials(chosen, slowdowns=lambda suite, rng: {}, **options):
        def one(number):
            rng = random.Random(f"{name} {number}")
            changes = slowdowns(chosen[number], rng)
            return changes, *trial(chosen[number], changes, rng, history=history, **options)

        return list(zip(*pool.map(one, range(len(chosen))), strict=True))

    def some_slower(suite, rng):
        sizes = list(TARGETS) * SLOWED
        return dict(zip(rng.sample(range(len(suite)), len(sizes)), sizes, strict=True))

    _, red, _, cost = trials(suites)
    yield Figure(f"{name}: unchanged suites red, of {len(red)}", fmean(red), at_most=0.01)
    yield Figure(f"{name}: cost of an unchanged suite", fmean(cost), at_most=2.5 if history else 3)
    changes, _, found, _ = trials(suites, some_slower)
    for size, target in TARGETS.items():
        pairs = zip(changes, found, strict=True)
        caught = [n in own for slowed, own in pairs for n in slowed if slowed[n] == size]
        yield Figure(
            f"{name}: {size:.0%} slowdowns caught, of {len(caught)}", fmean(caught), at_least=target
        )
    few = suites[::5]
    for cause, disturbance in DISTURBANCES.items():
        _, red, _, _ = trials(few, disturbance=disturbance)
        yield Figure(f"{name}: red with {cause}, of {len(red)}", fmean(red), at_most=0.01)
    _, red, _, cost = trials(few, lambda suite, rng: dict.fromkeys(range(len(suite)), 0.1))
    yield Figure(f"{name}: red with every series slower, of {len(red)}", fmean(red), at_least=1)
    yield Figure(f"{name}: highest cost of those", max(cost), at_most=12)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--suites", type=int, help="use only this many suites")
    parser.add_argument("--only", choices=["ab", "check"], help="run only this command")
    options = parser.parse_args()
    suites, found = load_suites(options.data)[: options.suites], []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for command in [options.only] if options.only else ["ab", "check"]:
            for figure in figures(suites, command == "check", pool):
                print(f"{figure.name}: {figure.value:.3g}", file=sys.stderr)
                found.append(figure)
    report(found)


if __name__ == "__main__":
    main()
