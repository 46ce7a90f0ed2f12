"""Git ancestry, kept in the warehouse so that a shallow clone need not have it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from graphlib import TopologicalSorter

import pyarrow as pa

from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.tables import SCHEMAS

SHORTEST_HASH = 7


def same_commit(one: str, other: str, shortest: int = SHORTEST_HASH) -> bool:
    """Whether two ids are equal, or one abbreviates the other as git would."""
    short, long = sorted([one.lower(), other.lower()], key=len)
    # Changelist 1234 is not short for changelist 12345, nor v1.2 for v1.2.1.
    is_hash = re.fullmatch("[0-9a-f]+", long) and not (long.isdigit() and len(long) < 20)
    return one == other or bool(is_hash and len(short) >= shortest and long.startswith(short))


@dataclass(frozen=True)
class Commit:
    commit_id: str
    parents: tuple[str, ...]
    commit_time: datetime


def commits_table(commits: Iterable[Commit]) -> pa.Table:
    return pa.Table.from_pylist(list(map(asdict, commits)), SCHEMAS["commits"])


def read_commits(store: Store, batches: Iterable[str]) -> dict[str, Commit]:
    commits: dict[str, Commit] = {}
    for part in (part for batch in batches for part in store.read("commits", batch)):
        for row in part.to_pylist():
            commit = Commit(row["commit_id"], tuple(row["parents"]), row["commit_time"])
            known = commits.get(commit.commit_id, commit)
            commits[commit.commit_id] = max(commit, known, key=lambda c: c.commit_time)
    return commits


def record_commits(store: Store, commits: Iterable[Commit]) -> None:
    stored = store.reading(lambda batches: read_commits(store, batches))
    graph = Ancestry(stored, commits).commits
    if new := [commit for commit in graph.values() if stored.get(commit.commit_id) != commit]:
        store.publish(store.stage({"commits": [commits_table(new)]}))


class Ancestry:
    """Commits and their parents. Each is dated after its parents, whatever its clock said."""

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
        """The hash of a commit that is known, if only as a parent. Runs may abbreviate it."""
        short = commit_id or ""
        matches = [n for n in self._by_prefix.get(short[:SHORTEST_HASH], ()) if n.startswith(short)]
        return matches[0] if len(matches) == 1 else None

    def time_of(self, commit_id: str | None) -> datetime | None:
        commit = self.commits.get(self.full_id(commit_id) or "")
        return commit.commit_time if commit else None

    def ancestors(self, full_id: str) -> set[str]:
        """The commit and its known ancestors. One that is not in `commits` is a loose end."""
        found, waiting = {full_id}, [full_id]
        while waiting:
            commit = self.commits.get(waiting.pop())
            unseen = set(commit.parents) - found if commit else set()
            found |= unseen
            waiting += unseen
        return found
