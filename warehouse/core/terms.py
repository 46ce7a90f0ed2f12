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


class Status(StrEnum):
    OK = "ok"
    ERROR = "error"
    SKIPPED = "skipped"
