import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from support import write

from benchhouse import Warehouse
from benchhouse.settings import Settings, load_settings
from benchhouse.warehouse.core.policy import Acceptance, Mute, Policy, Rename, Rule
from benchhouse.warehouse.core.project import ListedModel, Peak
from benchhouse.warehouse.core.series import Pattern
from benchhouse.warehouse.core.units import Better

EVERY_KEY = """
warehouse = "s3://bucket/prefix"
ingest = { keep_env = ["MY_*"], max_file_mb = 7, compact = false }
report = { title = "Kernels", repository = "https://example.invalid/kernels" }
check = { min_effect = 0, fallback_threshold = "25 %", false_alarm_rate = 0.5, history = 8 }
changes = { min_effect = "50%" }
rule = [{ benchmark = "b", min_effect = 1, fallback_threshold = "200%", better = "higher" }]
rename = [{ from = "a*", to = "b*", suite = "s" }]
mute = [{ machine = "m", until = 2030-01-31, reason = "flaky" }]
accept = [{ metric = "m", suite = "s", up_to = "25%", reason = "safer", commit = "abc1234" }]
model = [{ path = "m.onnx", name = "n", batch_size = 2, dtype = "float16", sizes = { s = 3 } }]
peak = [{ machine = "h*", dtype = "float16", tflops = 2 }, { machine = "h*", gb_per_s = 1.5 }]
"""


def test_every_key_is_read(tmp_path):
    write(EVERY_KEY.encode(), "benchhouse.toml")
    found = load_settings()
    assert found == Settings(
        warehouse="s3://bucket/prefix",
        keep_env=("MY_*",),
        max_file_mb=7,
        compact=False,
        title="Kernels",
        repository="https://example.invalid/kernels",
        policy=Policy(
            min_effect=0,
            fallback_threshold=0.25,
            false_alarm_rate=0.5,
            history=8,
            smallest_step=0.5,
            rules=(Rule(Pattern(benchmark="b"), 1, 2, Better.HIGHER),),
            renames=(Rename("a*", "b*", Pattern(suite="s")),),
            mutes=(Mute(Pattern(machine="m"), date(2030, 1, 31), "flaky"),),
            acceptances=(Acceptance(Pattern(metric="m", suite="s"), 0.25, "safer", "abc1234"),),
            doubts=found.policy.doubts,
        ),
        models=(ListedModel(tmp_path / "m.onnx", "n", 2, "float16", {"s": 3}),),
        peaks=(Peak("h*", "float16", 2e12, None), Peak("h*", None, None, 1.5e9)),
    )


def test_an_empty_file_gives_the_defaults():
    write(b"", "benchhouse.toml")
    assert load_settings() == Settings()


def test_pydantic_is_imported_only_to_read_a_file():
    code = (
        "import sys; from benchhouse.settings import load_settings\n"
        "load_settings(); print('pydantic' in sys.modules)\n"
        "open('benchhouse.toml', 'w').close()\n"
        "load_settings(); print('pydantic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"False", b"True"]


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
        ('[[rename]]\nfrom = ""\nto = "b"', "rename[1].from is required"),
        ("[[mute]]\nuntil = 2030-01-01", 'mute[1].benchmark is missing; write "*"'),
        ("[[mute]]\nuntil = 2030-01-01T00:00:00", "mute[1].until must be a date"),
        ("[check]\nfalse_alarm_rate = 0", "check.false_alarm_rate must be above 0, not 0"),
        ('[check]\nfalse_alarm_rate = "100%"', "check.false_alarm_rate must be below 1"),
        ('[ingest]\nkeep_env = ["A", 1]', "ingest.keep_env[2] must be text in quotes, not 1"),
        ('[ingest]\ncompact = "no"', 'ingest.compact must be true or false, not "no"'),
        ('[[peak]]\nmachine = "m"\ntflops = true', "peak[1].tflops must be a number, not true"),
        ('[[peak]]\nmachine = "m"\ntflops = inf', "peak[1].tflops must be a finite number"),
        ('[[model]]\npath = "m"\nsizes = { s = 1.5 }', "model[1].sizes.s must be a whole number"),
        ("check = 3", "check must be a table, not 3"),
        ("[report]\nx = 1", "report.x is not a setting; use title, repository"),
        ("warehouse = ", "Invalid value"),
    ],
)
def test_a_wrong_setting_is_named(cli, text, words):
    path = write(text.encode(), "benchhouse.toml").absolute()
    outcome = cli("info")
    assert outcome.status == 2
    assert outcome.err.startswith(f"error: {path}: {words}")


def test_a_folder_named_like_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", str(home := Path("home").absolute()))
    assert (Warehouse("./~").path, Warehouse("~/w").path) == (Path.cwd() / "~", home / "w")
