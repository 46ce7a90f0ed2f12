"""Measure how well `check` and `changes` tell regressions from noise, with default settings.

The scenarios and the mixed noise are judged in memory. Every other figure goes through result
files, ingest and the public Warehouse methods. The real series are
not part of the project: pass the folder that holds `noise/` and `tensorflow/`.
The method was tuned on the series in `noise/`, so their figures are optimistic.
"""

import argparse
import csv
import json
import runpy
import tempfile
from collections import defaultdict
from itertools import count
from pathlib import Path

import numpy as np
from histories import ingest_runs
from measure import Figure, report
from scenarios import OUTCOMES, SCENARIOS, outcomes, verdicts

from benchhouse import Warehouse


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def with_verdicts(check, *verdicts):
    return [result.benchmark for result in check.results if result.verdict in verdicts]


def real_gate(folder, new_warehouse, score_gate):
    suites = defaultdict(lambda: defaultdict(dict))
    for row in read(folder / "gate.csv"):
        step = "candidate" if row["role"] != "history" else int(row["index"])
        suites[row["suite"]][step][row["series"]] = float(row["value"])
    for row in read(folder / "gate_rerun.csv"):
        suites[row["suite"]]["rerun"][row["series"]] = float(row["value"])
    failed, flagged, confirmed = [], [], []
    for suite, steps in suites.items():
        warehouse, candidate, rerun = new_warehouse(), steps.pop("candidate"), steps.pop("rerun")
        history = [(f"c{index}", "cbuild", index, times) for index, times in steps.items()]
        ingest_runs(warehouse, [*history, ("head", "presubmit", 100, candidate)])
        first = warehouse.check("head")
        failed += [(suite, name) for name in with_verdicts(first, "regressed")]
        flagged += [(suite, name) for name in with_verdicts(first, "regressed", "suspect")]
        ingest_runs(warehouse, [("head", "presubmit", 101, rerun)])
        confirmed += [(suite, name) for name in with_verdicts(warehouse.check("head"), "regressed")]
    truth = {
        (r["suite"], r["series"]): float(r["true_change"]) for r in read(folder / "gate_truth.csv")
    }
    failed, flagged, confirmed = (
        score_gate(truth, found) for found in (failed, flagged, confirmed)
    )
    return [
        Figure(
            "real noise, one run: unchanged suites failed", failed["aa_alarm_share"], at_most=0.1
        ),
        Figure("real noise, one run: recall of regressed", failed["recall"], at_least=0.15),
        Figure("real noise, one run: F1 of regressed and suspect", flagged["f1"], at_least=0.62),
        Figure(
            "real noise, two runs: unchanged suites failed",
            confirmed["aa_alarm_share"],
            at_most=0.1,
        ),
        Figure("real noise, two runs: recall of regressed", confirmed["recall"], at_least=0.37),
    ]


def real_history(folder, new_warehouse, score_history):
    commits = defaultdict(dict)
    for row in read(folder / "history.csv"):
        commits[int(row["index"])][row["series"]] = float(row["value"])
    # The series overlap in time, but `changes` looks at each alone, so one warehouse will do.
    warehouse = new_warehouse()
    ingest_runs(warehouse, [(f"c{n}", "cbuild", n, times) for n, times in commits.items()])
    found = [(step.benchmark, int(step.commit_id[1:])) for step in warehouse.changes().changes]
    truth = [(row["series"], int(row["index"])) for row in read(folder / "history_truth.csv")]
    score = score_history(truth, found)
    return [
        Figure("real history: F1", score["f1"], at_least=0.75),
        Figure("real history: precision", score["precision"], at_least=0.85),
    ]


def normal_noise(new_warehouse, histories=10, unchanged=10, size=3000):
    rng = np.random.default_rng(0)
    failed, few, every = [], [], []
    for _ in range(histories):
        warehouse, levels = new_warehouse(), rng.lognormal(-8, 1, size)

        def run(slower=0, levels=levels):
            factors = np.where(np.arange(size) < slower, 1.1, 1) * rng.normal(1, 0.01, size)
            return dict(enumerate((levels * factors).tolist()))

        heads = {f"same{n}": run() for n in range(unchanged)} | {"few": run(30), "all": run(size)}
        runs = [(f"c{n}", "cbuild", n, run()) for n in range(30)]
        ingest_runs(warehouse, runs + [(c, "presubmit", 50, times) for c, times in heads.items()])
        failed += [not warehouse.check(f"same{n}").passed for n in range(unchanged)]
        few.append(
            sum(int(n) < 30 for n in with_verdicts(warehouse.check("few"), "regressed")) / 30
        )
        every.append(len(with_verdicts(warehouse.check("all"), "regressed")) / size)
    return [
        Figure(
            "normal noise: unchanged commits failed",
            np.mean(failed),
            at_most=0.05,
        ),
        Figure("normal noise: 10% slowdowns regressed, 30 at once", np.mean(few), at_least=0.95),
        Figure("normal noise: 10% slowdowns regressed, all at once", np.mean(every), at_least=0.95),
    ]


