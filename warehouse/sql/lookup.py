"""Turning what a user typed into what the warehouse holds, or saying why not."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import duckdb

from benchhouse.warehouse.core.commits import may_mean
from benchhouse.warehouse.core.errors import NotFoundError, UsageError
from benchhouse.warehouse.core.words import some
from benchhouse.warehouse.sql.files import NamedQuery, Parameter
from benchhouse.warehouse.sql.session import Session

# Columns of `runs` whose values may be shortened, as in git.
_ABBREVIATED = ("commit_id", "run_id")
# Parameters that name something in the results, and not in the runs.
NAME_COLUMNS = ("benchmark", "metric")
_MOST_SHOWN = 8
_PARAMETER_COLUMNS = {
    "MACHINE": "machine",
    "SUITE": "suite",
    "RUN_MODE": "run_mode",
}

# Gives the stored commit that a parameter's text stands for.
CommitFinder = Callable[[Session, Parameter, str], str]


def resolve(session: Session, column: str, text: str) -> str:
    """The value in a column of `runs` that `text` stands for."""
    noun = column.removesuffix("_id").replace("_", " ")
    known = [value for (value,) in session.rows("known_values", column=column)]
    if text in known:
        return text
    if column in _ABBREVIATED:
        matches = [value for value in known if may_mean(text, value)]
        if len(matches) == 1:
            return str(matches[0])
        if matches:
            raise UsageError(f"{noun} {text!r} is ambiguous: {_listed(matches)}")
        raise NotFoundError(f"the warehouse has no {noun} {text!r}")
    raise NotFoundError(f"the warehouse has no {noun} {text!r}; it has: {_listed(known)}")


def _listed(values: Sequence[str]) -> str:
    return some(list(map(repr, values)), _MOST_SHOWN) or "none"


def run_named(
    session: Session, query: NamedQuery, given: Mapping[str, Any], commit_for: CommitFinder
) -> duckdb.DuckDBPyRelation:
    values = bind(session, query, given, commit_for)
    relation = session.own_sql(query.sql, values)
    if not relation.limit(1).fetchall():
        _explain_no_rows(session, values)
    return relation


def bind(
    session: Session, query: NamedQuery, given: Mapping[str, Any], commit_for: CommitFinder
) -> dict[str, Any]:
    usage = f"usage: {query.name} {query.usage}"
    if unknown := given.keys() - {parameter.name for parameter in query.parameters}:
        raise UsageError(f"{query.name} has no parameter {min(unknown)!r}; {usage}")
    values: dict[str, Any] = {}
    for parameter in query.parameters:
        value = given.get(parameter.name, parameter.default)
        if value is None and parameter.required:
            raise UsageError(f"{query.name} needs {parameter.name!r}; {usage}")
        find = commit_for if parameter.type == "COMMIT" else _bound
        values[parameter.name] = None if value is None else find(session, parameter, str(value))
    return values


def _bound(session: Session, parameter: Parameter, text: str) -> str | int:
    if parameter.type == "COUNT":
        if not (text.isdecimal() and 0 < int(text) < 2**31):
            raise UsageError(f"{parameter.name} must be a whole number from 1 up, not {text!r}")
        return int(text)
    if parameter.type == "RUN":
        return _traced_run(session, text)
    column = _PARAMETER_COLUMNS.get(parameter.type)
    return resolve(session, column, text) if column else text


def _traced_run(session: Session, text: str) -> str:
    matches = [run_id for (run_id,) in session.rows("traced_runs", text=text)]
    if not matches:
        raise NotFoundError(f"no run with GPU kernels has the id, file or commit {text!r}")
    if len(matches) > 1:
        raise UsageError(f"{text!r} stands for several runs; give one's id: {_listed(matches)}")
    return str(matches[0])


def _explain_no_rows(session: Session, values: Mapping[str, Any]) -> None:
    """Checked only after an empty answer, because it reads every result."""
    for column in NAME_COLUMNS:
        if (text := values.get(column)) is not None:
            require_name(column, text, session.rows("known_names", column=column))


def require_name(column: str, text: str, known_rows: Iterable[Sequence[str]]) -> None:
    known = [value for (value,) in known_rows]
    if text not in known:
        close = get_close_matches(text, known, 3) or [k for k in known if text in k]
        hint = f"; did you mean {_listed(close)}?" if close else ""
        raise NotFoundError(f"the warehouse has no results for {column} {text!r}{hint}")
