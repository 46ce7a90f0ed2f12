"""Fill a warehouse from tables of numbers, by writing result files and ingesting them."""

import tempfile
from pathlib import Path

from benchhouse import TestResults


def ingest_runs(warehouse, runs):
    """Ingest runs, each given as (commit, run mode, hour, {benchmark: seconds})."""
    with tempfile.TemporaryDirectory() as folder:
        for number, (commit, run_mode, hour, times) in enumerate(runs):
            run = TestResults(name="suite", machine="gpu", run_mode=run_mode)
            run.commit_id.hash = commit
            run.start_time = 1_760_000_000 + 3600 * hour
            for name, seconds in times.items():
                run.entries.entry.add(name=str(name), wall_time=seconds)
            Path(folder, str(number)).write_bytes(run.SerializeToString())
        summary = warehouse.ingest(folder)
    assert summary.ok, summary
