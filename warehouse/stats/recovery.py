"""How much of each step in a series is still there, and which later step undid it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

# A step undoes an earlier one as a whole if their sizes differ by at most this share.
_SAME_SIZE = 0.1
_MOSTLY_THE_SAME, _NEARLY_THE_SAME = 0.5, 0.9


@dataclass
class Balance:
    """`left` has the step's sign. A step `is_recovery` if it did little but undo earlier ones."""

    left: float
    is_recovery: bool = False
    undone_by: int | None = None


def balances(
    sizes: Sequence[float],
    noise: float,
    overlap: Callable[[int, int], float],
    *,
    has_direction: bool,
) -> list[Balance]:
    """Set each step against the earlier ones in the other direction.

    It undoes the one of its own size first, as a revert does, then one that mostly the same series
    took, and then the newest. `overlap` gives the share of series that took both of two steps. With
    a direction, a step for the worse is positive, and counts in full even if it undid a gain.
    """
    found: list[Balance] = []
    for number, size in enumerate(sizes):
        earlier = [n for n in reversed(range(number)) if found[n].left * size < 0]
        shared = {n: overlap(n, number) for n in earlier}
        earlier.sort(key=lambda n: -shared[n] if shared[n] >= _MOSTLY_THE_SAME else 0)
        # A size can match by chance, which is likely if another step had nearly the same series.
        least = _MOSTLY_THE_SAME if max(shared.values(), default=0) >= _NEARLY_THE_SAME else 0
        gaps = {n: abs(found[n].left + size) for n in earlier if shared[n] >= least}
        alike = [n for n in gaps if gaps[n] <= _SAME_SIZE * abs(size) + noise / 2]
        rest, closest = size, min(gaps.values(), default=0)
        for n in [*[n for n in alike if gaps[n] <= closest + 2 * noise][:1], *earlier]:
            if paid := min(rest, -found[n].left, key=abs):
                if not is_undone(sizes[n], found[n].left):
                    found[n].undone_by = number
                found[n].left, rest = found[n].left + paid, rest - paid
        is_loss = has_direction and size > 0
        found.append(Balance(size) if is_loss else Balance(rest, is_undone(size, rest)))
    return found


def is_undone(size: float, left: float, spread: float = 0) -> bool:
    """Whether so little is left of a step that the rest may be noise, or other small changes."""
    small = min(abs(size) / 3, 0.05 + abs(size) / 20)
    return left * size <= 0 or abs(left) < max(small, min(spread, abs(size) / 2))
