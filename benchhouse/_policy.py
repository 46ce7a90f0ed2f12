"""The parts of benchhouse.toml that say how to judge."""

from datetime import date

from benchhouse._toml import Section
from benchhouse.git import pinned
from benchhouse.warehouse.core.policy import FEWEST_RUNS, Acceptance, Mute, Policy, Rename, Rule
from benchhouse.warehouse.core.project import ListedModel, Peak
from benchhouse.warehouse.core.series import Pattern
from benchhouse.warehouse.core.units import Better


def read_policy(top: Section) -> Policy:
    check, default = top.section("check"), Policy()
    history = check.value("history", int)
    if history is not None and history < FEWEST_RUNS:
        raise check.error("history", f"must be at least {FEWEST_RUNS}")
    rate = check.fraction("false_alarm_rate")
    if rate is not None and not 0 < rate < 1:
        raise check.error("false_alarm_rate", "must be above 0 and below 1")
    return Policy(
        min_effect=_or(check.fraction("min_effect"), default.min_effect),
        fallback_threshold=_or(check.fraction("fallback_threshold"), default.fallback_threshold),
        false_alarm_rate=rate or default.false_alarm_rate,
        history=history or default.history,
        smallest_step=_or(top.section("changes").fraction("min_effect"), default.smallest_step),
        rules=tuple(map(_rule, top.sections("rule"))),
        renames=tuple(map(_rename, top.sections("rename"))),
        mutes=tuple(map(_mute, top.sections("mute"))),
        acceptances=tuple(map(_acceptance, top.sections("accept"))),
    )


def _or(value: float | None, default: float) -> float:
    return default if value is None else value


def _pattern(section: Section) -> Pattern:
    parts = {name: section.value(name, str) for name in vars(Pattern())}
    return Pattern(**{name: text for name, text in parts.items() if text is not None})


def _rule(section: Section) -> Rule:
    better = section.value("better", str)
    if better is not None and better not in list(Better):
        raise section.error("better", f'must be "lower" or "higher", not {better!r}')
    return Rule(
        _pattern(section),
        section.fraction("min_effect"),
        section.fraction("fallback_threshold"),
        None if better is None else Better(better),
    )


def _rename(section: Section) -> Rename:
    old, new = section.value("from", str), section.value("to", str)
    suite = section.value("suite", str) or "*"
    old, new = section.required("from", old), section.required("to", new)
    if old.count("*") != new.count("*"):
        raise section.error("to", "must have as many * as `from` has")
    return Rename(old, new, suite)


def _mute(section: Section) -> Mute:
    pattern, reason = _pattern(section), section.value("reason", str)
    until = section.required("until", section.value("until", date))
    if all(section.value(name, str) is None for name in vars(pattern)):
        raise section.error("benchmark", 'is missing; write "*" to mute everything')
    return Mute(pattern, until, reason)


def _acceptance(section: Section) -> Acceptance:
    pattern, commit = _pattern(section), pinned(section.value("commit", str))
    up_to, reason = section.fraction("up_to"), section.value("reason", str)
    return Acceptance(
        pattern, section.required("up_to", up_to), section.required("reason", reason), commit
    )


def _model(section: Section) -> ListedModel:
    path, sizes = section.path("path"), section.value("sizes", dict)
    if not all(type(size) is int for size in (sizes or {}).values()):
        raise section.error("sizes", "must be whole numbers, as in { sequence = 128 }")
    details = section.value("name", str), section.value("batch_size", int)
    dtype = section.value("dtype", str)
    return ListedModel(section.required("path", path), *details, dtype, sizes)


def _peak(section: Section) -> Peak:
    machine, dtype = section.value("machine", str), section.value("dtype", str)
    flops, bandwidth = section.positive("tflops"), section.positive("gb_per_s")
    name = section.required("machine", machine)
    return Peak(name, dtype, flops and flops * 1e12, bandwidth and bandwidth * 1e9)
