"""Asking the git repository around the working folder. Without one, every answer is "unknown"."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from benchhouse.warehouse.core.commits import SHORTEST_HASH, Commit
from benchhouse.warehouse.core.errors import BenchhouseError, UsageError

EDITS = "edits-"
# How far back ancestry is read at one time: years of most projects' history.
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
    try:
        # A partial clone would otherwise ask its remote for every hash that it lacks.
        done = _run(arguments, lines, GIT_NO_LAZY_FETCH="1", GIT_ALLOW_PROTOCOL="")
    except (OSError, ValueError):
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def must(*arguments: str) -> str:
    """For what cannot be done without."""
    done = _run(arguments)
    if done.returncode:
        raise BenchhouseError(f"git {' '.join(arguments)}: {done.stderr.strip()}")
    return done.stdout.strip()


def resolve_ref(ref: str) -> str | None:
    return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def pinned(name: str | None) -> str | None:
    """The hash behind a ref such as HEAD, which will soon mean another commit. Else `name`."""
    is_ref = isinstance(name, str) and not re.fullmatch("[0-9a-fA-F]*", name) and _in_repository()
    return (is_ref and resolve_ref(str(name))) or name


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
    """From `good` to `bad`, both included, by first parents where there is a choice."""
    if git("rev-parse", "--git-dir") is None:
        raise UsageError("there is no git repository here")
    first, last = resolve_ref(good), resolve_ref(bad)
    if first is None or last is None:
        raise UsageError(f"git knows no commit {bad if first else good!r}")
    listing = must("rev-list", "--ancestry-path", "--parents", f"{first}..{last}")
    parents = {name: others for name, *others in map(str.split, listing.splitlines())}
    if last not in parents:
        raise UsageError(f"{good} is not an ancestor of {bad}, as far as this clone reaches")
    line = [last]
    while line[-1] != first:
        line.append(next(name for name in parents[line[-1]] if name in parents or name == first))
    return line[::-1]


def parents_of(commit: str) -> tuple[str, ...]:
    """From the commit itself, which names them even where a shallow clone hides them."""
    header = (git("cat-file", "commit", commit) or "").partition("\n\n")[0]
    return tuple(re.findall(r"^parent (\w+)$", header, re.MULTILINE))


def ancestry_of(commit_ids: Iterable[str | None]) -> list[Commit]:
    """Those of the commits that are here, with their ancestors."""
    hashes = sorted({name for name in commit_ids if name and _HASH.fullmatch(name)})
    if not hashes or not _in_repository():
        return []
    answers = git("cat-file", "--batch-check=%(objecttype) %(objectname)", lines=hashes) or ""
    tips = [
        answer.removeprefix("commit ")
        for name, answer in zip(hashes, answers.splitlines(), strict=False)
        if answer.startswith(f"commit {name}")
    ]
    listing = tips and git(
        "rev-list",
        "--timestamp",
        "--parents",
        f"--max-count={_MOST_COMMITS}",
        "--stdin",
        lines=tips,
    )
    return [
        Commit(name, tuple(parents) or parents_of(name), datetime.fromtimestamp(int(seconds), UTC))
        for seconds, name, *parents in map(str.split, (listing or "").splitlines())
    ]


def _in_repository() -> bool:
    here = Path.cwd()
    return "GIT_DIR" in os.environ or any((f / ".git").exists() for f in (here, *here.parents))
