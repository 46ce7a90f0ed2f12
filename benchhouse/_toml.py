"""A TOML file read strictly: a wrong type or a key that nothing reads is an error."""

import json
import re
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from benchhouse.ingest.readers.reading import Rejected
from benchhouse.ingest.readers.text import decode
from benchhouse.warehouse.core.errors import UsageError

T = TypeVar("T")
_TYPE_NAMES: dict[type, str] = {
    str: "text in quotes",
    int: "a whole number",
    bool: "true or false",
    date: "a date such as 2026-01-31, without quotes",
    list: "a list",
    dict: "a table",
}


class Section:
    def __init__(self, path: Path, values: dict[str, Any], prefix: str = "") -> None:
        self._path = path
        self._values = values
        self._prefix = prefix
        self._asked: list[str] = []
        self._children: list[Section] = []

    def error(self, key: str, problem: str) -> UsageError:
        return UsageError(f"{self._path}: {self._prefix}{key} {problem}")

    def value(self, key: str, kind: type[T]) -> T | None:
        self._asked.append(key)
        value = self._values.get(key)
        if value is None or type(value) is kind:
            return value
        raise self.error(key, f"must be {_TYPE_NAMES[kind]}, not {json.dumps(value, default=str)}")

    def path(self, key: str) -> Path | None:
        """Relative to the file."""
        text = self.value(key, str)
        return self._path.parent / Path(text).expanduser() if text else None

    def positive(self, key: str) -> float | None:
        self._asked.append(key)
        value = self._values.get(key)
        if value is None or (type(value) in (int, float) and 0 < value < float("inf")):
            return None if value is None else float(value)
        raise self.error(key, f"must be a number above 0, not {value!r}")

    def texts(self, key: str) -> tuple[str, ...]:
        items = self.value(key, list) or []
        if not all(isinstance(item, str) for item in items):
            raise self.error(key, "must be a list of text in quotes")
        return tuple(items)

    def section(self, key: str) -> "Section":
        child = Section(self._path, self.value(key, dict) or {}, f"{self._prefix}{key}.")
        self._children.append(child)
        return child

    def sections(self, key: str) -> list["Section"]:
        self._asked.append(key)
        items = self._values.get(key, [])
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self.error(key, f"must be written as [[{key}]] tables")
        children = [Section(self._path, item, f"{key}[{n}].") for n, item in enumerate(items, 1)]
        self._children += children
        return children

    def fraction(self, key: str) -> float | None:
        """Written as "5%" or as 0.05. A bare 5 is refused: it would mean 500%."""
        self._asked.append(key)
        value = self._values.get(key)
        if value is None:
            return None
        if isinstance(value, str) and (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?%", value)):
            return float(found[1]) / 100
        if type(value) in (int, float) and 0 <= value <= 1:
            return float(value)
        raise self.error(key, f'must be a percentage such as "5%", or from 0 to 1, not {value!r}')

    def required(self, key: str, value: T | None) -> T:
        if value is None or value == "":
            self.refuse_unread_keys()  # a misspelling is the likelier cause
            raise self.error(key, "is required")
        return value

    def refuse_unread_keys(self) -> None:
        for key in self._values:
            if key not in self._asked:
                close = get_close_matches(key.lower(), self._asked, 1)
                hint = f"did you mean {close[0]}?" if close else f"use {', '.join(self._asked)}"
                raise self.error(key, f"is not a setting; {hint}")
        for child in self._children:
            child.refuse_unread_keys()


def read_toml(path: Path) -> Section:
    import tomllib  # most commands run with no file to read

    try:
        return Section(path, tomllib.loads(decode(path.read_bytes())))
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from error
    except (Rejected, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{path}: {error}") from error
