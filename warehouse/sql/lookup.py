"""Finding the stored run, commit, machine or suite that a user typed."""

from collections.abc import Sequence

from benchhouse.warehouse.core.commits import may_mean
from benchhouse.warehouse.core.errors import NotFoundError, UsageError
from benchhouse.warehouse.core.words import some
from benchhouse.warehouse.sql.files import internal
from benchhouse.warehouse.sql.session import Session

# Columns of `runs` whose values may be shortened, as in git.
_ABBREVIATED = ("commit_id", "run_id")
_MOST_SHOWN = 8


def resolve(session: Session, column: str, text: str) -> str:
    """The value in a column of `runs` that `text` stands for."""
    noun = column.removesuffix("_id").replace("_", " ")
    known = [value for (value,) in session.run(internal("known_values"), [column]).fetchall()]
    if text in known:
        return text
    if column in _ABBREVIATED:
        matches = [value for value in known if may_mean(text, value)]
        if len(matches) == 1:
            return str(matches[0])
        if matches:
            raise UsageError(f"{noun} {text!r} is ambiguous: {listed(matches)}")
        raise NotFoundError(f"the warehouse has no {noun} {text!r}")
    raise NotFoundError(f"the warehouse has no {noun} {text!r}; it has: {listed(known)}")


def listed(values: Sequence[str]) -> str:
    return some(list(map(repr, values)), _MOST_SHOWN) or "none"
