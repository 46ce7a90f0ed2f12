"""Finding steps that are too small or too new for one series to show, but that many share.

What related series have left, after their own levels are taken off, is summed into one index. The
index is searched like any series. Its noise is measured on the index itself, so series that always
move together count as one. docs/method.md explains the rule.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchhouse.warehouse.stats.arrays import Flags, Floats, Integers, count, median, padded_rows
from benchhouse.warehouse.stats.steps import CAP, level_starts, residuals_of

# With this cap, two runs of an index can outweigh the penalty for a step, and one run cannot.
_INDEX_CAP = 4.5
_LEAST_INDEX_NOISE = 0.5
# In standard errors: a machine's series moved as a whole if their median did by the first number.
# Otherwise each must have moved by the second.
_AS_A_WHOLE, _ALONE = 1.0, 3.0
# A series gets no second step within this many points of one that it has.
_NEAREST_STEP = 2


class Grouping(NamedTuple):
    """`group` numbers the series that may share a step, and is -1 for one that has no partner.

    With `few_move`, large residuals weigh more, which shows a step in a small part of a group.
    """

    group: Integers
    few_move: bool = False


def with_shared_steps(
    values: Floats, places: Floats, starts: Flags, setups: Integers, groupings: Sequence[Grouping]
) -> Flags:
    """Add to `starts`. `values` are standardised, with the sign set so that higher is worse.

    `places` has each value's position in history. Series of one setup come from the same runs.
    """
    starts = starts.copy()
    residuals = _residuals(values, starts)
    distinct = {(own.group.tobytes(), own.few_move): own for own in groupings}
    for grouping in distinct.values():
        rows = np.flatnonzero(np.bincount(grouping.group + 1)[grouping.group + 1] > 1)
        if not len(rows := rows[grouping.group[rows] >= 0]):
            continue
        own, at = (
            (residuals, places) if len(rows) == len(values) else (residuals[rows], places[rows])
        )
        weighted = own * own * own / CAP**2 if grouping.few_move else own
        index, index_places, groups = _indexes(weighted, at, grouping.group[rows], setups[rows])
        found = level_starts(index, _INDEX_CAP)
        before = starts.sum(axis=1)
        for stepped in np.flatnonzero(found.any(axis=1)):
            members = np.flatnonzero(grouping.group[rows] == groups[stepped])
            edges = index_places[stepped, found[stepped]]
            moved = _members_that_moved(own[members], at[members], setups[rows[members]], edges)
            _add(starts, rows[members], moved)
        changed = np.flatnonzero(starts.sum(axis=1) > before)
        residuals[changed] = _residuals(values[changed], starts[changed])
    return starts


def _residuals(values: Floats, starts: Flags) -> Floats:
    return np.clip(residuals_of(values, starts), -CAP, CAP)


def _indexes(
    residuals: Floats, places: Floats, groups: Integers, setups: Integers
) -> tuple[Floats, Floats, Integers]:
    """For each group, the standardised indexes of all its setups, merged in the order of history.

    Returns them as rows, with their places and the number of each row's group.
    """
    kinds, span = int(setups.max()) + 1, int(np.nanmax(places)) + 1
    pairs, pair = np.unique(groups * kinds + setups, return_inverse=True)
    cells, terms = (places + pair[:, None] * span).ravel(), residuals.ravel()
    if (absent := np.isnan(terms)).any():
        cells, terms = cells[~absent], terms[~absent]
    sizes = np.bincount(numbers := cells.astype(np.int64))
    used = np.flatnonzero(sizes)
    sums = np.bincount(numbers, terms)[used] / np.sqrt(sizes[used])
    index = _in_its_own_noise(padded_rows(sums, np.bincount(used // span)))
    numbers, row = np.unique(pairs // kinds, return_inverse=True)
    order = np.argsort(row[used // span] * span + used % span, kind="stable")
    lengths = np.bincount(row[used // span])
    merged = padded_rows(index[~np.isnan(index)][order], lengths)
    return merged, padded_rows((used % span)[order].astype(np.float64), lengths), numbers


def _in_its_own_noise(index: Floats) -> Floats:
    """Limit the outliers, and then divide by a noise that counts how often they occur."""
    moves = np.abs(np.diff(index, prepend=np.nan))
    ordinary = np.fmax(median(moves), _LEAST_INDEX_NOISE)[:, None]
    limited = np.clip(index, -_INDEX_CAP * ordinary, _INDEX_CAP * ordinary)
    # Values two runs apart also show noise that lasts for more than one run.
    squares = (limited[:, 2:] - limited[:, :-2]) ** 2 / 2
    noise = np.sqrt(np.nansum(squares, axis=1) / np.maximum(count(squares), 1))
    return np.asarray(limited / np.maximum(noise, _LEAST_INDEX_NOISE)[:, None])


def _members_that_moved(
    residuals: Floats, places: Floats, setups: Integers, edges: Floats
) -> Flags:
    """Given the places at which an index stepped, mark the steps of the series behind it."""
    moved, bounds = np.zeros(residuals.shape, bool), [-np.inf, *edges, np.inf]
    for start, edge, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
        sides = (places >= start) & (places < edge), (places >= edge) & (places < end)
        old, new = (np.where(side, residuals, np.nan) for side in sides)
        # One run of a series may be an outlier, however many others it has for company.
        rows = np.flatnonzero((count(old) > 1) & (count(new) > 1))
        old, new = old[rows], new[rows]
        scores = np.nanmean(new, axis=1) - np.nanmean(old, axis=1)
        scores /= np.sqrt(1 / count(old) + 1 / count(new))
        scores *= np.sign(scores.sum())
        for setup in np.unique(setups[rows]):
            own = setups[rows] == setup
            typical = np.median(scores[own])
            chosen = rows[own & (scores > (typical / 2 if typical > _AS_A_WHOLE else _ALONE))]
            moved[chosen, sides[1][chosen].argmax(axis=1)] = True
    return moved


def _add(starts: Flags, rows: Integers, new: Flags) -> None:
    near = starts[rows]
    for _ in range(_NEAREST_STEP - 1):
        near = near | np.roll(near, 1, axis=1) | np.roll(near, -1, axis=1)
    starts[rows] |= new & ~near
