"""The fixed vocabulary of stored results."""

from enum import StrEnum

# NVML's clock event reasons that mean a slowed clock. Idle and application clocks do not.
THROTTLE_REASONS = {
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x20: "thermal slowdown",
    0x40: "hardware thermal slowdown",
    0x80: "power brake",
}
# The name of the error entry for a failure that no benchmark is known to have caused.
WHOLE_COMMAND = "(command)"


class RunMode(StrEnum):
    CBUILD = "cbuild"
    PRESUBMIT = "presubmit"
    CULPRIT = "culprit"


class Better(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"


def worse_sign(better: str | None) -> int:
    """What to multiply a value by so that higher is worse."""
    return -1 if better == Better.HIGHER else 1


class Verdict(StrEnum):
    """In the order in which reports show them."""

    FAILED = "failed"
    REGRESSED = "regressed"
    SUSPECT = "suspect"
    MISSING = "missing"
    ACCEPTED = "accepted"
    IMPROVED = "improved"
    NEW = "new"
    UNCHANGED = "unchanged"


class Status(StrEnum):
    OK = "ok"
    ERROR = "error"
    SKIPPED = "skipped"
