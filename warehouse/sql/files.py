"""The files of queries/: plain SQL, and the named queries with their documented headers."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from benchhouse.warehouse.core.errors import UsageError

# `queries` lies beside `warehouse`, in a checkout and in the installed package.
_FOLDER = Path(__file__).resolve().parents[2] / "queries"
_PARAMETER = re.compile(r"param (\w+) (\w+)(?: = (\S+))?: (.+)")
_COLUMN = re.compile(r"column (\w+) ([^:]+): (.+)")
_DEFINITION = re.compile(r"CREATE OR REPLACE \w+ (\w+).*?;$", re.DOTALL | re.MULTILINE)
_INDIRECT = re.compile(r"\bquery(_table)?\s*\(|\binformation_schema\b|\bduckdb_")
_STORED = "_stored_"


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    required: bool
    default: str | None
    meaning: str


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    meaning: str


@dataclass(frozen=True)
class NamedQuery:
    name: str
    summary: str
    details: str
    parameters: tuple[Parameter, ...]
    columns: tuple[Column, ...]
    sql: str

    @property
    def usage(self) -> str:
        return " ".join(
            f"{p.name}={p.type}" if p.required else f"[{p.name}={p.default or p.type}]"
            for p in self.parameters
        )


@cache
def sql_text(name: str) -> str:
    return (_FOLDER / f"{name}.sql").read_text(encoding="utf-8")


def definitions(file: str) -> dict[str, str]:
    """The statement that makes each view or macro."""
    return {found[1]: found[0] for found in _DEFINITION.finditer(sql_text(file))}


@lru_cache
def tables_behind(sql: str) -> frozenset[str]:
    """The stored tables that a query may read. A column named like a view counts as that."""
    defined = definitions("views")
    words, waiting = set[str](), [sql]
    while waiting:
        found = set(re.findall(r"\w+", re.sub("--.*", "", waiting.pop()))) - words
        words |= found
        waiting += [defined[word] for word in found & defined.keys()]
    return frozenset(word.removeprefix(_STORED) for word in words if word.startswith(_STORED))


def tables_named_in(users_sql: str) -> frozenset[str]:
    """Empty where the text cannot tell: it may build a name as it runs, or list the views."""
    text = users_sql.lower().replace("--", " ")  # which may be inside a string
    return frozenset() if _INDIRECT.search(text) else tables_behind(text)


def named_queries() -> list[NamedQuery]:
    return [_parse(path.stem) for path in sorted((_FOLDER / "named").glob("*.sql"))]


def named_query(name: str) -> NamedQuery:
    queries = {query.name: query for query in named_queries()}
    if query := queries.get(name.replace("-", "_")):
        return query
    raise UsageError(f"no query is named {name!r}; there are: {', '.join(queries)}")


def _parse(name: str) -> NamedQuery:
    sql = sql_text(f"named/{name}")
    header = sql.partition("\n\n")[0]
    prose, parameters, columns = [], [], []
    for line in (line.removeprefix("--").strip() for line in header.splitlines()):
        if found := _PARAMETER.fullmatch(line):
            key, kind, default, meaning = found.groups()
            value = None if default == "NULL" else default
            parameters.append(Parameter(key, kind, default is None, value, meaning))
        elif found := _COLUMN.fullmatch(line):
            columns.append(Column(*found.groups()))
        elif line:
            prose.append(line)
    return NamedQuery(name, prose[0], " ".join(prose[1:]), tuple(parameters), tuple(columns), sql)
