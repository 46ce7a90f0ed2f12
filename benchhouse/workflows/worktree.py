"""A second checkout of the repository, which leaves the user's own untouched."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchhouse.git import git, must


class Worktree:
    """`folder` is the place in it that the working folder has in the user's checkout."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.prefix = must("rev-parse", "--show-prefix")
        self.folder = root / self.prefix

    def check_out(self, commit: str) -> None:
        """Other untracked files stay, so that builds are incremental."""
        must("-C", str(self._root), "checkout", "--quiet", "--force", "--detach", commit)
        # Python takes cached bytecode for current if the size and the second are the same.
        must("-C", str(self._root), "clean", "-fdxq", "--", ":(glob)**/__pycache__/**")


@contextmanager
def worktree(commit: str) -> Iterator[Worktree]:
    with tempfile.TemporaryDirectory(prefix="benchhouse-bisect-") as scratch:
        root = Path(scratch, "tree")
        must("worktree", "add", "--quiet", "--detach", "--no-checkout", str(root), commit)
        try:
            yield Worktree(root)
        finally:
            git("worktree", "remove", "--force", "--force", str(root))
