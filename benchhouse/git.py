"""Access to the git repository that contains the working folder.

Outside a repository, queries return None or nothing, unless they say that they raise. In a
repository that git refuses to use, they raise GitRefused, since any answer would be a guess.
"""

import hashlib
import logging
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from benchhouse.commit_messages import describe
from benchhouse.ingest.mainline import USUAL_NAMES, Mainline
from benchhouse.warehouse.core.commits import SHORTEST_HASH, Commit, Description
from benchhouse.warehouse.core.errors import BenchhouseError, UsageError
from benchhouse.warehouse.core.secrets import without_secrets

EDITS = "edits-"
# The limit on the ancestry that one call reads. It covers years of most projects' history.
_MOST_COMMITS = 20_000
# git is slow to find that it lacks a commit, so a shallow clone is asked blindly for few of them.
_FEW_COMMITS = 500
_HASH = re.compile(f"[0-9a-f]{{{SHORTEST_HASH},64}}")


class GitRefused(BenchhouseError):
    """There is a repository, but git will not read it, as when another user owns it."""


def _run(
    arguments: Iterable[str], lines: Iterable[str] = (), **variables: str
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["git", *arguments],
        input="".join(f"{line}\n" for line in lines),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=os.environ | variables,
    )


def git(*arguments: str, lines: Iterable[str] = ()) -> str | None:
    """Run git with `lines` as its input. Return its output, or None if it has no answer."""
    try:
        # A partial clone would otherwise ask its remote for every hash that it lacks.
        done = _run(arguments, lines, GIT_NO_LAZY_FETCH="1", GIT_ALLOW_PROTOCOL="")
    except (OSError, ValueError):
        return None
    if done.returncode not in (0, 1) and _in_repository():
        _raise_if_refused()
    return done.stdout.strip() if done.returncode == 0 else None


def _raise_if_refused() -> None:
    """Tell a question that has no answer from a repository that cannot answer any."""
    done = _run(["rev-parse", "--verify", "--quiet", "HEAD^{commit}"], LC_ALL="C")
    if done.returncode not in (0, 1) and "not a git repository" not in done.stderr:
        cause = " ".join(done.stderr.removeprefix("fatal: ").replace("'\n", "'. ").split())
        raise GitRefused(f"git refuses this checkout: {cause}")


def must(*arguments: str) -> str:
    """Run git and return its output. Raise if it fails."""
    done = _run(arguments)
    if done.returncode:
        raise BenchhouseError(f"git {' '.join(arguments)}: {done.stderr.strip()}")
    return done.stdout.strip()


def resolve_ref(ref: str) -> str | None:
    return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def pinned(name: str | None) -> str | None:
    """Resolve a ref such as HEAD, which can move, to its hash. Other names stay as they are."""
    if isinstance(name, str) and not re.fullmatch("[0-9a-fA-F]*", name) and _in_repository():
        return resolve_ref(name) or name
    return name


def merge_base(one: str, other: str) -> str | None:
    return git("merge-base", "--end-of-options", one, other)


def branch() -> str | None:
    return git("symbolic-ref", "--quiet", "--short", "HEAD")


def file_at(commit: str, path: Path) -> bytes | None:
    """The content that a file had in a commit, or None if the commit lacks it."""
    command = ["git", "-C", str(path.parent), "cat-file", "blob", f"{commit}:./{path.name}"]
    done = subprocess.run(command, capture_output=True)
    return None if done.returncode else done.stdout


def commit_time(commit: str) -> int:
    return int(git("log", "-1", "--no-show-signature", "--format=%ct", commit, "--") or 0)


def subject(commit: str) -> str | None:
    text = git("log", "-1", "--no-show-signature", "--format=%s", commit, "--")
    return text and without_secrets(text)


def local_edits() -> str | None:
    """A name for the uncommitted edits to tracked files, or None if there are none."""
    options = ["--binary", "--no-ext-diff", "--no-color", "--no-relative"]
    has_tree = git("rev-parse", "--is-inside-work-tree") == "true" and resolve_ref("HEAD")
    patch = has_tree and must("diff", *options, "HEAD", "--")
    return EDITS + hashlib.sha256(patch.encode()).hexdigest()[:12] if patch else None


