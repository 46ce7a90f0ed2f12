"""Moving a step whose place is in doubt to where many series of its suite stepped."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

_SMALLEST_CROWD = 10


class Placing(NamedTuple):
    """The first place at the new level, the last at the old, and how badly that fits a series.

    `cost` is in squared standard deviations, over that of the series' own best placing.
    """

    first: int
    last: int
    cost: float


def aligned(kinds: Sequence[Hashable], choices: Sequence[Sequence[Placing]]) -> list[Placing]:
    """The likeliest placing of each step, whose own best is its first choice.

    A place is taken to be as much likelier as more steps of that kind chose it.
    """
    crowds = Counter((kind, own[0].first) for kind, own in zip(kinds, choices, strict=True))

    def likeliest(kind: Hashable, own: Sequence[Placing]) -> Placing:
        crowded = [p for p in own[1:] if crowds[kind, p.first] >= _SMALLEST_CROWD]
        return min([own[0], *crowded], key=lambda p: p.cost - 2 * math.log(crowds[kind, p.first]))

    return list(map(likeliest, kinds, choices))
