"""Commit identity: when two ids name one commit, and which commits lead up to another.

The macro `_abbreviates` in queries/views.sql is the same rule in SQL. A test holds them equal.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from graphlib import TopologicalSorter

# A stored id must have this many characters to count as an abbreviation.
SHORTEST_HASH = 7
# A user may type fewer, as in git. An ambiguous abbreviation is then an error.
SHORTEST_TYPED = 4
_SHOWN_CHARACTERS = 10
# Fewer than 20 digits are a changelist number: changelist 1234 is not short for 12345.
_HASH = re.compile("[0-9a-f]*[a-f][0-9a-f]*|[0-9]{20,}")


def abbreviates(short: str, long: str, shortest: int = SHORTEST_HASH) -> bool:
    """Whether `long` is a hash that starts with `short`."""
    long = long.lower()
    return len(short) >= shortest and long.startswith(short.lower()) and bool(_HASH.fullmatch(long))


def same_commit(one: str, other: str) -> bool:
    return one == other or abbreviates(one, other) or abbreviates(other, one)


def may_mean(typed: str, stored: str) -> bool:
    """Whether an id that a user typed can stand for a stored one."""
    return same_commit(typed, stored) or abbreviates(typed, stored, SHORTEST_TYPED)


def short_commit(commit_id: str | None) -> str:
    if commit_id is None:
        return "(no commit)"
    is_long_hash = len(commit_id) > 20 and commit_id.isalnum()
    return commit_id[:_SHOWN_CHARACTERS] if is_long_hash else commit_id


@dataclass(frozen=True)
class Commit:
    commit_id: str
    parents: tuple[str, ...]
    commit_time: datetime


class Ancestry:
    """The commit graph. A commit is dated after its parents, even if its clock was wrong."""

    def __init__(self, stored: Mapping[str, Commit], more: Iterable[Commit] = ()) -> None:
        self.commits = {commit.commit_id: commit for commit in more} | dict(stored)
        self._by_prefix: dict[str, list[str]] = defaultdict(list)
        parents = {name: commit.parents for name, commit in self.commits.items()}
        for name in TopologicalSorter(parents).static_order():
            self._by_prefix[name[:SHORTEST_HASH]].append(name)
            if commit := self.commits.get(name):
                times = [self.commits[p].commit_time for p in commit.parents if p in self.commits]
                if times and max(times) >= commit.commit_time:
                    later = max(times) + timedelta(microseconds=1)
                    self.commits[name] = replace(commit, commit_time=later)

    def full_id(self, commit_id: str | None) -> str | None:
        """The full hash of a commit that is in the graph, or is a parent of one that is."""
        short = commit_id or ""
        matches = [
            n for n in self._by_prefix.get(short[:SHORTEST_HASH], ()) if abbreviates(short, n)
        ]
        return matches[0] if len(matches) == 1 else None

    def time_of(self, commit_id: str | None) -> datetime | None:
        commit = self.commits.get(self.full_id(commit_id) or "")
        return commit.commit_time if commit else None

    def ancestors(self, full_id: str) -> set[str]:
        """The commit and its ancestors, up to the first ones whose parents are not known."""
        found, waiting = {full_id}, [full_id]
        while waiting:
            commit = self.commits.get(waiting.pop())
            unseen = set(commit.parents) - found if commit else set()
            found |= unseen
            waiting += unseen
        return found
