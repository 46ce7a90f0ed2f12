"""Asking the git repository around the working folder. Without one, every answer is "unknown"."""

import os
import re
import subprocess
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from warehouse.ancestry import SHORTEST_HASH, Commit

# How far back ancestry is read at one time: years of most projects' history.
_MOST_COMMITS = 20_000
_HASH = re.compile(f"[0-9a-f]{{{SHORTEST_HASH},64}}")


def _git(*arguments: str, lines: Iterable[str] = ()) -> str | None:
    try:
        done = subprocess.run(
            ["git", *arguments],
            input="".join(f"{line}\n" for line in lines),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            # A partial clone would otherwise ask its remote for every hash that it lacks.
            env=os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""},
        )
    except (OSError, ValueError):
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def resolve_ref(ref: str) -> str | None:
    return _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def pinned(name: str | None) -> str | None:
    """The hash behind a ref such as HEAD, which will soon mean another commit. Else `name`."""
    is_ref = isinstance(name, str) and not re.fullmatch("[0-9a-fA-F]*", name) and _in_repository()
    return (is_ref and resolve_ref(str(name))) or name


def merge_base(one: str, other: str) -> str | None:
    return _git("merge-base", "--end-of-options", one, other)


def parents_of(commit: str) -> tuple[str, ...]:
    """From the commit itself, which names them even where a shallow clone hides them."""
    header = (_git("cat-file", "commit", commit) or "").partition("\n\n")[0]
    return tuple(re.findall(r"^parent (\w+)$", header, re.MULTILINE))


def ancestry_of(commit_ids: Iterable[str | None]) -> list[Commit]:
    """Those of the commits that are here, with their ancestors."""
    hashes = sorted({name for name in commit_ids if name and _HASH.fullmatch(name)})
    if not hashes or not _in_repository():
        return []
    answers = _git("cat-file", "--batch-check=%(objecttype) %(objectname)", lines=hashes) or ""
    tips = [
        answer.removeprefix("commit ")
        for name, answer in zip(hashes, answers.splitlines(), strict=False)
        if answer.startswith(f"commit {name}")
    ]
    listing = tips and _git(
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
