"""Public result files against their manifest. They cannot be committed, so these may skip."""

import csv
import re

import pytest
from support import rows

from benchhouse import TableOptions, Warehouse
from benchhouse.warehouse.core.units import stored_unit

REJECTED = {
    "implicit_mapped_HostWrGPU.json": "has no whole result",
    "test4_run0.json": "only statistics",
    "android-artifacts-31017223431.json": "version 2 records",
    "metrics-20240307222831.json": "userbenchmark",
}
# A row of the file is a sample, or an entry that has none.
ROWS = """
    SELECT sum(coalesce(repeats, 1)) FROM entries LEFT JOIN (
        SELECT run_id, entry, max(len(samples)) AS repeats FROM results GROUP BY ALL
    ) USING (run_id, entry)
"""
COUNTS = {
    "google-benchmark": ROWS,
    "inductor-csv": ROWS,
    "chrome-trace": "SELECT count(*) FROM trace_events WHERE category = 'kernel'",
}
NUMBERS = """
    SELECT value FROM results UNION SELECT unnest(samples) FROM results
    UNION SELECT extras['mean'].number FROM entries
"""


def agrees(path, facts, warehouse):
    keys = ["m", "k", "n"] if "gemm" in path.name else ["V"]
    table = TableOptions(keys=keys) if facts["format"] == "triton-csv" else None
    summary = warehouse.ingest(path, table=table)
    if path.name in REJECTED:
        return REJECTED[path.name] in summary.rejected[0].cause
    if not summary.added:
        return facts["rows"] == "0" and not summary.rejected
    assert bool(summary.cut_short) == ("cut short" in facts["notes"]), path
    notes = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", facts["notes"])}
    ((count,),) = rows(warehouse, COUNTS.get(facts["format"], "SELECT count(*) FROM entries"))
    wanted = int(facts["rows"]) - notes.get("aggregates", 0)
    # Repeated error rows are one entry, and a long table has several rows for one.
    assert count == wanted or "low_prec" in str(path) or "liger/all" in str(path), path
    if facts["spot_value"] == "-":
        return rows(warehouse, "SELECT count(*) FROM results") == [(0,)]
    named = re.search(r"\((\w+)\)", facts["spot_metric"])
    factor = stored_unit("", named[1] if named else facts["spot_unit"])[1]
    spot = pytest.approx(float(facts["spot_value"]) * factor, rel=1e-9)
    return any(number == spot for (number,) in rows(warehouse, NUMBERS))


def test_every_file_agrees_with_its_manifest_row(shared):
    folder = shared / "public"
    with (folder / "manifest.tsv").open() as file:
        manifest = list(csv.DictReader(file, delimiter="\t"))
    wrong = [
        facts["path"]
        for number, facts in enumerate(manifest)
        if not agrees(folder / facts["path"], facts, Warehouse(str(number)))
    ]
    assert (wrong, len(manifest) > 50) == ([], True)


def test_a_public_history_reaches_changes_in_two_commands(shared, cli):
    ingested = cli("ingest", shared / "public/github-action-benchmark/CUDA.jl/data.js")
    assert ingested.out.startswith("332 runs added (18,592 results)")
    assert len(cli("changes", "--format", "json").json["changes"]) > 50
