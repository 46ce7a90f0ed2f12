"""Rendering results as text, Markdown, CSV, JSON, JUnit XML and HTML."""

from enum import StrEnum


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"
