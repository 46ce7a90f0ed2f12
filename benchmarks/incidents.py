"""Plant causes in a real fleet's history, and see what `benchhouse incidents` makes of them.

The data is a folder with fleet/newton.csv.gz. Each cause slows the times of one family of
benchmarks, on two or three machines, from one commit on. A script chooses them, so the labels are
model-labelled. The history's own changes stay, and a later speed-up can really undo a cause.
"""

import argparse
import csv
import gzip
import math
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from measure import Figure, report

import benchhouse

CAUSES_IN_A_TRIAL, SHARE_REVERTED, SMALLEST, LARGEST = 4, 0.35, 1.1, 3
# A cause has this many runs of its family before it on each machine, and this many after it.
RUNS_BEFORE, RUNS_AFTER = 8, 3
# Another incident this near in time, of at least half the size, is the same cause told twice.
NEAR = timedelta(days=10)


class Cause(NamedTuple):
    family: str
    machines: list[str]
    factor: float
    begins: str
    ends: str | None

    def covers(self, benchmark, metric, machine):
        is_member = benchmark.startswith(self.family) and metric == "wall_time"
        return is_member and machine in self.machines

    def slows(self, row):
        is_on = self.begins <= row["date"] < (self.ends or "9")
        return (
            is_on and row["value"] and self.covers(row["benchmark"], row["metric"], row["machine"])
        )


def load(data):
    with gzip.open(data / "fleet" / "newton.csv.gz", "rt") as file:
        return list(csv.DictReader(file))


def choose_causes(rows, rng):
    """Causes in different modules. A family is a module or a class that is measured to the end."""
    dates = defaultdict(lambda: defaultdict(set))
    for row in rows:
        if row["metric"] == "wall_time" and row["status"] == "ok":
            parts = row["benchmark"].split(".")
            for family in parts[:2], parts[:3]:
                dates[".".join(family) + "."][row["machine"]].add(row["date"])
    commits, causes = sorted({row["date"] for row in rows}), {}
    while len(causes) < CAUSES_IN_A_TRIAL:
        family, place = rng.choice(sorted(dates)), rng.randrange(len(commits))
        end = place + rng.randint(10, 60) if rng.random() < SHARE_REVERTED else None
        if end and end >= len(commits):
            continue
        begins, ends = commits[place], end and commits[end]
        machines = [
            machine
            for machine, own in sorted(dates[family].items())
            if sum(date < begins for date in own) >= RUNS_BEFORE
            and sum(date >= (ends or begins) for date in own) >= RUNS_AFTER
            and max(own) >= commits[-10]
        ]
        if len(machines) >= 2:
            machines = rng.sample(machines, rng.randint(2, len(machines)))
            factor = math.exp(rng.uniform(math.log(SMALLEST), math.log(LARGEST)))
            causes.setdefault(family.split(".")[1], Cause(family, machines, factor, begins, ends))
    return list(causes.values())


def planted(rows, causes):
    for row in rows:
        factor = math.prod(cause.factor for cause in causes if cause.slows(row))
        yield row | {"value": float(row["value"]) * factor} if factor != 1 else row


def ingest(rows, warehouse):
    rows = list(rows)
    with tempfile.TemporaryDirectory() as scratch:
        with (path := Path(scratch, "fleet.csv")).open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0].keys())
            writer.writeheader()
            writer.writerows(rows)
        warehouse.ingest(path)
    return warehouse


def open_incidents_of(cause, incidents):
    """The open incidents that tell of a cause, each with whether its range holds the commit."""
    begins, found = datetime.fromisoformat(cause.begins), []
    for incident in incidents:
        sizes = [
            math.log1p(row.change)
            for row in incident.series
            if cause.covers(*_names(row)) and row.change
        ]
        is_near = incident.previous_time - NEAR < begins < incident.time + NEAR
        if (
            incident.state == "open"
            and is_near
            and max(sizes, default=0) >= math.log(cause.factor) / 2
        ):
            found.append((incident, incident.previous_time < begins <= incident.time))
    return found


def outcome(cause, incidents, untouched):
    """For a lasting cause, whether it is told rightly. For a reverted one, whether it is open."""
    natural = [i for i in untouched if any(cause.covers(*_names(row)) for row in i.series)]
    holds = [
        holds
        for incident, holds in open_incidents_of(cause, incidents)
        if (holds and incident.kind == "step") or not any(_is_same(i, incident) for i in natural)
    ]
    return bool(holds) if cause.ends else holds == [True]


