"""Running the benchmarks that a program has defined."""

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from benchhouse.ingest.runner.benchmark import PROGRESS, REGISTRY, Benchmark, report_raised
from benchhouse.ingest.runner.reports import RUNNING_VARIABLE, raised_entry, say
from benchhouse.ingest.runner.selection import methods_for, wanted_now

_FAILED, _NOTHING_TO_RUN = 1, 3


class _Method(NamedTuple):
    owner: type[Benchmark]
    attribute: str
    name: str  # as "Class.method"


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Run every `benchmark...` method of every Benchmark class, or those of --benchmark_filter.

    Exits with 1 if one of them failed, and with 3 if there was none to run.
    """
    pattern = _parse(list(sys.argv if argv is None else argv))
    methods = [m for m in _methods() if pattern.search(f"{m.owner.__module__}.{m.name}")]
    if (wanted := wanted_now()) is not None:
        names = methods_for(wanted, {method.name for method in methods})
        methods = [method for method in methods if method.name in names]
    if not methods:
        asked = f"matches {pattern.pattern!r}" if pattern.pattern else "was found"
        say(f"error: no benchmark {asked}")
        sys.exit(_NOTHING_TO_RUN)
    PROGRESS.errors = 0
    instances: dict[type[Benchmark], Benchmark] = {}
    for method in methods:
        before = PROGRESS.reported
        _set_running(method.name)
        try:
            if method.owner not in instances:
                instances[method.owner] = method.owner()
            getattr(instances[method.owner], method.attribute)()
        except (Exception, SystemExit) as error:
            report_raised(raised_entry(method.name, error), error)
        finally:
            _set_running(None)
        if PROGRESS.reported == before and wanted is None:
            say(f"warning: {method.name} reported nothing")
    sys.exit(_FAILED if PROGRESS.errors else 0)


def _methods() -> Iterator[_Method]:
    for owner in (owner for owner in REGISTRY if not owner.is_abstract()):
        for attribute in dir(owner):
            if attribute.startswith("benchmark") and callable(getattr(owner, attribute)):
                yield _Method(owner, attribute, f"{owner.__name__}.{attribute}")


def _set_running(name: str | None) -> None:
    """Record the running method, so that `benchhouse run` can name it if the process dies."""
    PROGRESS.running = name
    if path := os.environ.get(RUNNING_VARIABLE):
        Path(path).write_text(name or "", encoding="utf-8")


def _parse(argv: list[str]) -> re.Pattern[str]:
    parser = argparse.ArgumentParser(prog=Path(argv[0]).name if argv else None, allow_abbrev=False)
    parser.add_argument(
        *("--benchmark_filter", "-benchmark_filter", "--benchmarks"),
        default="",
        metavar="REGEX",
        help="run only the benchmarks whose module.Class.method contains a match",
    )
    known, others = parser.parse_known_args(argv[1:])
    # TensorFlow's main parses absl's flags, and benchmarks that were written for it rely on that.
    if (absl := sys.modules.get("absl.flags")) and not absl.FLAGS.is_parsed():
        others = absl.FLAGS([parser.prog, *others], known_only=True)[1:]
    if misspelt := [word for word in others if word.startswith(("--benchmark", "-benchmark"))]:
        parser.error(f"unknown option {misspelt[0]}")
    try:
        return re.compile("" if known.benchmark_filter == "all" else known.benchmark_filter)
    except re.error as error:
        parser.error(f"--benchmark_filter is not a regular expression: {error}")
