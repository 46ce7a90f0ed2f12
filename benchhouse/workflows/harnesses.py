"""Filling in a command's `{output}`, and its `{filter}` in the syntax of its harness."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from benchhouse.ingest.runner.selection import MEASURED, Wanted
from benchhouse.ingest.schema.messages import BenchmarkEntry, TestResults

FILTER, OUTPUT = "{filter}", "{output}"
# The suffix of an entry's origin if that is the harness's own name for it, and no "Class.method".
OWN_NAME = ":name"

# As a regular expression this matches any name, and after pytest's -k the ".py" of any module.
_EVERYTHING = "."
# Linux limits an argument to 128 KiB, and libstdc++ a regular expression to 100,000 states.
_LONGEST_SELECTION = 30_000
_SHORTER_NAMES = (128, 96, 64, 48, 32, 24, 16, 12, 8, 4)
_ADDED_PARAMETER = re.compile(r"/[^/=]+=")
_AFTER_K = re.compile(r"""(^|\s)-k[\s='"].*\{filter\}|(^|\s)-k\{filter\}""", re.DOTALL)
_NVBENCH_SELECTS, _NVBENCH_WRITES = ("-b", "--benchmark"), ("--json", "--jsonbin", "--csv")


class _Subset(dict[str, str]):
    """The wanted names and their origins, with every entry that the command has reported."""

    reported: dict[str, BenchmarkEntry]


def wanted_of(runs: Iterable[TestResults], names: Collection[str]) -> Wanted:
    """The value of `only` that asks the command behind these runs for some of their benchmarks."""
    reported: dict[str, BenchmarkEntry] = {}
    for entry in (entry for run in runs for entry in run.entries.entry):
        if entry.name not in reported or (entry.origin and entry.status == BenchmarkEntry.OK):
            reported[entry.name] = entry
    subset = _Subset({name: reported[name].origin if name in reported else "" for name in names})
    subset.reported = reported
    return subset


def fill_in(arguments: Sequence[str], only: Wanted | None, output: Path) -> list[str]:
    """Replace the placeholders. The selection covers `only`, and may have to cover more."""
    words, last, pattern = list(arguments), [], _EVERYTHING
    reported = only.reported if isinstance(only, _Subset) else {}
    entries = [reported.get(name, BenchmarkEntry()) for name in only or ()]
    is_pytest = any("--benchmark-json" in word for word in words)
    place = _nvbench_option(words)
    if place is not None and all(map(_may_be_nvbench, entries)):
        # nvbench has no value for "all", and applies what follows a -b to that benchmark alone.
        del words[place : place + 2]
        if not any(word in _NVBENCH_SELECTS for word in words):  # or states would run twice
            last = _nvbench_arguments(entries)
    elif only and _has_keyword_option(words) and (is_pytest or all(".py::" in n for n in only)):
        pattern = _keyword_expression(only, reported)
    elif only and is_pytest and FILTER in words:  # in place of a path, where "." stays valid
        last = ["-k", _keyword_expression(only, reported)]
    elif only:
        pattern = as_filter(only)
    values = {FILTER: pattern, OUTPUT: str(output)}
    placeholder = re.compile("|".join(map(re.escape, values)))
    return [*(placeholder.sub(lambda found: values[found[0]], word) for word in words), *last]


def _own_name(name: str, origin: str) -> str:
    return origin.removesuffix(OWN_NAME) or name


def _fits(selection: str) -> bool:
    return len(selection.encode(errors="replace")) <= _LONGEST_SELECTION


def as_filter(wanted: Wanted) -> str:
    """Build a regular expression for Google Benchmark, TensorFlow or a script."""
    methods, own_names = [], []
    for name, origin in wanted.items():
        owner, dot, method = (origin.removesuffix(MEASURED) or name).partition(".")
        if origin.endswith(OWN_NAME) or not (dot and owner.isidentifier()):
            # A reader may have added /key=value to a name, from a table's columns for example.
            own = _own_name(name, origin)
            own_names += [own, *(own[: found.start()] for found in _ADDED_PARAMETER.finditer(own))]
        elif method.startswith("benchmark") and method.isidentifier():
            start = r"\." if origin else r"(^|\.)"
            methods.append(rf"{start}{owner}\.{method}$")
        else:  # a custom name, which any method of the class may report
            methods.append(rf"(^|\.){owner}\.")
    for width in (None, *_SHORTER_NAMES):
        starts = (f"^{_escaped(own[:width])}{'$' * (own[:width] == own)}" for own in own_names)
        if _fits(pattern := "|".join(dict.fromkeys([*methods, *starts]))):
            return pattern
    return _EVERYTHING


def _escaped(name: str) -> str:
    """Escape a name for POSIX and Python.

    TensorFlow cuts a filter at `=`, and a shell ends it at a quote, so those become `.`.
    """
    return re.sub(r"""[='"`\0]""", ".", re.sub(r"[.[\\()*+?{|^$]", r"\\\g<0>", name))


def _has_keyword_option(words: Sequence[str]) -> bool:
    after = any(option == "-k" and FILTER in value for option, value in pairwise(words))
    return after or any(_AFTER_K.search(word) for word in words)


def _keyword_expression(wanted: Wanted, reported: dict[str, BenchmarkEntry]) -> str:
    """Build pytest's -k. Unlike node ids, it keeps the root folder, on which the names depend.

    It matches parts of names, so each test's clause excludes the known tests that it also matches.
    """
    ids = dict.fromkeys(_own_name(*pair) for pair in wanted.items())
    others = sorted({_own_name(name, e.origin) for name, e in reported.items()} - ids.keys())
    texts = {other: other.lower() for other in others}
    exact, functions = [], []
    for node in ids:
        words, also = _keywords(node), others
        for word in map(str.lower, reversed(words)):
            also = [other for other in also if word in texts[other]]
        excluded = dict.fromkeys(f"not {w}" for other in also if (w := _mark_of(other, node)))
        exact.append(_joined("and", [*words, *excluded]))
        functions.append(_joined("and", _keywords(node.partition("[")[0])))
    expressions = (_joined("or", list(dict.fromkeys(clauses))) for clauses in (exact, functions))
    return next(filter(_fits, expressions), _EVERYTHING)


def _mark_of(other: str, node: str) -> str | None:
    """A keyword of `other` that `node` lacks. A word inside the brackets could be a marker too."""
    outside = _keywords(other.partition("[")[0])
    safe = (w for w in reversed(_keywords(other)) if w in outside or "[" in w or "]" in w)
    return next((word for word in safe if word.lower() not in node.lower()), None)


def _keywords(node: str) -> list[str]:
    """Split a node id's module, classes and test at each character that -k cannot spell."""
    path, _, inside = node.partition("::")
    start, bracket, parameters = inside.partition("[")  # the parameters may hold "::" too
    names = f"{path.rpartition('/')[2]} {start.replace('::', ' ')}{bracket}{parameters}"
    words = re.findall(r"[\w:+.[\]-]+", names)
    return [word for word in words if word not in ("and", "or", "not")]


def _joined(operator: str, terms: Sequence[str]) -> str:
    """Join terms as a balanced tree, since pytest exceeds the recursion limit on a long chain."""
    if len(terms) < 2:
        return terms[0] if terms else _EVERYTHING
    if len(terms) > 16:
        half = len(terms) // 2
        terms = [_joined(operator, terms[:half]), _joined(operator, terms[half:])]
    return f"({f' {operator} '.join(terms)})"


def _nvbench_option(words: Sequence[str]) -> int | None:
    """The place of `-b {filter}`, in a command that also has one of nvbench's output options."""
    pairs = list(pairwise(words))
    if not any(option in _NVBENCH_WRITES and OUTPUT in value for option, value in pairs):
        return None
    selects = (option in _NVBENCH_SELECTS and value == FILTER for option, value in pairs)
    return next((place for place, found in enumerate(selects) if found), None)


def _may_be_nvbench(entry: BenchmarkEntry) -> bool:
    is_measured = entry.name and entry.status == BenchmarkEntry.OK
    return not is_measured or entry.timing_method.startswith("nvbench-")


def _nvbench_arguments(entries: Sequence[BenchmarkEntry]) -> list[str]:
    """Give a -b for each state, with an -a for each axis. Give nothing to run everything."""
    states: dict[str, list[dict[str, str]]] = defaultdict(list)
    for entry in entries:
        own = _own_name(entry.name, entry.origin)
        axes = {k: v for k, v in sorted(entry.parameters.items()) if f"/{k}={v}" in own}
        benchmark = own.removesuffix("".join(f"/{axis}={value}" for axis, value in axes.items()))
        # -b takes leading digits for an index, and finds only the first benchmark of a name.
        is_repeated = "occurrence" in entry.parameters.keys() - axes.keys()
        if not entry.timing_method or is_repeated or re.match(r"\s*[+-]?\d", benchmark):
            return []
        # Only CSV has these extras. There, a count can look like an axis, which -a would refuse.
        is_csv = "gpu_time_noise" in entry.extras or "cpu_time_noise" in entry.extras
        states[benchmark].append({} if is_csv else axes)
    words = []
    for benchmark, own_states in states.items():
        usable = [a for a in own_states[0] if all(_can_set(a, s.get(a, "")) for s in own_states)]
        for values in dict.fromkeys(tuple(f"{a}={s[a]}" for a in usable) for s in own_states):
            words += ["-b", benchmark, *(word for value in values for word in ("-a", value))]
    whole = [word for benchmark in states for word in ("-b", benchmark)]
    return next((own for own in (words, whole) if _fits(" ".join(own))), [])


def _can_set(axis: str, value: str) -> bool:
    """Whether -a can spell this. It has no escapes for its lists and ranges, and trims spaces."""
    is_trimmed = axis == axis.strip() and value == value.strip()
    return bool(is_trimmed and re.fullmatch(r"[^[:=]+=[^[\],:\n]+", f"{axis}={value}"))
