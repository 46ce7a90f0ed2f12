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
        ("[check]\nmin_efect = 0.1", "check.min_efect is not a setting; did you mean min_effect?"),
        ("[check]\nmin_effect = 5", "check.min_effect must be a percentage"),
        ("[check]\nhistory = 3", "check.history must be at least 8"),
        ('[rule]\nbenchmark = "a"', "rule must be written as [[rule]] tables"),
        ('[[rule]]\n[[rule]]\nbetter = "up"', "rule[2].better must be"),
        ('[[mute]]\nbenchmark = "a"', "mute[1].until is required"),
        ("[[mute]]\nuntill = 2030-01-01", "mute[1].untill is not a setting; did you mean until?"),
        ('[[accept]]\nup_to = "5%"', "accept[1].reason is required"),
        ('[[accept]]\nreason = "why"', "accept[1].up_to is required"),
        ('[[rename]]\nfrom = "a*"\nto = "b"', "rename[1].to must have as many *"),
        ("warehouse = ", "Invalid value"),
    ],
)
def test_a_wrong_setting_is_named(cli, text, words):
    path = write(text.encode(), "benchhouse.toml").absolute()
    outcome = cli("info")
    assert outcome.status == 2
    assert outcome.err.startswith(f"error: {path}: {words}")
