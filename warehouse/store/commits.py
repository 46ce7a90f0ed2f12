"""The `commits` table. Git ancestry is stored because a shallow clone in CI lacks it."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from benchhouse.warehouse.core.commits import Ancestry, Commit, Describe
from benchhouse.warehouse.store.batches import Store
from benchhouse.warehouse.store.cache import read_whole
from benchhouse.warehouse.store.tables import SCHEMAS


def commits_table(commits: Iterable[Commit]) -> pa.Table:
    return pa.Table.from_pylist(list(map(vars, commits)), SCHEMAS["commits"])


def read_commits(store: Store, batches: Sequence[str]) -> dict[str, Commit]:
    return commits_in(read_whole(store, "commits", batches))


def commits_in(rows: pa.Table) -> dict[str, Commit]:
    commits: dict[str, Commit] = {}
    columns = (rows[name].to_pylist() for name in SCHEMAS["commits"].names)
    for name, parents, *rest in zip(*columns, strict=True):
        commit = Commit(name, tuple(parents), *rest)
        commits[name] = _joined(commits[name], commit) if name in commits else commit
    return commits


def _joined(one: Commit, other: Commit) -> Commit:
    """Of a commit's rows, each column's greatest value counts, as in the view `commits`."""
    pairs = zip(vars(one).values(), vars(other).values(), strict=True)
    return Commit(*(a if b is None else b if a is None else max(a, b) for a, b in pairs))


def record_commits(
    store: Store, commits: Iterable[Commit], describe: Describe | None = None
) -> list[Commit]:
    """Store and return the commits that are new, or that gained a description."""
    stored = store.reading(lambda batches: read_commits(store, batches))
    ancestry = Ancestry(stored, commits, describe)
    ancestry.fill_descriptions()
    if new := [commit for name, commit in ancestry.commits.items() if stored.get(name) != commit]:
        store.publish(store.stage({"commits": [commits_table(new)]}))
    return new
