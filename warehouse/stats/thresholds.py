"""The score that normal noise reaches with a given chance."""

import math
from functools import cache

import numpy as np

from benchhouse.warehouse.stats.arrays import Floats
from benchhouse.warehouse.stats.noise import RECENT

_GRID = np.linspace(-12, 12, 2401)
_LOG_TAIL = np.log([math.erfc(x / math.sqrt(2)) / 2 for x in _GRID])
_HIGHS = np.linspace(-4, 6, 101)
_ERRORS = np.linspace(-6, 6, 49)


def _tail(values: Floats) -> Floats:
    chances: Floats = np.exp(np.interp(values, _GRID, _LOG_TAIL))
    return chances


def _weights(density: Floats) -> Floats:
    weights: Floats = density / density.sum()
    return weights


@cache
def normal_threshold(chance: float, runs: int, uncertainty: float) -> float:
    """The score that `runs` new values all exceed with this chance, if nothing has changed.

    A score is the distance above the highest recent value, in estimated standard deviations.
    This sums over where that highest value may lie, and how far off the estimate may be.
    """
    high_weights = _weights(np.exp(-(_HIGHS**2) / 2) * (1 - _tail(_HIGHS)) ** (RECENT - 1))
    error_weights = _weights(np.exp(-(_ERRORS**2) / 2))
    ratios = np.exp(uncertainty * _ERRORS)
    low, high = 0.0, 100.0
    for _ in range(16):
        score = (low + high) / 2
        exceeded = high_weights @ _tail(_HIGHS[:, None] + score * ratios) ** runs @ error_weights
        low, high = (score, high) if exceeded > chance else (low, score)
    return high
