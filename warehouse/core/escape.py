"""Escaping users' text, so that no terminal, CI log or spreadsheet interprets it."""

import re

# Control characters, line separators, text-direction overrides and lone surrogates.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# GitHub's runner obeys a line that starts with `::`, or holds `##[` anywhere. Azure's has `##vso[`.
_LINE_COMMAND = re.compile(r"(?<![^\r\n])([^\S\r\n]*)::")
_BRACKET_COMMAND = re.compile(r"(##(?:vso)?)\[")
_FORMULA_START = ("=", "+", "-", "@")


def for_terminal(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def without_commands(text: str) -> str:
    """Put a backslash in whatever a CI system would take for a command."""
    if "::" not in text and "##" not in text:
        return text
    return _LINE_COMMAND.sub(r"\1\\::", _BRACKET_COMMAND.sub(r"\1\\[", text))


def for_log(line: str) -> str:
    """A whole line that is safe on a terminal and in a CI log. A second call changes nothing."""
    return without_commands(for_terminal(line))


def json_for_log(text: str) -> str:
    """The same JSON value, spelled so that it is safe on a terminal and in a CI log."""
    if not text.isascii() or "\x7f" in text:
        text = _UNPRINTABLE.sub(lambda c: c[0] if c[0] < " " else f"\\u{ord(c[0]):04x}", text)
    return _BRACKET_COMMAND.sub(r"\1\\u005b", text)


def printable(text: str) -> str:
    """The text on one line, with a space in place of whatever cannot be printed."""
    return " ".join(_UNPRINTABLE.sub(" ", text).split())


def for_spreadsheet(text: str) -> str:
    """A leading apostrophe is how spreadsheets mark a cell as text."""
    risky = text.lstrip().startswith(_FORMULA_START) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky else text
