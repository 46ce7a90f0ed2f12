"""A generated repository whose benchmark steps at one commit."""

import random
import subprocess
from pathlib import Path

from support import git, write

# Takes its noise from a list outside the worktree, a line for each run.
SCRIPT = """
echo run >> "$1/count"
awk -v level="$(cat level)" -v line="$(wc -l < "$1/count")" \
  'NR == line { print "entry { name: \\"k\\" wall_time: " level * $1 " }" }' \
  "$1/noise" > "$TEST_REPORT_FILE_PREFIX"k
"""


def noise(seed, size=0.03, outliers=0.1):
    rng = random.Random(seed)
    while True:
        yield rng.gauss(1, size) * (rng.uniform(1.2, 2) if rng.random() < outliers else 1)


def make_history(levels, factors=None):
    """A commit for each level, and the command. A level of None is a commit that does not build."""
    factors = factors or iter(lambda: 1, None)
    write("".join(f"{next(factors)}\n" for _ in range(400)).encode(), "state/noise")
    stream = []
    for number, level in enumerate(levels):
        files = {"bench.sh": SCRIPT, "level": str(level), "build.sh": f"exit {int(not level)}"}
        stream += ["commit refs/heads/main", f"committer t <t@example.invalid> {number + 1} +0000"]
        stream += [f"data {len(str(number))}", str(number)]
        for name, text in files.items():
            stream += [f"M 644 inline {name}", f"data {len(text)}", text]
    subprocess.run(["git", "fast-import", "--quiet"], input="\n".join(stream).encode(), check=True)
    git("reset", "--hard")
    return git("rev-list", "--reverse", "main").split(), [
        "sh",
        "bench.sh",
        str(Path.cwd() / "state"),
    ]


def runs_made():
    return len(Path("state/count").read_text().split())