def scenarios(trials=100):
    for name, scenario in SCENARIOS.items():
        rng = np.random.default_rng(0)
        shares = np.mean([outcomes(*scenario(rng)) for _ in range(trials)], axis=0)
        for outcome, share in zip(OUTCOMES, shares, strict=True):
            yield Figure(f"{name}: {outcome}", share)


def mixed_noise(histories=100, size=1000, slowed=8):
    """Each history has 60 runs, and then one commit: as it is, and with quiet series slowed."""
    rng, kind = np.random.default_rng(0), np.arange(size) % 20
    spread = np.select([kind < 14, kind < 19], [0.005, 0.02], 0.05)
    draws = {
        "a few series with outliers": lambda: (
            rng.normal(0, spread) + 0.3 * (kind == 19) * (rng.random(size) < 0.02)
        ),
        "heavy tails": lambda: spread * rng.standard_t(4, size),
    }
    for name, draw in draws.items():
        failed, caught, wrong = [], [], []
        for _ in range(histories):
            history, head = np.hsplit(np.column_stack([draw() for _ in range(61)]), [60])
            failed.append(any(verdicts(history, head) == "regressed"))
            head[:slowed] += np.log(1.05)
            found = verdicts(history, head) == "regressed"
            caught.append(found[:slowed].mean())
            wrong.append(found[slowed:].sum())
        yield Figure(f"{name}: unchanged commits failed", np.mean(failed), at_most=0.05)
        yield Figure(f"{name}: 5% slowdowns of quiet series regressed", np.mean(caught))
        yield Figure(f"{name}: other series regressed with them", np.mean(wrong))


def short_histories(name, suites, new_warehouse, slowed=3):
    """Judge the last run of each suite against the 1, 3 or 7 before it, as it is and slowed."""
    rng = np.random.default_rng(0)
    for length in (1, 3, 7):
        failed, caught = [], defaultdict(list)
        for values in suites:
            *history, head = values[:, -length - 1 :].T
            chosen = rng.permutation(len(head)) < slowed
            runs = [(f"c{n}", "cbuild", n, dict(enumerate(own))) for n, own in enumerate(history)]
            for factor in (1, 1.3, 2):
                times = dict(enumerate(np.where(chosen, factor * head, head)))
                runs.append((f"{factor}x", "presubmit", 50, times))
            ingest_runs(warehouse := new_warehouse(), runs)
            failed.append(not warehouse.check("1x").passed)
            for factor in (1.3, 2):
                found = with_verdicts(warehouse.check(f"{factor}x"), "regressed")
                caught[factor].append(chosen[np.array(found, int)].sum() / slowed)
        title = f"{name}, history of {length}"
        yield Figure(f"{title}: unchanged suites failed", np.mean(failed))
        for factor, shares in caught.items():
            yield Figure(f"{title}: {factor}x slowdowns regressed", np.mean(shares))


def simulated_suites(suites=40, size=100):
    spread = np.resize([0.01, 0.01, 0.02, 0.05], size)[:, None]
    return np.random.default_rng(0).lognormal(0, spread, (suites, size, 8))


def real_suites(folder):
    suites = defaultdict(lambda: defaultdict(list))
    for row in sorted(read(folder / "gate.csv"), key=lambda row: int(row["index"])):
        if row["role"] == "history":
            suites[row["suite"]][row["series"]].append(float(row["value"]))
    return [np.array(list(series.values())) for series in suites.values()]


def tensorflow(folder, new_warehouse):
    warehouse, expected = new_warehouse(), json.loads((folder / "expected.json").read_text())
    warehouse.ingest(folder / "results" / "binary")
    slower, same = (
        warehouse.check(expected[f"results/binary/{name}.pb"]["values"]["commit_id"]["hash"])
        for name in ("presubmit_matmul_1p5x", "presubmit_same_work")
    )
    caught = "KernelBenchmark.benchmark_matmul" in with_verdicts(slower, "regressed", "suspect")
    return [
        Figure("TensorFlow: the 1.5x matmul is at least suspect", caught, at_least=1),
        Figure("TensorFlow: the unchanged presubmit passes", same.passed, at_least=1),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="?", help="without it, only simulated noise is run"
    )
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        numbers = count()

        def new_warehouse():
            return Warehouse(Path(scratch, str(next(numbers))))

        figures = [*normal_noise(new_warehouse), *mixed_noise(), *scenarios()]
        figures += short_histories("normal noise", simulated_suites(), new_warehouse)
        if data:
            scorer = runpy.run_path(str(data / "noise" / "score.py"))
            figures += real_gate(data / "noise", new_warehouse, scorer["score_gate"])
            figures += real_history(data / "noise", new_warehouse, scorer["score_history"])
            figures += short_histories("real noise", real_suites(data / "noise"), new_warehouse)
            figures += tensorflow(data / "tensorflow", new_warehouse)
    report(figures)


if __name__ == "__main__":
    main()
