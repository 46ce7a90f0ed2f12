"""The `commits` table. Git ancestry is stored because a shallow clone in CI lacks it."""

from collections.abc import Iterable
from dataclasses import asdict

import pyarrow as pa

from benchhouse.warehouse.core.commits import Ancestry, Commit
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.tables import SCHEMAS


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
