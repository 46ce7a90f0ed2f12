"""Recognising tokens and passwords in text.

Run ids are computed after redaction, so a change here makes the runs that it affects look new. The
rules are narrow, because redacting part of a benchmark's name can join two series.
"""

import re
from collections.abc import Sequence
from functools import lru_cache, partial

from benchhouse.warehouse.core.words import some

REDACTED = "<redacted>"
WARNING_START = f"what looks like a secret was replaced with {REDACTED} in "

# A secret's name ends with one of these.
_WORDS = (
    "token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie"
    "|(?:api|access|account|private|secret)[_-]?key"
)
_NAME = re.compile(rf"(?:{_WORDS})\Z", re.IGNORECASE)
# Benchmarks of language models have tokens of another kind.
_MODELS_TOKEN = re.compile(
    r"(?i:(?:\b|_)(?:per|first|last|next|inter|input|output|max|min|num|start|stop|end|[be]os|pad"
    r"|unk|mask|sep|cls|special|image)[_ -]?token\Z)|(?:Per|First|Output)Token\Z"
)
# A named value that is shorter is a setting. In the name of a series, a value is most often a word,
# as in `token=decode`, and must be as long as a real token.
SHORTEST, SHORTEST_IN_A_NAME = 6, 16
_NUMBER = re.compile(r"[-+]?\d[\d.]*(?:e[-+]?\d+)?[a-z]{0,3}(?:/.*)?", re.IGNORECASE)
# The tokens of services that benchmarks and CI jobs commonly use, which need no name beside them.
_SHAPES = (
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|gl(?:pat|ptt|dt|rt|cbt)-[\w.-]{20,}"
    r"|hf_[A-Za-z0-9]{34}\b|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}|xox[abprs]-[\w-]{10,}"
    r"|sk-(?:proj-[\w-]{20,}|ant-[\w-]{20,}|[A-Za-z0-9]{32,})|nvapi-[\w-]{20,}|pypi-AgE[\w-]{20,}"
    r"|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"
)
_SHAPE = re.compile(rf"(?:(?<![^\W_])|(?<=%[0-9A-F]{{2}})|(?<=\\[nrt]))(?:{_SHAPES})")
_MODEL = re.compile(r"hf_(?:[A-Z][a-z]{2,})+")  # as TorchBench names them
_TOKEN_AS_USER = r"[A-Za-z0-9]{32,256}"
_SIGNATURE = r"[?&](?:sig|key|[Xx]-\w+-[Ss]ignature)="
# Each of these keeps its first group, and loses the rest of its match.
_AFTER_A_PREFIX = [
    re.compile(pattern)
    for pattern in (
        # Neither a port nor a container image's tag is a password.
        r"(://[^\s/:\[]{0,256}:)(?!\d+[/?,])[^\s\"'@]{1,2048}(?:@[^\s\"'@/]{1,64})*(?=@(?!sha256:))",
        rf"(://){_TOKEN_AS_USER}(?=:?@(?!sha256:))",
        rf"({_SIGNATURE})[\w%.~+/=-]{{16,}}",
        r"(Bearer )[\w.~+/=-]{16,}",
        r"(PRIVATE KEY-----\s*)[^-\s][^-]{15,}",
    )
]
# NAME=VALUE, NAME: VALUE or --NAME VALUE. Google Benchmark's NAME:VALUE is none of them.
_ASSIGNMENT = re.compile(
    rf"""(?<![\w-])(?P<name>(?P<option>--?)?[\w-]{{0,64}}?(?:{_WORDS}))
    (?:["']?[ ]?=[ ]?|["']:[ ]*|:[ ]+|(?(option)[ ]+(?!-)|(?!)))
    (?P<quote>["'])?(?:(?:bearer|basic|token)[ ])?
    (?P<value>(?(quote)(?:(?!\\")[^"'\n])+|(?:(?!/\w+[=:]\w|\\")[^\s"'&,;()\[\]{{}}])+))""",
    re.IGNORECASE | re.VERBOSE,
)
# Whatever holds a secret matches this, in Python and in RE2, and so does a serialized message that
# holds it. The byte 0x11 follows the name of a metric.
HINT = (
    rf"(?i:{_WORDS})(?:[^a-z_\x11]|$)|{_SHAPES}|://(?:[^\s/:]*:|\w{{32}})|{_SIGNATURE}"
    "|Bearer |PRIVATE KEY-----"
).replace(r"\b", "")
_HINT = re.compile(HINT)


def secrets_warning(places: Sequence[str]) -> str:
    return WARNING_START + some(places)


def is_secret(name: str, value: str, shortest: int = SHORTEST) -> bool:
    """Whether a name and its value suggest a secret. A short value, or a count, is a setting."""
    if len(value) < shortest or not _NAME.search(name) or _MODELS_TOKEN.search(name):
        return False
    return "passw" in name.lower() or not _NUMBER.fullmatch(value)


@lru_cache(maxsize=2**14)
def without_secrets(text: str, shortest: int = SHORTEST) -> str:
    if not _HINT.search(text):
        return text
    for pattern in _AFTER_A_PREFIX:
        text = pattern.sub(rf"\1{REDACTED}", text)
    text = _ASSIGNMENT.sub(partial(_without_value, shortest), text)
    return _SHAPE.sub(lambda found: found[0] if _MODEL.fullmatch(found[0]) else REDACTED, text)


def _without_value(shortest: int, found: re.Match[str]) -> str:
    name, value = found["name"], found["value"]
    if value.startswith(REDACTED) or not is_secret(name, value, shortest):
        return found[0]
    return found[0].removesuffix(found["value"]) + REDACTED
