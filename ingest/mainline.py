"""Deciding whether a commit belongs to the main branch: by git's answer, or else by its branch."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from benchhouse.warehouse.core.commits import abbreviates

USUAL_NAMES = ("main", "master", "trunk")
# Mercurial calls its main branch "default".
_UNLESS_GIT_KNOWS = (*USUAL_NAMES, "default")
_REF_PREFIX = re.compile(r"^(refs/heads/|(refs/)?remotes/[^/]+/|origin/|upstream/)")
# What tools write when no branch is checked out, such as pytest-benchmark's "(detached head)".
_NO_BRANCH = re.compile(r"|\(.*\)|head|detached.*|unknown|none|null|n/a|-", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Mainline:
    """What is known about the main branch. It is plain data, so that workers need no git.

    `names` may have wildcards. `merged` and `unmerged` are sorted full hashes.
    """

    names: Sequence[str] = _UNLESS_GIT_KNOWS
    merged: Sequence[str] = ()
    unmerged: Sequence[str] = ()

    def contains(self, commit: str) -> bool:
        """Whether git has said that the commit is on the main branch."""
        return _is_among(commit, self.merged)

    def why_outside(self, commit: str, branch: str) -> str | None:
        """The reason to believe that the main branch lacks a commit, or None if there is none."""
        if self.contains(commit):
            return None
        if _is_among(commit, self.unmerged):
            return "the main branch does not contain its commit"
        name = _REF_PREFIX.sub("", branch.strip())
        if _NO_BRANCH.fullmatch(name) or any(fnmatchcase(name, main) for main in self.names):
            return None
        return f"its branch {branch!r} is not a main branch"

    @classmethod
    def by_name(cls, stated: Sequence[str], found: Sequence[str] = ()) -> "Mainline":
        """The names in the settings, or else the usual ones and those that git `found`."""
        return cls(names=tuple(stated or (*found, *_UNLESS_GIT_KNOWS)))


def _is_among(commit: str, hashes: Sequence[str]) -> bool:
    place = bisect_left(hashes, commit.lower())
    return place < len(hashes) and abbreviates(commit, hashes[place])
