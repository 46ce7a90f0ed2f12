"""Row-wise functions that skip NaN. NumPy's own `nanmedian` loops over the rows in Python."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
# Arrays of this many values stay in the CPU's cache from one operation to the next.
_BLOCK = 2**14
_NARROW = 8


def count(values: Floats) -> Integers:
    found = np.full(values.shape[:-1], values.shape[-1])
    if (absent := np.isnan(values)).any():
        found -= np.einsum("...i->...", absent.view(np.uint8), dtype=np.int32)  # quicker than `sum`
    return found


def pick(values: Floats, positions: Integers) -> Floats:
    """Take one value from each row, at the position given for that row."""
    return np.take_along_axis(values, np.maximum(positions, 0)[..., None], axis=-1)[..., 0]


def quantile(values: Floats, share: float) -> Floats:
    if values.shape[-1] == 1:
        return values[..., 0].copy()
    ordered = np.sort(values, axis=-1)
    place = share * (count(values) - 1)
    below = np.floor(place).astype(np.int64)
    low, high = pick(ordered, below), pick(ordered, np.ceil(place).astype(np.int64))
    return between(low, high, place - below)


def between(low: Floats, high: Floats, share: Floats | float = 0.5) -> Floats:
    """Interpolate. Each value is scaled first, because `high - low` can overflow."""
    return low + (share * high - share * low)


def median(values: Floats) -> Floats:
    middle = _MIDDLE_OF.get(values.shape[-1])
    if middle and not np.isnan(values).any():
        return middle(*np.moveaxis(values, -1, 0))
    return quantile(values, 0.5)


def stable_order(numbers: Integers) -> Integers:
    """Return a stable argsort of numbers that are not negative."""
    bits = len(numbers).bit_length()
    if int(numbers.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(numbers, kind="stable")
    # NumPy sorts plain integers several times faster, so each carries its position in its low bits.
    packed = numbers << bits
    packed |= np.arange(len(numbers))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def grouped_median(groups: Integers, values: Floats) -> tuple[Integers, Floats]:
    """Return the distinct groups in order, and the median of each one's values."""
    if (groups[1:] > groups[:-1]).all():
        return groups, values
    order = stable_order(groups)
    firsts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    if len(firsts) == len(values):
        return groups[order], values[order]
    by_value = np.argsort(values)
    order = by_value[stable_order(groups[by_value])]
    sizes = np.diff(firsts, append=len(values))
    low, high = values[order[firsts + (sizes - 1) // 2]], values[order[firsts + sizes // 2]]
    return groups[order[firsts]], between(low, high)


def highest(values: Floats) -> Floats:
    if 0 < values.shape[-1] <= _NARROW:  # NumPy's reduction pays a fixed cost for each row.
        return np.array(reduce(np.fmax, np.moveaxis(values, -1, 0)))
    return np.asarray(np.fmax.reduce(values, axis=-1))


def lowest(values: Floats) -> Floats:
    return np.asarray(np.fmin.reduce(values, axis=-1))


def preceding(values: Floats, width: int) -> Floats:
    """Return the `width` values before each column, along a new last axis."""
    padded = np.pad(values, ((0, 0), (width, 0)), constant_values=np.nan)
    return sliding_window_view(padded, width, axis=1)[:, :-1]


def narrow_median(windows: Floats) -> Floats:
    """Return the same as `median`, faster when the last axis holds only a few values."""
    ordered: list[Floats] = []
    for column in np.moveaxis(windows, -1, 0):
        # This is an insertion sort. `fmin` drops a NaN and `maximum` keeps it, so NaNs end last.
        for place, held in enumerate(ordered):
            ordered[place], column = np.fmin(held, column), np.maximum(held, column)
        ordered.append(column)
    low, high = ordered[0].copy(), ordered[0].copy()
    for last in range(1, len(ordered)):
        moved = low if last % 2 == 0 else high
        np.copyto(moved, ordered[(last + 1) // 2], where=~np.isnan(ordered[last]))
    return between(low, high)


def median_before(values: Floats, width: int) -> Floats:
    """Return `median(preceding(values, width))` for a width of 3 or 5, many times faster."""
    flat, found = values.ravel(), np.empty(values.size)
    middle = _MIDDLE_OF[width]
    for start in range(width, len(flat), _BLOCK):
        end = min(start + _BLOCK, len(flat))
        found[start:end] = middle(*(flat[start - n : end - n] for n in range(1, width + 1)))
    medians = found.reshape(values.shape)
    # That gave NaN wherever a window has one, and a row's first windows reached into the last row.
    if np.isnan(medians[:, width:]).any():
        row, column = np.nonzero(np.isnan(medians[:, width:]))
        windows = sliding_window_view(values, width, axis=1)
        medians[row, column + width] = narrow_median(windows[row, column])
    medians[:, :1] = np.nan
    for size in range(1, min(width, values.shape[1])):
        medians[:, size] = narrow_median(values[:, :size].copy(order="F"))
    return medians


def median_after(values: Floats, width: int) -> Floats:
    return np.ascontiguousarray(median_before(values[:, ::-1], width)[:, ::-1])


def middle_of_three(a: Floats, b: Floats, c: Floats) -> Floats:
    middle = np.maximum(a, b)
    np.minimum(middle, c, out=middle)
    return np.maximum(np.minimum(a, b), middle, out=middle)


def _middle_of_five(a: Floats, b: Floats, c: Floats, d: Floats, e: Floats) -> Floats:
    """Neither the lowest nor the highest of four values can be the middle of five."""
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    return middle_of_three(low, np.minimum(np.maximum(a, b), np.maximum(c, d)), e)


_MIDDLE_OF: dict[int, Callable[..., Floats]] = {3: middle_of_three, 5: _middle_of_five}


def padded_rows(values: Floats, lengths: Integers) -> Floats:
    """Cut `values` into rows of the given lengths, and pad each row on the left with NaN."""
    width = max(int(lengths.max(initial=0)), 1)
    if len(values) == len(lengths) * width:
        return np.array(values, np.float64).reshape(-1, width)
    matrix = np.full((len(lengths), width), np.nan)
    matrix[np.arange(width) >= width - lengths[:, None]] = values
    return matrix


def relative_scale(values: Floats) -> Floats:
    """Convert values to a scale on which a difference of 0.01 is about 1%.

    That is the logarithm of their size, negated for negative values. A series that touches or
    crosses zero has none, and is divided by its largest absolute value instead.
    """
    if not (values <= 0).any():
        return np.log(values)
    size, side = highest(np.abs(values))[:, None], _side_of_zero(values)[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        linear = values / np.where(size > 0, size, 1)
        return np.where(side == 0, linear, side * np.log(np.abs(values)))


def from_relative_scale(scaled: Floats, values: Floats) -> Floats:
    """Convert one number for each row of `values` back from that row's relative scale."""
    with np.errstate(over="ignore"):
        if not (values <= 0).any():
            return np.exp(scaled)
        side = _side_of_zero(values)
        return np.where(side == 0, scaled * highest(np.abs(values)), side * np.exp(side * scaled))


def _side_of_zero(values: Floats) -> Floats:
    """Return 1 for a row of positive values, -1 for one of negative values, and otherwise 0."""
    return np.asarray((values >= 0).any(axis=1) * 1.0 - (values <= 0).any(axis=1))


def change(base: Floats, head: Floats) -> Floats:
    """Return the change as a fraction of `base`. A rise is positive, and from zero is infinite."""
    with np.errstate(all="ignore"):
        return np.where(base == head, 0, (head - base) / np.abs(base))