def really_lasts(cause, rows):
    """Whether the raw values of most of its series still end at least half of it higher."""
    values, last_month = defaultdict(list), max(row["date"] for row in rows)[:7]
    for row in sorted(rows, key=lambda row: row["date"]):
        if row["value"] and cause.covers(row["benchmark"], row["metric"], row["machine"]):
            values[row["benchmark"], row["machine"]].append((row["date"], float(row["value"])))
    rises = [
        math.log(median(value for _, value in own[-3:]) * cause.factor / median(before[-5:]))
        for own in values.values()
        if own[-1][0] >= last_month and (before := [v for date, v in own if date < cause.begins])
    ]
    return bool(rises) and median(rises) >= math.log(cause.factor) / 2


def _names(row):
    return row.benchmark, row.metric, row.machine


def planted_figures(rows, folder, trials, seed):
    untouched = ingest(rows, benchhouse.Warehouse(folder / "untouched")).incidents().incidents
    lasting, all_kept, reverted = [], [], []
    for trial in range(seed, seed + trials):
        causes = choose_causes(rows, random.Random(trial))
        warehouse = ingest(planted(rows, causes), benchhouse.Warehouse(folder / str(trial)))
        incidents = warehouse.incidents().incidents
        for cause in causes:
            result = outcome(cause, incidents, untouched)
            (reverted if cause.ends else all_kept).append(result)
            lasting += [result] if not cause.ends and really_lasts(cause, rows) else []
    name = f"lasting causes that are one open incident in the right range, of {len(lasting)}"
    yield Figure(name, fmean(lasting), at_least=0.9)
    yield Figure(
        f"the same with those that real speed-ups undid, of {len(all_kept)}", fmean(all_kept)
    )
    yield Figure(f"reverted causes still open, of {len(reverted)}", fmean(reverted), at_most=0.05)


def id_figures(rows, folder, seed):
    """Add the last month a run at a time. An incident is known by its series and its range."""
    causes = choose_causes(rows, random.Random(seed))
    rows = list(planted(rows, causes))
    month = (datetime.fromisoformat(max(row["date"] for row in rows)) - timedelta(30)).isoformat()
    runs = defaultdict(list)
    for row in rows:
        runs[(row["date"], row["machine"]) if row["date"] > month else ("", "")].append(row)
    warehouse = benchhouse.Warehouse(folder / "growing")
    answers = [ingest(own, warehouse).incidents().incidents for _, own in sorted(runs.items())]
    by_id = [{incident.id: incident for incident in answer} for answer in answers]
    kept = changed = vanished = 0
    for earlier, current in pairwise(by_id):
        new = [incident for name, incident in current.items() if name not in earlier]
        for name, old in earlier.items():
            kept += name in current
            vanished += name not in current
            changed += name not in current and any(_is_same(old, own) for own in new)
    name = f"ids that changed over {len(runs) - 1} runs, against {kept:,} kept"
    yield Figure(name, changed, at_most=0)
    yield Figure("incidents that vanished or joined another", vanished)
    lasted = [all(i.id in own and _is_same(i, own[i.id]) for own in by_id) for i in answers[0][:20]]
    yield Figure("of the first 20, those with their id after every run", sum(lasted), at_least=20)


def _is_same(old, new):
    shared = {row.key for row in old.series} & {row.key for row in new.series}
    overlaps = old.previous_time < new.time and new.previous_time < old.time
    return bool(shared) and overlaps and (old.verdict, old.kind) == (new.verdict, new.kind)


def speed_figures(warehouse):
    seconds = defaultdict(list)
    for command in ["changes", "incidents"] * 5:
        began = time.perf_counter()
        arguments = [sys.executable, "-m", "benchhouse", command, f"--warehouse={warehouse}"]
        lines = subprocess.run(arguments, capture_output=True, check=True).stdout.splitlines()
        seconds[command].append(time.perf_counter() - began)
    ratio = median(seconds["incidents"]) / median(seconds["changes"])
    yield Figure("time of incidents over that of changes", ratio, at_most=1.5)
    yield Figure("lines printed", len(lines), at_most=60)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seed", type=int, default=2000, help="the rules were tuned below 2000")
    options = parser.parse_args()
    rows = load(options.data)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        report(
            [
                *planted_figures(rows, folder, options.trials, options.seed),
                *id_figures(rows, folder, options.seed),
                *speed_figures(folder / "untouched"),
            ]
        )


if __name__ == "__main__":
    main()