def line_between(good: str, bad: str) -> list[str]:
    """List the commits from `good` to `bad` inclusive, preferring first parents, or raise."""
    if git("rev-parse", "--git-dir") is None:
        raise UsageError("there is no git repository here")
    first, last = resolve_ref(good), resolve_ref(bad)
    if first is None or last is None:
        raise UsageError(f"the git repository has no commit {bad if first else good!r}")
    listing = must("rev-list", "--ancestry-path", "--parents", f"{first}..{last}")
    parents = {name: others for name, *others in map(str.split, listing.splitlines())}
    if last not in parents:
        raise UsageError(f"{good} is not an ancestor of {bad} in this clone")
    line = [last]
    while line[-1] != first:
        line.append(next(name for name in parents[line[-1]] if name in parents or name == first))
    return line[::-1]


def parents_of(commit: str) -> tuple[str, ...]:
    """Read the parents from the commit object, which names them even in a shallow clone."""
    header = (git("cat-file", "commit", commit) or "").partition("\n\n")[0]
    return tuple(re.findall(r"^parent (\w+)$", header, re.MULTILINE))


def ancestry_of(commit_ids: Iterable[str | None]) -> list[Commit]:
    """Return the given commits that this clone has, and their ancestors.

    If git refuses, this only warns, because a warehouse stores the ancestry that it has seen.
    """
    hashes = sorted({name for name in commit_ids if name and _HASH.fullmatch(name)})
    if not hashes or not _in_repository():
        return []
    try:
        answers = git("cat-file", "--batch-check=%(objecttype) %(objectname)", lines=hashes) or ""
    except GitRefused as refusal:
        _warn_once(f"the order of commits is not taken from git, because {refusal}")
        return []
    tips = [
        answer.removeprefix("commit ")
        for name, answer in zip(hashes, answers.splitlines(), strict=False)
        if answer.startswith(f"commit {name}")
    ]
    options = ["--timestamp", "--parents", f"--max-count={_MOST_COMMITS}", "--stdin"]
    listing = git("rev-list", *options, lines=tips) if tips else None
    return [
        Commit(name, tuple(parents) or parents_of(name), datetime.fromtimestamp(int(seconds), UTC))
        for seconds, name, *parents in map(str.split, (listing or "").splitlines())
    ]


def descriptions_of(hashes: Collection[str]) -> dict[str, Description]:
    """The subject, author and pull request of each of these commits that the clone has."""
    # %aN is the name after the mailmap. The addresses are read only to be removed from the subject.
    fields = ["%H", "%aN", "%ae%n%aE%n%ce", "%s", "%b"]
    options = ["--no-walk=unsorted", "--no-show-signature", "--no-notes", "--encoding=UTF-8", "-z"]
    options += [f"--format={'%x00'.join(fields)}", "--ignore-missing", "--stdin", "--"]
    wanted = list(filter(_HASH.fullmatch, hashes))
    try:
        if len(wanted) > _FEW_COMMITS and git("rev-parse", "--is-shallow-repository") == "true":
            own = git("rev-list", "--ignore-missing", "--all", "--reflog", "FETCH_HEAD", "--")
            wanted = list(set(wanted).intersection((own or "").split()))
        listing = git("log", *options, lines=wanted) if wanted and _in_repository() else None
    except GitRefused:
        return {}
    values = iter((listing or "").split("\0"))
    return {
        name: describe(author, addresses.split("\n"), title, body)
        for name, author, addresses, title, body in zip(*[values] * len(fields), strict=False)
    }


def origin() -> str | None:
    """The address of the remote `origin`, which may hold credentials."""
    try:
        return git("remote", "get-url", "origin") if _in_repository() else None
    except GitRefused:
        return None


def is_tag_or_branch(name: str) -> bool:
    return any(resolve_ref(f"refs/{kind}/{name}") for kind in ("tags", "heads"))


@cache
def _warn_once(warning: str) -> None:
    logging.getLogger("benchhouse").warning("warning: %s", warning)


def main_branch_tip(names: Sequence[str] = ()) -> str | None:
    """The main branch's newest commit, local or remote. `names` is the setting `main_branches`."""
    tips = next(iter(_main_branches(names).values()), None)
    newest = tips and (git("merge-base", "--independent", *tips) or "").split()
    return newest[0] if newest else None


