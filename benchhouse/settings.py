"""A project's settings, their defaults, and the search for its benchhouse.toml."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from benchhouse.ingest.options import DEFAULT_MAX_FILE_MB, SavedTable
from benchhouse.warehouse.core.errors import UsageError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.project import ListedModel, Peak

FILE_NAME = "benchhouse.toml"
_DEFAULT_WAREHOUSE = "bench-warehouse"


@dataclass(frozen=True)
class Settings:
    warehouse: str | None = None
    keep_env: tuple[str, ...] = ()
    main_branches: tuple[str, ...] = ()
    max_file_mb: int = DEFAULT_MAX_FILE_MB
    policy: Policy = field(default_factory=Policy)
    title: str | None = None
    repository: str | None = None
    # Where the HTML report is published.
    url: str | None = None
    compact: bool = True
    models: tuple[ListedModel, ...] = ()
    peaks: tuple[Peak, ...] = ()
    tables: tuple[SavedTable, ...] = ()

    def warehouse_path(self, given: str | os.PathLike[str] | None) -> Path | str:
        """Choose the argument, else the environment variable, the setting or the default."""
        if given == "":
            raise UsageError("the warehouse path is empty")
        chosen = given or os.environ.get("BENCHHOUSE_WAREHOUSE") or self.warehouse
        path = os.fspath(chosen or _DEFAULT_WAREHOUSE)
        if path.startswith("s3://"):
            return path
        if path.startswith("s3:/"):
            raise UsageError(f"{path}: write s3://bucket/prefix, as text and not as a Path")
        if "://" in path:
            raise UsageError(f"{path}: a warehouse must be a folder, or s3://bucket/prefix")
        # A Path would drop the ./ that keeps a folder named ~ from meaning the home folder.
        return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


def load_settings() -> Settings:
    """Read the nearest benchhouse.toml at or above the working folder, within the repository."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / FILE_NAME).is_file():
            from benchhouse.settings_file import read_settings

            return Settings(**read_settings(folder / FILE_NAME))
        if (folder / ".git").exists():
            break
    return Settings()
