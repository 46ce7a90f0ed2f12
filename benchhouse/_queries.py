"""The named queries, with the project's settings and git's names for commits."""

from collections.abc import Mapping
from typing import Any

from duckdb import DuckDBPyRelation

from benchhouse.questions import measured_ancestor, stored_commit
from benchhouse.settings import Settings
from benchhouse.warehouse.sql.files import Parameter, named_query
from benchhouse.warehouse.sql.lookup import run_named
from benchhouse.warehouse.sql.session import Session, in_session
from benchhouse.warehouse.store.batches import Store


def query(
    store: Store, settings: Settings, name: str, given: Mapping[str, Any]
) -> DuckDBPyRelation:
    named = named_query(name)

    def run(session: Session) -> DuckDBPyRelation:
        session.limit_memory()
        session.set_peaks(settings.peaks)
        session.set_renames(settings.policy)
        return run_named(session, named, given, commit_for)

    return in_session(store, run)


def commit_for(session: Session, parameter: Parameter, text: str) -> str:
    """A release seldom falls on a commit that was measured."""
    return (measured_ancestor if parameter.name == "since" else stored_commit)(session, text)