def mainline(names: Sequence[str] = (), commit: str | None = None) -> Mainline:
    """Sort this clone's commits, including `commit`, into those on the main branch and the rest."""
    branches = _main_branches(names)
    known = Mainline.by_name(names, list(branches))
    if not (tips := [tip for own in branches.values() for tip in own]):
        return known
    listed = ["rev-list", "--timestamp", "--parents", f"--max-count={_MOST_COMMITS}", "--stdin"]
    merged = _rows(git(*listed, lines=tips))
    starts = filter(None, [resolve_ref(commit) if commit else None, resolve_ref("FETCH_HEAD")])
    others = [*starts, *(f"^{tip}" for tip in tips)]
    rest = _rows(git(*listed, "--all", "--reflog", "--topo-order", "--reverse", lines=others))
    # A shallow clone cuts main's history off, so a commit may only seem to be outside it. That is
    # ruled out if it is newer than the cut, or descends from a commit that is placed.
    is_shallow = git("rev-parse", "--is-shallow-repository") == "true"
    cut = max((int(row[0]) for row in merged if is_shallow and len(row) == 2), default=-1)
    on_main = {row[1] for row in merged}
    placed = set(on_main)
    for seconds, name, *parents in rest:
        if int(seconds) > cut or not placed.isdisjoint(parents or parents_of(name)):
            placed.add(name)
    return replace(known, merged=sorted(on_main), unmerged=sorted(placed - on_main))


def _rows(listing: str | None) -> list[list[str]]:
    return [line.split() for line in (listing or "").splitlines()]


def _main_branches(stated: Sequence[str]) -> dict[str, list[str]]:
    """This clone's main branches, the foremost first, with their local and remote tips."""
    if not _in_repository():
        return {}
    form = "--format=%(objectname) %(refname) %(symref)"
    refs = _rows(git("for-each-ref", form, "refs/heads", "refs/remotes"))
    remotes = {ref.split("/")[2] for _, ref, *_ in refs if ref.startswith("refs/remotes/")}
    # Any other remote is somebody's fork.
    ours = remotes if len(remotes) == 1 else remotes & {"origin", "upstream"}
    tips: dict[str, list[str]] = {}
    defaults = []
    for tip, ref, *target in refs:
        for prefix in ("refs/heads/", *(f"refs/remotes/{remote}/" for remote in ours)):
            if ref == f"{prefix}HEAD":
                defaults += [name.removeprefix(prefix) for name in target]
            elif ref.startswith(prefix):
                tips.setdefault(ref.removeprefix(prefix), []).append(tip)
    patterns = stated or _default_names(defaults, list(tips), has_remote=bool(remotes))
    return {name: tips[name] for main in patterns for name in tips if fnmatchcase(name, main)}


def _default_names(defaults: list[str], branches: list[str], *, has_remote: bool) -> list[str]:
    """Choose the main branches, given the remotes' default branches and all that there are."""
    if defaults:
        # A clone keeps pointing to master after the remote has renamed it to main.
        return [*defaults, *(USUAL_NAMES if set(defaults) & set(USUAL_NAMES) else ())]
    usual = [git("config", "init.defaultBranch") or "", *USUAL_NAMES]
    if found := [name for name in usual if name in branches]:
        return found
    if len(branches) == 1:
        # A CI job often fetches only the branch that it tests.
        is_whole = "*" in (git("config", "--get-regexp", r"^remote\..*\.fetch$") or "")
        if not has_remote or (is_whole and git("rev-parse", "--is-shallow-repository") == "false"):
            return branches
    # Failing all else, it is the branch that the first commit was made on.
    first = git("log", "-g", "--branches", "--grep-reflog=^commit (initial)", "--format=%gD", "--")
    return re.findall(r"^(?:refs/heads/)?(.+)@\{", first or "", re.MULTILINE)


def working_prefix() -> str:
    """The path of the working folder within its checkout."""
    return must("rev-parse", "--show-prefix")


@contextmanager
def temporary_worktree(commit: str) -> Iterator[Path]:
    """Create a second, empty checkout, so that the user's own is left untouched."""
    with tempfile.TemporaryDirectory(prefix="benchhouse-worktree-") as scratch:
        root = Path(scratch, "tree")
        must("worktree", "add", "--quiet", "--detach", "--no-checkout", str(root), commit)
        try:
            yield root
        finally:
            git("worktree", "remove", "--force", "--force", str(root))


def check_out(worktree: Path, commit: str) -> None:
    """Switch a worktree to a commit. Untracked files stay, so that builds are incremental."""
    must("-C", str(worktree), "checkout", "--quiet", "--force", "--detach", commit)
    # Python would reuse stale bytecode if a source file's size and time in seconds were unchanged.
    must("-C", str(worktree), "clean", "-fdxq", "--", ":(glob)**/__pycache__/**")


def _in_repository() -> bool:
    here = Path.cwd()
    return "GIT_DIR" in os.environ or any((f / ".git").exists() for f in (here, *here.parents))
