"""benchhouse.toml: finding it and reading it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from benchhouse._policy import _model, _peak, read_policy
from benchhouse._toml import Section, read_toml
from benchhouse.ingest.options import DEFAULT_MAX_FILE_MB
from benchhouse.warehouse.core.errors import UsageError
from benchhouse.warehouse.core.policy import Policy
from benchhouse.warehouse.core.project import ListedModel, Peak

FILE_NAME = "benchhouse.toml"
_DEFAULT_WAREHOUSE = "bench-warehouse"


@dataclass(frozen=True)
class Settings:
    warehouse: str | None = None
    keep_env: tuple[str, ...] = ()
    max_file_mb: int = DEFAULT_MAX_FILE_MB
    policy: Policy = field(default_factory=Policy)
    title: str | None = None
    repository: str | None = None
    compact: bool = True
    models: tuple[ListedModel, ...] = ()
    peaks: tuple[Peak, ...] = ()

    def warehouse_path(self, given: str | os.PathLike[str] | None) -> Path | str:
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
        return Path(path).expanduser().absolute()


def load_settings() -> Settings:
    """From the working folder or the nearest one above it, within the git repository."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / FILE_NAME).is_file():
            return _settings(read_toml(folder / FILE_NAME), folder)
        if (folder / ".git").exists():
            break
    return Settings()


def _settings(top: Section, folder: Path) -> Settings:
    warehouse = top.value("warehouse", str)
    if warehouse and "://" not in warehouse:
        warehouse = str(folder / Path(warehouse).expanduser())
    ingest = top.section("ingest")
    limit = ingest.value("max_file_mb", int)
    report = top.section("report")
    settings = Settings(
        warehouse,
        ingest.texts("keep_env"),
        DEFAULT_MAX_FILE_MB if limit is None else limit,
        read_policy(top),
        report.value("title", str),
        report.value("repository", str),
        ingest.value("compact", bool) is not False,
        tuple(map(_model, top.sections("model"))),
        tuple(map(_peak, top.sections("peak"))),
    )
    top.refuse_unread_keys()
    return settings
