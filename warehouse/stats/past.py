"""A suite's history, with what the gate derives from it before it looks at any new value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchhouse.warehouse.stats.arrays import Floats
from benchhouse.warehouse.stats.noise import (
    Noise,
    levels_around,
    noise_of,
    pooled_noise,
    residuals,
    without_rare_outliers,
)


@dataclass(frozen=True)
class Past:
    """`values` is on a relative scale, and `before` and `after` are the levels around each value.

    `noise_without(n)` is the noise without each window of n values, by the window's first column.
    """

    values: Floats
    before: Floats
    after: Floats
    noise: Noise
    trimmed_noise: Floats  # the noise without rare outliers
    noise_without: Callable[[int], Floats]

    @classmethod
    def of(cls, history: Floats) -> "Past":
        levels = levels_around(history)
        errors = residuals(history, levels)
        trimmed = noise_of(without_rare_outliers(errors)).sigma
        without = cache(partial(_noise_without, errors))
        return cls(history, *levels, noise_of(errors), trimmed, without)

    def mirrored(self) -> "Past":
        """The same history with the other direction as the worse one. Its noise is the same."""
        return replace(self, values=-self.values, before=-self.before, after=-self.after)


def _noise_without(errors: Floats, runs: int) -> Floats:
    def outside_each_window(terms: Floats) -> Floats:
        inside = sliding_window_view(terms, runs, axis=1).sum(axis=2) if runs > 1 else terms
        return np.asarray(terms.sum(axis=1, keepdims=True) - inside)

    known = ~np.isnan(errors)
    squares = np.fmax(errors, 0) ** 2
    # Usually all series have the same counts, and one row of them then stands for all.
    counts = known[:1] if (known == known[:1]).all() else known
    return pooled_noise(outside_each_window(squares), outside_each_window(counts * 1.0)).sigma
