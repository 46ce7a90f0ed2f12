"""What makes a series: the fields that must be equal for two values to be comparable.

The SQL in queries/ takes its list of these fields from `SeriesKey`, so a new field is added here
and given a value in the view `_measurements`. It is a column of the stored results, or else one of
`SETUP_FIELDS`.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple, Self

# A suite and a machine. The series of one group are measured by the same runs.
Group = tuple[str | None, str | None]
# A suite, a machine, a build mode and a variant: the fields of a series that its run decides.
Setup = tuple[str | None, str | None, str | None, str | None]
SETUP_FIELDS = ("suite", "machine", "build_mode", "variant")


class SeriesKey(NamedTuple):
    """The unit is part of the key, so that values in different units are never pooled."""

    suite: str | None
    benchmark: str
    metric: str
    machine: str | None = None
    build_mode: str | None = None
    timing_method: str | None = None
    unit: str | None = None
    variant: str | None = None

    @property
    def group(self) -> Group:
        return self.suite, self.machine

    @property
    def setup(self) -> Setup:
        return self.suite, self.machine, self.build_mode, self.variant

    @property
    def qualifiers(self) -> list[str]:
        """What tells this series from others with its suite, benchmark, metric and machine."""
        return [value for value in (self.variant, self.build_mode, self.timing_method) if value]

    def order(self) -> tuple[str, ...]:
        return tuple([part or "" for part in self])

    def of_whole_benchmark(self) -> "SeriesKey":
        """The key without the fields that a benchmark which failed cannot report."""
        suite, machine, build_mode, variant = self.setup
        return SeriesKey(suite, self.benchmark, "", machine, build_mode, variant=variant)


@dataclass(frozen=True, kw_only=True)
class SeriesRow:
    """The base of every result that is about one series. It has the fields of `SeriesKey`."""

    suite: str | None
    benchmark: str
    metric: str
    machine: str | None
    build_mode: str | None
    timing_method: str | None
    unit: str | None
    variant: str | None

    @property
    def key(self) -> SeriesKey:
        return tuple.__new__(SeriesKey, key_fields(self))

    @classmethod
    def from_columns(cls, keys: Sequence[SeriesKey], **columns: Iterable[Any]) -> list[Self]:
        """A row for each key. This is several times faster than a frozen class's constructor."""
        blank = {own.name: own.default for own in fields(cls)}
        names, rows = (*SeriesKey._fields, *columns), []
        make, give = object.__new__, object.__setattr__
        for key, values in zip(keys, zip(*columns.values(), strict=True), strict=True):
            attributes = blank.copy()
            attributes.update(zip(names, key + values))  # noqa: B905 (a keyword would slow `zip`)
            rows.append(row := make(cls))
            give(row, "__dict__", attributes)
        return rows


# Scripts may count columns, so the fields after `unit` are printed after all other columns.
LATER_FIELDS = SeriesKey._fields[SeriesKey._fields.index("unit") + 1 :]
# A row's key as a plain tuple, which is quicker to make.
key_fields = attrgetter(*SeriesKey._fields)


def group_name(suite: str | None, machine: str | None) -> str:
    return f"{suite or 'the unnamed suite'} on {machine or 'an unnamed machine'}"


@cache
def wildcards(pattern: str) -> re.Pattern[str]:
    """Only * is special, because benchmark names often contain brackets."""
    return re.compile("(.*)".join(map(re.escape, pattern.split("*"))), re.DOTALL)


@dataclass(frozen=True)
class Pattern:
    """Chooses series by their fields. In each field, * stands for any text."""

    benchmark: str = "*"
    metric: str = "*"
    machine: str = "*"
    suite: str = "*"
    variant: str = "*"
    unit: str = "*"

    def matches(self, key: SeriesKey) -> bool:
        return all(
            pattern == "*" or wildcards(pattern).fullmatch(getattr(key, name) or "")
            for name, pattern in vars(self).items()
        )

    def __str__(self) -> str:
        return ", ".join(f"{k}={v}" for k, v in vars(self).items() if v != "*") or "everything"
