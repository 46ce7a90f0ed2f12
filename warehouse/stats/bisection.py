"""Where one step lies in a line of noisy measurements. docs/method.md explains the model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchhouse.warehouse.stats.arrays import Floats, relative_scale

_LEVELS = 160
_WIDTHS = 14
# The share of runs that may lie anywhere, and how much wider than the rest they are spread.
_OUTLIERS = 0.1
_WILDNESS = 8
_LARGEST_LOG = 700.0


@dataclass(frozen=True)
class Belief:
    """`chances[i]` is that of `i` being the first place at the new level, given that one is."""

    chances: Floats
    # How many times likelier the values are with a step than with none.
    evidence: float


def locate_step(values: Sequence[Sequence[float]]) -> Belief:
    """`values[i]` are the runs at place `i`. Both ends have some, and any other may have none.

    Only a step that goes the same way as from the first end to the last is looked for.
    """
    counts = np.array(list(map(len, values)))
    chances = np.r_[0.0, np.ones(len(values) - 1)]
    scaled = relative_scale(np.array([[value for own in values for value in own]], np.float64))[0]
    if np.median(values[-1]) < np.median(values[0]):
        scaled = -scaled
    measured = np.split(scaled, np.cumsum(counts[counts > 0])[:-1])
    fits = _fits(measured)
    if fits is None:
        return Belief(chances / chances.sum(), 0.0)
    # Levels and noise are unknown, so each is summed out over its grid.
    before = np.cumsum(fits, axis=0)
    lower = np.logaddexp.accumulate(before[:-1], axis=1) - np.log(_LEVELS)
    splits = _log_mean(_log_mean(lower + before[-1] - before[:-1], 1), 1)
    no_step = _log_mean(_log_mean(before[-1], 0), 0)
    # All places between two measured ones are equally likely.
    logs = splits[np.cumsum(counts > 0)[:-1] - 1]
    chances[1:] = np.exp(logs - logs.max())
    advantage = min(float(_log_mean(logs, 0) - no_step), _LARGEST_LOG)
    return Belief(chances / chances.sum(), float(np.exp(advantage)))


def _fits(measured: Sequence[Floats]) -> Floats | None:
    """The log-likelihood of each place's runs, by level and noise. None if no two places differ."""
    centres = [float(np.median(runs)) for runs in measured]
    if max(centres) == min(centres):
        return None
    everything = np.concatenate(measured)
    nearest = np.concatenate([np.abs(r - c) for r, c in zip(measured, centres, strict=True)])
    # One wild run must not stretch the grid until it is too coarse for the step.
    settled = [c for c, runs in zip(centres, measured, strict=True) if len(runs) > 1]
    ends = [*np.quantile(everything, [0.1, 0.9]), centres[0], centres[-1], *settled]
    reach = max(ends) - min(ends) + 2 * float(np.median(nearest)) or max(centres) - min(centres)
    levels = np.linspace(min(ends) - reach / 2, max(ends) + reach / 2, _LEVELS)[:, None]
    widths = np.geomspace(2 * reach / _LEVELS, reach, _WIDTHS)
    distances = (everything[:, None, None] - levels) / widths
    ordinary = np.exp(-(distances**2) / 2) / np.sqrt(2 * np.pi)
    wild = 1 / (np.pi * _WILDNESS * (1 + (distances / _WILDNESS) ** 2))
    each = np.log(((1 - _OUTLIERS) * ordinary + _OUTLIERS * wild) / widths)
    return np.add.reduceat(each, np.cumsum([0, *map(len, measured[:-1])]), axis=0)


def _log_mean(logs: Floats, axis: int) -> Floats:
    top = logs.max(axis=axis, keepdims=True)
    mean: Floats = (top + np.log(np.exp(logs - top).mean(axis=axis, keepdims=True))).squeeze(axis)
    return mean
