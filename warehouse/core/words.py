"""Counts, lists and durations, worded for messages."""

from collections.abc import Sequence

_MOST_NAMED = 5
_PERIODS = ((86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def duration(seconds: float) -> str:
    size, noun = next((period for period in _PERIODS if seconds >= period[0]), _PERIODS[-1])
    return counted(round(seconds / size), noun)
