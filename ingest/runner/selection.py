"""Running only some benchmarks, as a confirming rerun or a bisection does."""

import json
import os
import re
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from benchhouse.ingest.runner.reports import ONLY_VARIABLE

# Entry names, each with the "Class.method" that reports it, or "" if that is not known.
Wanted = Mapping[str, str]
# Ends the origin of an entry that `measure` made.
MEASURED = ":measure"


def wanted_now() -> Wanted | None:
    """What the reporter has asked for, or None for everything."""
    path = os.environ.get(ONLY_VARIABLE)
    return _read(path) if path else None


@cache
def _read(path: str) -> Wanted:
    return dict(json.loads(Path(path).read_bytes()))


def is_needless(name: str, method: str | None) -> bool:
    """Whether `measure` may pass over a name. Any other entry may be worked out from its result."""
    wanted = wanted_now()
    if wanted is None or name in wanted:
        return False
    origins = [
        origin for origin in wanted.values() if origin in ("", method, f"{method}{MEASURED}")
    ]
    return bool(origins) and all(origin.endswith(MEASURED) for origin in origins)


def methods_for(wanted: Wanted, methods: Collection[str]) -> set[str]:
    """Those of the "Class.method"s that may report the wanted entries."""
    chosen: set[str] = set()
    for name, origin in wanted.items():
        guesses = origin.removesuffix(MEASURED), name.partition("/")[0]
        likely = next((method for method in guesses if method in methods), None)
        owner = name.partition(".")[0] + "."
        chosen.update([likely] if likely else (m for m in methods if m.startswith(owner)))
    return chosen


def as_filter(wanted: Wanted) -> str:
    """A --benchmark_filter for TensorFlow or Google Benchmark, which picks at least these."""
    choices = []
    for name, origin in wanted.items():
        owner, dot, method = (origin.removesuffix(MEASURED) or name).partition(".")
        if not (dot and owner.isidentifier()):
            choices.append(f"^{_escaped(name)}$")
        elif method.startswith("benchmark") and method.isidentifier():
            choices.append(rf"\.{owner}\.{method}$")
        else:  # reported under a name of its own, by any method of the class
            choices.append(rf"(^|\.){owner}\.")
    return "|".join(dict.fromkeys(choices))


def _escaped(name: str) -> str:
    """Only what POSIX and Python both take as an escape. TensorFlow cuts a filter at `=`."""
    return re.sub(r"[.[\\()*+?{|^$]", r"\\\g<0>", name).replace("=", ".")
