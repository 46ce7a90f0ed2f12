from pathlib import Path

import pytest
from support import write

from benchhouse import Warehouse


def test_where_the_warehouse_is(tmp_path, monkeypatch):
    assert Warehouse().path == tmp_path / "bench-warehouse"
    write('warehouse = "from-file"'.encode("utf-8-sig"), "benchhouse.toml")
    Path("below").mkdir()
    monkeypatch.chdir("below")
    assert Warehouse().path == tmp_path / "from-file"
    monkeypatch.setenv("BENCHHOUSE_WAREHOUSE", str(tmp_path / "from-environment"))
    assert Warehouse().path == tmp_path / "from-environment"
    assert Warehouse("given").path == tmp_path / "below" / "given"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('warehous = "w"', "warehous is not a setting; did you mean warehouse?"),
        ("[ingest]\nkeep-env = []", "ingest.keep-env is not a setting; did you mean keep_env?"),
        ('[ingest]\nkeep_env = "A"', "ingest.keep_env must be a list"),
        ("[ingest]\nmax_file_mb = true", "ingest.max_file_mb must be a whole number"),
        ("warehouse = ", "Invalid value"),
    ],
)
def test_a_wrong_setting_is_named(cli, text, words):
    path = write(text.encode(), "benchhouse.toml").absolute()
    outcome = cli("info")
    assert outcome.status == 2
    assert outcome.err.startswith(f"error: {path}: {words}")
