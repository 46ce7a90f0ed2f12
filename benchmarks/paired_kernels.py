"""Run `benchhouse ab` and `asv continuous` on real CPU kernels, beside two bursty busy processes.

Each trial compares a base with three heads: an equal one, and two in which one kernel has a tenth
or a twentieth more work. The kernel changes from trial to trial. Both tools have their default
settings. Since asv ignores changes under 10% by default, its results are also judged at 2%, which
is benchhouse's default. asv is installed with pip into a temporary environment.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from measure import Figure, report

KERNELS = "arithmetic", "digest", "compress", "serialise"
# The extra work of a head, and the share of trials in which it must be caught.
TARGETS = {0.1: 19 / 20, 0.05: 16 / 20}
OURS, ASV, ASV_AT_OURS = "benchhouse ab", "asv continuous", "asv at 2%"
KERNELS_FILE = """
import hashlib, json, random, zlib

WORK = {work}

def arithmetic():
    numbers = [n % 100 for n in range(round(20_000 * WORK["arithmetic"]))]
    return lambda: sum(n * n % 7 for n in numbers)

def digest():
    data = random.Random(0).randbytes(round(1_000_000 * WORK["digest"]))
    return lambda: hashlib.sha256(data).digest()

def compress():
    data = bytes(random.Random(0).choices(b"acgt", k=1000))
    blocks = [data] * round(40 * WORK["compress"])
    return lambda: [zlib.compress(block) for block in blocks]

def serialise():
    rows = [dict(id=n % 100, name="row", value=0.5) for n in range(round(2000 * WORK["serialise"]))]
    return lambda: json.dumps(rows)
"""
OUR_SUITE = f"""
import kernels
from benchhouse import Benchmark, main

class Kernels(Benchmark):
    def benchmark_all(self):
        for name in {KERNELS}:
            self.measure(getattr(kernels, name)(), name=name)

main()
"""
ASV_SUITE = f"""
import kernels

class Kernels:
    params = {list(KERNELS)}

    def setup(self, name):
        self.call = getattr(kernels, name)()

    def time_all(self, name):
        self.call()
"""
# The project is one file, so asv has nothing to build.
INSTALL = (
    "import shutil, sys, sysconfig; shutil.copy(sys.argv[1], sysconfig.get_paths()['purelib'])"
)
ASV_SETTINGS = {
    "version": 1,
    "project": "kernels",
    "repo": ".",
    "branches": ["main"],
    "environment_type": "virtualenv",
    "build_command": [],
    "install_command": [f'python -c "{INSTALL}" {{build_dir}}/kernels.py'],
    "uninstall_command": [],
}
NEIGHBOUR = """
import os, random, time
parent, memory = os.getppid(), bytearray(8_000_000)
while os.getppid() == parent:
    end = time.monotonic() + random.uniform(0.05, 1.5)
    while time.monotonic() < end:
        memory[:] = memory[::-1]
    time.sleep(random.uniform(0.05, 1.5))
