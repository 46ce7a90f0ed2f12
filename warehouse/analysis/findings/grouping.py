"""Gathering series that moved together, and naming what they share."""

import fnmatch
import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise, takewhile

from benchhouse.warehouse.analysis.history import numbered
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.series import Group, SeriesKey
from benchhouse.warehouse.sql.files import internal
from benchhouse.warehouse.sql.runs import RunRow
from benchhouse.warehouse.sql.session import Session

# When more families of benchmarks than this move at once, they are taken to have one cause.
_MOST_FAMILIES = 3
# Two changes whose sizes differ by this factor, with none in between, have different causes.
_GAP = 2.5
_NEARLY_ALL = 0.9
_AFTER_FAMILY, _DIGITS = re.compile(r"[/\[<(]"), re.compile(r"\d+")
_SEPARATORS = re.compile(r"([/_.,:<>\[\]() -]+)")


class Traits:
    """Each benchmark's parameters, extras, op and dtype, by suite, machine and name."""

    def __init__(
        self, described: Mapping[tuple[str | None, str | None, str], Mapping[str, str]]
    ) -> None:
        self._described = described
        # The findings of a long history have the same few titles over and over.
        self._matching = cache(self._find_matching)

    def others_named(self, title: str, keys: Sequence[SeriesKey]) -> int:
        """How many more benchmarks of their suite and machines the title matches."""
        if len(own := {key.benchmark for key in keys}) < 2:
            return 0
        names = self._matching(title, frozenset(key.group for key in keys))
        return len(names) - len(own & names)

    def shared(self, keys: Sequence[SeriesKey]) -> dict[str, str]:
        """The traits that all these benchmarks have, except those that the whole suite has."""
        if len({key.benchmark for key in keys}) < 2:
            return {}
        own = [self._described.get((*key.group, key.benchmark), {}) for key in keys]
        return {
            name: value
            for name, value in sorted(own[0].items())
            if all(described.get(name) == value for described in own)
            and any(
                described.get(name) != value
                for (suite, _, _), described in self._described.items()
                if suite == keys[0].suite
            )
        }

    def _find_matching(self, title: str, groups: frozenset[Group]) -> set[str]:
        names = {name for suite, machine, name in self._described if (suite, machine) in groups}
        # A title can have dozens of stars, and fnmatch does not backtrack over them.
        pattern = re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", title)))
        return set(filter(pattern.match, names))


def load_traits(session: Session, runs: Iterable[RunRow], policy: Policy) -> Traits:
    # This takes two queries. In one, DuckDB misjudges the sizes and holds all history in memory.
    newest = session.run(internal("newest_entries"), runs=numbered(runs)).to_arrow_table()
    session.register("_newest", newest)
    traits = {}
    rows = session.run(
        internal("traits"), runs=dict.fromkeys(newest["run_id"].to_pylist(), 0)
    ).fetchall()
    for suite, machine, name, pairs in rows:
        described = {p["key"]: p["value"] for p in reversed(pairs) if p["value"] is not None}
        traits[suite, machine, policy.new_name(suite, name)] = described
    return Traits(traits)


def gather(
    kinds: Mapping[int, Hashable], keys: Sequence[SeriesKey], changes: Sequence[float | None]
) -> list[list[int]]:
    """Divide the positions in `kinds` into groups. Series of different kinds stay apart."""
    by_kind: dict[Hashable, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, kind in kinds.items():
        key = keys[position]
        by_kind[kind, key.suite, key.metric][family_of(key.benchmark)].append(position)
    groups = []
    for families in by_kind.values():
        sets = list(families.values())
        if len(sets) > _MOST_FAMILIES:
            sets = [[position for members in sets for position in members]]
        groups += [group for members in sets for group in _by_size(members, changes)]
    return groups


@lru_cache(maxsize=2**16)
def family_of(name: str) -> str:
    return _DIGITS.sub("", _AFTER_FAMILY.split(name, 1)[0])


def wide_families(names: Iterable[str]) -> dict[str, str]:
    """For each name, the shortest start of its family that at most half of the names share."""
    families = {name: family_of(name) for name in names}
    starts = {own: list(accumulate(_SEPARATORS.split(own))) for own in set(families.values())}
    sizes = Counter[str]()
    for family, size in Counter(families.values()).items():
        sizes.update(dict.fromkeys(starts[family], size))
    wide = {
        family: next((s for s in own if s and 2 * sizes[s] <= len(families)), own[-1])
        for family, own in starts.items()
    }
    return {name: wide[family] for name, family in families.items()}


def _by_size(members: list[int], changes: Sequence[float | None]) -> list[list[int]]:
    """Split the members at large gaps between their changes. The largest change comes first."""
    sizes = {position: abs(changes[position] or math.inf) for position in members}
    ordered = sorted(members, key=lambda position: -sizes[position])
    groups = [ordered[:1]]
    for previous, position in pairwise(ordered):
        if sizes[previous] > _GAP * sizes[position]:
            groups.append([])
        groups[-1].append(position)
    return groups


def alike_majority(names: Sequence[str]) -> list[str]:
    """Leave out the few names that keep the others from sharing a longer start.

    Those are up to a tenth of the names, or under half if the names share no start at all.
    """
    starts = Counter(start for name in names for start in accumulate(_SEPARATORS.split(name)))
    del starts[""]
    common = [start for start, size in starts.items() if size >= _NEARLY_ALL * len(names)]
    if not common:
        most = max(starts.values(), default=0)
        common = [start for start, size in starts.items() if size == most > len(names) / 2]
    longest = max(common, key=len, default="")
    return [name for name in names if name.startswith(longest)]


def name_pattern(names: Iterable[str]) -> str:
    """One pattern for all the names, with * where they differ."""
    distinct = sorted(set(names))
    split = [_SEPARATORS.split(name) for name in distinct]
    if len(set(map(len, split))) == 1:
        columns = zip(*split, strict=True)
        pattern = "".join(c[0] if len(set(c)) == 1 else "*" for c in columns)
        return re.sub(r"\*(?:[/_.,: -]*\*)+", "*", pattern) if len(distinct) > 1 else pattern
    same = takewhile(lambda column: len(set(column)) == 1, zip(*split, strict=False))
    return "".join(column[0] for column in same) + "*"
