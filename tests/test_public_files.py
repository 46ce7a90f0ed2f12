"""Public result files, checked against their manifest. The tests skip without those files."""

import csv
import json
import re
from collections import defaultdict

import pytest
from support import rows

from benchhouse import TableOptions
from benchhouse.warehouse.core.units import stored_unit

REJECTED = {
    "implicit_mapped_HostWrGPU.json": "has no whole result",
    "test4_run0.json": "only statistics",
    "android-artifacts-31017223431.json": "version 2 records",
    "metrics-20240307222831.json": "userbenchmark",
}
LONG_TABLE = "pytorch-other/liger/all_benchmark_data.csv"
ENTRIES = "SELECT source, count(*) FROM entries JOIN runs USING (run_id) GROUP BY ALL"
# In these formats, a row of the file is a sample, or an entry that has no samples.
SAMPLES = """
    SELECT source, sum(coalesce(repeats, 1)) FROM entries JOIN runs USING (run_id) LEFT JOIN (
        SELECT run_id, entry, max(len(samples)) AS repeats FROM results GROUP BY ALL
    ) USING (run_id, entry) GROUP BY ALL
"""
# In a table in long form, a row is one value of one metric.
VALUES = "SELECT source, sum(coalesce(len(samples), 1)) FROM results GROUP BY ALL"
KERNELS = """
    SELECT source, count(*) FROM trace_events JOIN runs USING (run_id)
    WHERE category = 'kernel' GROUP BY ALL
"""
COUNTED_BY = {"google-benchmark": SAMPLES, "inductor-csv": SAMPLES, "chrome-trace": KERNELS}
NUMBERS = """
    SELECT source, value FROM results UNION SELECT source, unnest(samples) FROM results
    UNION SELECT source, extras['mean'].number FROM entries JOIN runs USING (run_id)
"""


def expected_count(path, facts):
    notes = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", facts["notes"])}
    count = int(facts["rows"]) - notes.get("aggregates", 0)
    is_whole_json = path.suffix == ".json" and "cut short" not in facts["notes"]
    if facts["format"] == "google-benchmark" and is_whole_json and notes.get("errors"):
        benchmarks = json.loads(path.read_bytes(), strict=False)["benchmarks"]
        failed = [row["name"] for row in benchmarks if row.get("error_occurred")]
        count -= len(failed) - len(set(failed))  # a benchmark's error rows are one entry
    return count


def spot_value(facts):
    named = re.search(r"\((\w+)\)", facts["spot_metric"])
    factor = stored_unit("", named[1] if named else facts["spot_unit"])[1]
    return pytest.approx(float(facts["spot_value"]) * factor, rel=1e-9)


def test_every_file_agrees_with_its_manifest_row(shared, warehouse):
    folder = shared / "public"
    with (folder / "manifest.tsv").open() as file:
        manifest = {folder / row["path"]: row for row in csv.DictReader(file, delimiter="\t")}
    assert len(manifest) > 50
    triton = [path for path, facts in manifest.items() if facts["format"] == "triton-csv"]
    summary = warehouse.ingest(path for path in manifest if path not in triton)
    for path in triton:
        keys = ["m", "k", "n"] if "gemm" in path.name else ["V"]
        assert warehouse.ingest(path, table=TableOptions(keys=keys)).ok
    rejected = {note.path: note.cause for note in summary.rejected}
    cut_short = {note.path for note in summary.cut_short}
    counts = {query: dict(rows(warehouse, query)) for query in (ENTRIES, SAMPLES, VALUES, KERNELS)}
    numbers = defaultdict(list)
    for source, number in rows(warehouse, NUMBERS):
        numbers[source].append(number)

    for path, facts in manifest.items():
        source = str(path)
        if path.name in REJECTED:
            assert REJECTED[path.name] in rejected[source]
            continue
        assert source not in rejected
        assert (source in cut_short) == ("cut short" in facts["notes"]), source
        query = VALUES if facts["path"] == LONG_TABLE else COUNTED_BY.get(facts["format"], ENTRIES)
        assert counts[query].get(source, 0) == expected_count(path, facts), source
        if facts["spot_value"] == "-":
            assert source not in counts[VALUES]
        else:
            assert spot_value(facts) in numbers[source], source


def test_a_public_history_reaches_changes_in_two_commands(shared, cli):
    ingested = cli("ingest", shared / "public/github-action-benchmark/CUDA.jl/data.js")
    assert ingested.out.startswith("332 runs added (18,592 results)")
    assert len(cli("changes", "--format", "json").json["changes"]) > 50
