"""Numbers and names as people read them."""

import math
from collections.abc import Iterable, Sequence

_MOST_NAMED = 5
_SHORT_HASH = 10
_DECIMAL = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, "")]
PREFIXES = {
    "s": [(1.0, ""), (1e-3, "m"), (1e-6, "\u00b5"), (1e-9, "n")],
    "B": [(2.0**40, "Ti"), (2.0**30, "Gi"), (2.0**20, "Mi"), (2.0**10, "Ki"), (1.0, "")],
    "B/s": _DECIMAL,
    "FLOP/s": _DECIMAL,
    "": _DECIMAL,
}
_PERIODS = ((86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def group_name(suite: str | None, machine: str | None) -> str:
    return f"{suite or 'the unnamed suite'} on {machine or 'an unnamed machine'}"


def short_commit(commit_id: str | None) -> str:
    if commit_id is None:
        return "(no commit)"
    is_hash = len(commit_id) > 20 and commit_id.isalnum()
    return commit_id[:_SHORT_HASH] if is_hash else commit_id


def percent(fraction: float | None, digits: int = 1) -> str:
    return "?" if fraction is None else f"{fraction:+.{digits}%}"


def plus_or_minus(fraction: float | None) -> str:
    if fraction is None:
        return ""
    return f"\u00b1 {fraction:.1%}" if fraction < 0.0095 else f"\u00b1 {fraction:.0%}"


def duration(seconds: float) -> str:
    size, noun = next((period for period in _PERIODS if seconds >= period[0]), _PERIODS[-1])
    return counted(round(seconds / size), noun)


def scaled(values: Iterable[float | None], unit: str | None) -> list[str]:
    """The values with one prefix, chosen so that the smallest shows four digits."""
    numbers = list(values)
    if unit == "MB/s":
        numbers, unit = [None if v is None else v * 1e6 for v in numbers], "B/s"
    smallest = min((abs(v) for v in numbers if v), default=1.0)
    prefixes = PREFIXES.get(unit or "", [(1.0, "")])
    size, prefix = next((p for p in prefixes if smallest >= p[0] * 0.99995), prefixes[-1])
    digits = max(0, 3 - math.floor(math.log10(smallest / size * 1.00005)))
    style = f".{digits}f" if digits <= 7 and smallest / size < 1e9 else ".3e"
    suffix = f" {prefix}{unit}" if unit else prefix
    return ["" if v is None else f"{v / size:{style}}{suffix}" for v in numbers]
