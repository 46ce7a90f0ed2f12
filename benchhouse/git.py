"""Access to the git repository that contains the working folder.

Outside a repository, queries return None or nothing, unless they say that they raise.
"""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from benchhouse.warehouse.core.commits import SHORTEST_HASH, Commit
from benchhouse.warehouse.core.errors import BenchhouseError, UsageError

EDITS = "edits-"
# The limit on the ancestry that one call reads. It covers years of most projects' history.
_MOST_COMMITS = 20_000
_HASH = re.compile(f"[0-9a-f]{{{SHORTEST_HASH},64}}")


def _run(
    arguments: Iterable[str], lines: Iterable[str] = (), **variables: str
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["git", *arguments],
        input="".join(f"{line}\n" for line in lines),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=os.environ | variables,
    )


def git(*arguments: str, lines: Iterable[str] = ()) -> str | None:
    """Run git with `lines` as its input. Return its output, or None if it fails."""
    try:
        # A partial clone would otherwise ask its remote for every hash that it lacks.
        done = _run(arguments, lines, GIT_NO_LAZY_FETCH="1", GIT_ALLOW_PROTOCOL="")
    except (OSError, ValueError):
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def must(*arguments: str) -> str:
    """Run git and return its output. Raise if it fails."""
    done = _run(arguments)
    if done.returncode:
        raise BenchhouseError(f"git {' '.join(arguments)}: {done.stderr.strip()}")
    return done.stdout.strip()


def resolve_ref(ref: str) -> str | None:
    return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def pinned(name: str | None) -> str | None:
    """Resolve a ref such as HEAD, which can move, to its hash. Other names stay as they are."""
    if isinstance(name, str) and not re.fullmatch("[0-9a-fA-F]*", name) and _in_repository():
        return resolve_ref(name) or name
    return name


def merge_base(one: str, other: str) -> str | None:
    return git("merge-base", "--end-of-options", one, other)


def branch() -> str | None:
    return git("symbolic-ref", "--quiet", "--short", "HEAD")


def commit_time(commit: str) -> int:
    return int(git("log", "-1", "--no-show-signature", "--format=%ct", commit, "--") or 0)


def subject(commit: str) -> str | None:
    return git("log", "-1", "--no-show-signature", "--format=%s", commit, "--")


def local_edits() -> str | None:
    """A name for the uncommitted edits to tracked files, or None if there are none."""
    patch = git("diff", "--binary", "--no-ext-diff", "--no-color", "--no-relative", "HEAD", "--")
    return EDITS + hashlib.sha256(patch.encode()).hexdigest()[:12] if patch else None


def line_between(good: str, bad: str) -> list[str]:
    """List the commits from `good` to `bad` inclusive, preferring first parents, or raise."""
    if git("rev-parse", "--git-dir") is None:
        raise UsageError("there is no git repository here")
    first, last = resolve_ref(good), resolve_ref(bad)
    if first is None or last is None:
        raise UsageError(f"the git repository has no commit {bad if first else good!r}")
    listing = must("rev-list", "--ancestry-path", "--parents", f"{first}..{last}")
    parents = {name: others for name, *others in map(str.split, listing.splitlines())}
    if last not in parents:
        raise UsageError(f"{good} is not an ancestor of {bad} in this clone")
    line = [last]
    while line[-1] != first:
        line.append(next(name for name in parents[line[-1]] if name in parents or name == first))
    return line[::-1]


def parents_of(commit: str) -> tuple[str, ...]:
    """Read the parents from the commit object, which names them even in a shallow clone."""
    header = (git("cat-file", "commit", commit) or "").partition("\n\n")[0]
    return tuple(re.findall(r"^parent (\w+)$", header, re.MULTILINE))


def ancestry_of(commit_ids: Iterable[str | None]) -> list[Commit]:
    """Return the given commits that this clone has, and their ancestors."""
    hashes = sorted({name for name in commit_ids if name and _HASH.fullmatch(name)})
    if not hashes or not _in_repository():
        return []
    answers = git("cat-file", "--batch-check=%(objecttype) %(objectname)", lines=hashes) or ""
    tips = [
        answer.removeprefix("commit ")
        for name, answer in zip(hashes, answers.splitlines(), strict=False)
        if answer.startswith(f"commit {name}")
    ]
    options = ["--timestamp", "--parents", f"--max-count={_MOST_COMMITS}", "--stdin"]
    listing = git("rev-list", *options, lines=tips) if tips else None
    return [
        Commit(name, tuple(parents) or parents_of(name), datetime.fromtimestamp(int(seconds), UTC))
        for seconds, name, *parents in map(str.split, (listing or "").splitlines())
    ]


def working_prefix() -> str:
    """The path of the working folder within its checkout."""
    return must("rev-parse", "--show-prefix")


@contextmanager
def temporary_worktree(commit: str) -> Iterator[Path]:
    """Create a second, empty checkout, so that the user's own is left untouched."""
    with tempfile.TemporaryDirectory(prefix="benchhouse-bisect-") as scratch:
        root = Path(scratch, "tree")
        must("worktree", "add", "--quiet", "--detach", "--no-checkout", str(root), commit)
        try:
            yield root
        finally:
            git("worktree", "remove", "--force", "--force", str(root))


def check_out(worktree: Path, commit: str) -> None:
    """Switch a worktree to a commit. Untracked files stay, so that builds are incremental."""
    must("-C", str(worktree), "checkout", "--quiet", "--force", "--detach", commit)
    # Python would reuse stale bytecode if a source file's size and time in seconds were unchanged.
    must("-C", str(worktree), "clean", "-fdxq", "--", ":(glob)**/__pycache__/**")


def _in_repository() -> bool:
    here = Path.cwd()
    return "GIT_DIR" in os.environ or any((f / ".git").exists() for f in (here, *here.parents))
