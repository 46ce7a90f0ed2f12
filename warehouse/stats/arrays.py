"""Row-wise helpers that skip NaN. NumPy's own `nanmedian` loops over rows in Python."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def count(values: Floats) -> Integers:
    counts: Integers = np.count_nonzero(~np.isnan(values), axis=-1)
    return counts


def pick(values: Floats, positions: Integers) -> Floats:
    """From each row, the value at its own position."""
    return np.take_along_axis(values, np.maximum(positions, 0)[..., None], axis=-1)[..., 0]


def quantile(values: Floats, share: float) -> Floats:
    ordered = np.sort(values, axis=-1)
    place = share * (count(values) - 1)
    below = np.floor(place).astype(np.int64)
    low, high = pick(ordered, below), pick(ordered, np.ceil(place).astype(np.int64))
    return _between(low, high, place - below)


def _between(low: Floats, high: Floats, share: Floats | float = 0.5) -> Floats:
    """Scaled first, since the distance between two finite values can overflow."""
    return low + (share * high - share * low)


def median(values: Floats) -> Floats:
    return quantile(values, 0.5)


def grouped_median(groups: Integers, values: Floats) -> tuple[Integers, Floats]:
    """The distinct groups in order, and the median of each one's values."""
    order = np.argsort(groups, kind="stable")
    firsts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    if len(firsts) == len(values):
        return groups[order], values[order]
    order = np.lexsort((values, groups))
    sizes = np.diff(firsts, append=len(values))
    low, high = values[order[firsts + (sizes - 1) // 2]], values[order[firsts + sizes // 2]]
    return groups[order[firsts]], _between(low, high)


def highest(values: Floats) -> Floats:
    top: Floats = np.fmax.reduce(values, axis=-1)
    return top


def lowest(values: Floats) -> Floats:
    return -highest(-values)


def preceding(values: Floats, width: int) -> Floats:
    """For each column, the `width` values before it, along a new last axis."""
    padded = np.pad(values, ((0, 0), (width, 0)), constant_values=np.nan)
    return sliding_window_view(padded, width, axis=1)[:, :-1]


def following(values: Floats, width: int) -> Floats:
    return preceding(values[:, ::-1], width)[:, ::-1]


def narrow_median(windows: Floats) -> Floats:
    """`median` for a last axis of a few values, where a sort of each row is mostly overhead."""
    ordered: list[Floats] = []
    for column in np.moveaxis(windows, -1, 0):
        # `fmin` drops a NaN and `maximum` keeps it, so they sink to the end as in a sort.
        for place, held in enumerate(ordered):
            ordered[place], column = np.fmin(held, column), np.maximum(held, column)
        ordered.append(column)
    low, high = ordered[0].copy(), ordered[0].copy()
    for last in range(1, len(ordered)):
        moved = low if last % 2 == 0 else high
        np.copyto(moved, ordered[(last + 1) // 2], where=~np.isnan(ordered[last]))
    return _between(low, high)


def padded_rows(values: Floats, lengths: Integers) -> Floats:
    """Rows of the given lengths, from their values end to end."""
    width = max(int(lengths.max(initial=0)), 1)
    matrix = np.full((len(lengths), width), np.nan)
    matrix[np.arange(width) >= width - lengths[:, None]] = values
    return matrix


def relative_scale(values: Floats) -> Floats:
    """Values in units where a difference of 0.01 is about 1%.

    That is their logarithm. A series that reaches zero or below has none, and is divided by
    its largest size instead.
    """
    size = highest(np.abs(values))[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        linear = values / np.where(size > 0, size, 1)
        return np.where((values <= 0).any(axis=1, keepdims=True), linear, np.log(values))


def change(base: Floats, head: Floats) -> Floats:
    """As a fraction; a rise is positive. It is infinite from a base of zero."""
    with np.errstate(all="ignore"):
        return np.where(base == head, 0, (head - base) / np.abs(base))