"""


def run(folder, *arguments, statuses=(0,)):
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in statuses:
        sys.exit(f"{arguments} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def commit(project, slowed=None, extra=0.0):
    work = {name: 1 + extra * (name == slowed) for name in KERNELS}
    (project / "kernels.py").write_text(KERNELS_FILE.format(work=work))
    run(project, "git", "add", "kernels.py", "suite.py")
    who = "-c", "user.name=trial", "-c", "user.email=trial@example.com"
    run(project, "git", *who, "commit", "--allow-empty", "-m", f"Add {extra} to {slowed}")
    return run(project, "git", "rev-parse", "HEAD").strip()


def make_project(project):
    (project / "benchmarks").mkdir(parents=True)
    (project / "benchmarks/__init__.py").write_text(ASV_SUITE)
    (project / "asv.conf.json").write_text(json.dumps(ASV_SETTINGS))
    (project / "suite.py").write_text(OUR_SUITE)
    run(project, "git", "init", "--initial-branch=main")
    return commit(project)


def install_asv(folder, project):
    """Return the start of an asv command. Its environment is built here, outside the timing."""
    run(folder, sys.executable, "-m", "venv", "asv")
    run(folder, folder / "asv/bin/python", "-m", "pip", "install", "asv")
    program = folder / "asv/bin/asv"
    run(project, "env", "-u", "PYTHONPATH", program, "setup", statuses=(0, 1))  # 1 on success
    # asv describes the machine in a file in the home folder.
    asv = "env", "-u", "PYTHONPATH", f"HOME={folder}", program
    run(project, *asv, "machine", "--yes")
    return asv


def ours(project, base, head):
    """Return each kernel that fails the check, with its verdict."""
    ab = sys.executable, "-m", "benchhouse", "ab", base, head, "--format", "json"
    check = json.loads(run(project, *ab, "--", sys.executable, "suite.py", statuses=(0, 1)))
    failing = (row for row in check["results"] if row["verdict"] in check["failing_verdicts"])
    return {(row["benchmark"].removeprefix("Kernels."), row["verdict"]) for row in failing}


def slower_in(table):
    """Read the kernels that one of asv's tables marks as slower."""
    if "failed" in table:
        sys.exit(f"asv could not run a benchmark:\n{table}")
    rows = [line for line in table.splitlines() if line.startswith("| +")]
    return {(name, "regressed") for name in KERNELS if any(name in row for row in rows)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--no-asv", action="store_true", help="run only benchhouse")
    options = parser.parse_args()
    caught, false_alarms, seconds = Counter(), Counter(), Counter()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        project = folder / "project"
        base = make_project(project)
        asv = None if options.no_asv else install_asv(folder, project)
        for _ in range(2):
            neighbour = stack.enter_context(subprocess.Popen([sys.executable, "-c", NEIGHBOUR]))
            stack.callback(neighbour.kill)
        for trial in range(options.trials):
            for extra in 0, *TARGETS:
                slowed = KERNELS[trial % len(KERNELS)] if extra else None
                head = commit(project, slowed, extra)
                began = time.monotonic()
                found = {OURS: ours(project, base, head)}
                seconds[OURS, extra] += time.monotonic() - began
                if asv:
                    began = time.monotonic()
                    table = run(project, *asv, "continuous", base, head, statuses=(0, 1))
                    seconds[ASV, extra] += time.monotonic() - began
                    found[ASV] = slower_in(table)
                    table = run(project, *asv, "compare", "--factor", "1.02", base, head)
                    found[ASV_AT_OURS] = slower_in(table)
                for tool, failing in found.items():
                    caught[tool, extra] += (slowed, "regressed") in failing
                    false_alarms[tool, bool(extra)] += bool(failing - {(slowed, "regressed")})
                print(f"trial {trial + 1}, {extra:.0%} more in {slowed}: {found}", file=sys.stderr)
    print(f"{options.trials} trials")
    report(list(figures(list(found), options.trials, caught, false_alarms, seconds)))


def figures(tools, trials, caught, false_alarms, seconds):
    for tool in tools:
        own = tool == OURS
        alarms = false_alarms[tool, False]
        yield Figure(f"{tool}: false alarms with equal work", alarms, at_most=0 if own else None)
        yield Figure(f"{tool}: false alarms beside a slower kernel", false_alarms[tool, True])
        for extra, share in TARGETS.items():
            least = math.ceil(share * trials) if own else None
            yield Figure(f"{tool}: caught {extra:.0%} more work", caught[tool, extra], least)
        for extra in (0, *TARGETS) if tool != ASV_AT_OURS else ():
            yield Figure(f"{tool}: mean seconds, {extra:.0%} more", seconds[tool, extra] / trials)
    if ASV in tools:
        fewer = sum(false_alarms[ASV, k] - false_alarms[OURS, k] for k in (False, True))
        more = sum(caught[OURS, extra] - caught[ASV, extra] for extra in TARGETS)
        yield Figure("fewer false alarms than asv continuous", fewer, at_least=1)
        yield Figure("more caught than asv continuous", more, at_least=1)


if __name__ == "__main__":
    main()
