"""The fixed vocabulary of stored results."""

from enum import StrEnum


class RunMode(StrEnum):
    CBUILD = "cbuild"
    PRESUBMIT = "presubmit"
    CULPRIT = "culprit"


class Better(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"


class Status(StrEnum):
    OK = "ok"
    ERROR = "error"
    SKIPPED = "skipped"
