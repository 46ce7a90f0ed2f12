"""What is kept of a commit's message and author. It never includes an e-mail address."""

import re
from collections.abc import Iterable

from benchhouse.warehouse.core.commits import Commit, Description, short_commit
from benchhouse.warehouse.core.escape import printable
from benchhouse.warehouse.core.secrets import REDACTED, secrets_warning, without_secrets

_LONGEST = 300
_GITHUB_MERGE = re.compile(r"Merge pull request #([0-9]{1,9}) from ")
_GITHUB_SQUASH = re.compile(r"\(#([0-9]{1,9})\)\Z")
_GITLAB_MERGE = re.compile(r"^See merge request \S*!([0-9]{1,9})\s*$", re.MULTILINE)
# A domain ends in a name, so that versions such as checkout@v4 and numpy@2.1.0 stay.
_ADDRESS = re.compile(
    r"""(?:"[^"]{1,64}"|[^\s<>()\[\],;:"@]{1,64})@"""
    r"(?:(?:[\w-]+\.)+[^\W\d_]{2}[\w-]*|localhost\b|\[[\w:.]+\])"
)
_REMOVED = "[e-mail]"


def describe(author: str, addresses: Iterable[str], subject: str, body: str) -> Description:
    """`addresses` are the commit's own, which are removed even if they have no proper domain."""
    subject, number = _title_and_number(printable(subject), body)
    subject = without_secrets(subject)
    if "@" in subject:
        subject = _ADDRESS.sub(_REMOVED, subject)
        for address in (own for own in addresses if "@" in own.strip("@")):
            subject = re.sub(re.escape(address), _REMOVED, subject, flags=re.IGNORECASE)
    author = printable(author)
    if "@" in author:  # Of a name that is only an address, the part before the @ is kept.
        others = " ".join(word for word in author.split() if "@" not in word)
        author = others or author.lstrip("@").partition("@")[0]
    return Description(subject[:_LONGEST], author[:_LONGEST], number)


def subject_warnings(commits: Iterable[Commit]) -> list[str]:
    changed = [own.commit_id for own in commits if REDACTED in (own.subject or "")]
    places = [f"the subject of {short_commit(commit)}" for commit in changed]
    return [secrets_warning(places)] if places else []


def _title_and_number(subject: str, body: str) -> tuple[str, int | None]:
    """A merge commit's subject only names branches. Its body starts with the request's title."""
    first_line = body.lstrip().partition("\n")[0]
    if merge := _GITHUB_MERGE.match(subject):
        return printable(first_line) or subject, int(merge[1])
    if requests := _GITLAB_MERGE.findall(body):
        has_title = subject.startswith("Merge branch ") and not _GITLAB_MERGE.match(first_line)
        return printable(first_line) if has_title else subject, int(requests[-1])
    squash = _GITHUB_SQUASH.search(subject)
    return subject, int(squash[1]) if squash else None
