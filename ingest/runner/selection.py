"""Running only some benchmarks, as a confirming rerun or a bisection does."""

import json
import os
import re
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from ingest.runner.reports import ONLY_VARIABLE

# Entry names, each with the "Class.method" that reports it, or "" if that is not known.
Wanted = Mapping[str, str]


def wanted_now() -> Wanted | None:
    """What the reporter has asked for, or None for everything."""
    path = os.environ.get(ONLY_VARIABLE)
    return _read(path) if path else None


@cache
def _read(path: str) -> Wanted:
    return dict(json.loads(Path(path).read_bytes()))


def methods_for(wanted: Wanted, methods: Collection[str]) -> set[str]:
    """Those of the "Class.method"s that may report the wanted entries."""
    chosen: set[str] = set()
    for name, origin in wanted.items():
        likely = next((m for m in (origin, name.partition("/")[0]) if m in methods), None)
        owner = name.partition(".")[0] + "."
        chosen.update([likely] if likely else (m for m in methods if m.startswith(owner)))
    return chosen


def as_filter(wanted: Wanted) -> str:
    """A --benchmark_filter for TensorFlow or Google Benchmark, which picks at least these."""
    choices = []
    for name, origin in wanted.items():
        owner, dot, method = (origin or name).partition(".")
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
