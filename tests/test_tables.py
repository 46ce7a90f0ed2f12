"""The generic CSV reader."""

import shlex

import pytest
from support import FIXTURES, rows, write

import benchhouse
from benchhouse import TableOptions
from benchhouse.ingest.readers import registry
from benchhouse.ingest.readers.reading import Rejected
from benchhouse.ingest.readers.tables import delimited
from benchhouse.ingest.readers.tables.cells import name_and_unit, unix_seconds

SAMPLES = FIXTURES / "formats"
VALUES = "SELECT benchmark, metric, value, unit, better FROM results ORDER BY ALL"
STOPPED = "SELECT benchmark, status, status_message FROM entries WHERE status <> 'ok' ORDER BY 1"
TRITON = "M,N,cuBLAS,Triton\n256.000000,64.000000,1.500000,2.500000\n"


def ingest(warehouse, text, **options):
    return warehouse.ingest(write(text.encode(), "t.csv"), table=TableOptions(**options))


def test_long_form(warehouse):
    assert warehouse.ingest(SAMPLES / "long.csv").added == 2
    assert rows(warehouse, VALUES) == [
        ("gemm/size=1024", "peak_memory", 2**31, "B", None),
        ("gemm/size=1024", "wall_time", 1.2505e-3, "s", "lower"),
        ("gemm/size=1024", "wall_time", 1.5e-3, "s", "lower"),
    ]
    assert rows(warehouse, STOPPED) == [("gemm/size=2048", "error", "latency: OOM")]
    assert rows(warehouse, "SELECT commit_id, machine, day(start_time) FROM runs ORDER BY 1") == [
        ("c1", "H100", 13),
        ("c2", "H100", 14),
    ]


def test_wide_form_with_units_in_its_headers(warehouse):
    warehouse.ingest(SAMPLES / "wide.csv")
    assert rows(warehouse, VALUES)[:2] == [
        ("softmax/batch=16", "bandwidth", 1300.25e9, "B/s", "higher"),
        ("softmax/batch=16", "wall_time", 0.5e-3, "s", "lower"),
    ]
    assert rows(warehouse, STOPPED) == [("layernorm/batch=8", "error", "a row of zeros")]


def test_inductor(warehouse):
    warehouse.ingest(SAMPLES / "inductor.csv")
    assert [row[1:] for row in rows(warehouse, VALUES)] == [
        ("compilation_latency", 22.5, "s", "lower"),
        ("eager_peak_mem", 7.5e9, "B", "lower"),
        ("graph_breaks", 0, None, None),
        ("speedup", 1.6, "x", "higher"),
        ("wall_time", 0.031, "s", "lower"),
    ]
    assert [row[1:] for row in rows(warehouse, STOPPED)] == [("error", "a row of zeros")]


def test_the_error_shows_options_that_work(cli, warehouse):
    path = write(TRITON.encode(), "t.csv")
    refused = cli("ingest", path)
    shown = refused.err.partition("like these: ")[2].strip()
    assert (refused.status, shown) == (3, "--key M --key N --unit UNIT --better lower|higher")
    options = shlex.split(shown.replace("UNIT", "TFLOPS").replace("lower|", ""))
    assert "see --suite" in cli("ingest", path, *options).err
    assert rows(warehouse, VALUES) == [
        ("m=256/n=64", "cublas", 1.5e12, "FLOP/s", "higher"),
        ("m=256/n=64", "triton", 2.5e12, "FLOP/s", "higher"),
    ]
    assert cli("compare", path, path, *options).status == 0


def test_tritons_newer_headers_state_their_unit(warehouse):
    ingest(warehouse, TRITON.replace("cuBLAS,Triton", "cuBLAS (TFLOPS),Triton (TFLOPS)"))
    assert rows(warehouse, VALUES) == [
        ("m=256/n=64", "cublas", 1.5e12, "FLOP/s", "higher"),
        ("m=256/n=64", "triton", 2.5e12, "FLOP/s", "higher"),
    ]


def test_options_by_column(cli, warehouse):
    options = "--key m,n --value triton --unit triton=GB/s --better Triton=higher"
    cli("ingest", write(TRITON.encode()), *options.split())
    assert rows(warehouse, VALUES) == [("m=256/n=64", "triton", 2.5e9, "B/s", "higher")]
    assert cli("ingest", "in", "--better", "up").status == 2


def test_our_own_csv_reads_back(cli, warehouse):
    warehouse.ingest(SAMPLES / "google.json")
    columns = "suite, commit_id, machine, benchmark, metric, value, unit, better"
    query = f"SELECT {columns} FROM results ORDER BY ALL"
    text = cli("sql", query, "--format", "csv").out
    cli("ingest", "-", "-w", "copy", stdin=text.encode())
    assert cli("sql", query, "--format", "csv", "-w", "copy").out == text


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("name;time (ms)\na;1,5\nb;1.234,5\n", [0.0015, 1.2345]),
        ('name,time_ms\na,"1,234.5"\nb,2\n', [1.2345, 0.002]),
        ('name,time_ms\na,"0,125"\nb,"1,250"\n', [0.000125, 0.00125]),
        ("name\ttime\na\t1.5 ms\nb\t1 250 us\n", [0.0015, 0.00125]),
        ("sep=;\nReport;;\nMade;2026-01-01;\n;;\nNAME;N;TIME (MS)\n\na;1;1,500\n", [0.0015]),
        (",name,time_s\n0,a,1.5\n1,b,2.5\n", [1.5, 2.5]),
        ("name,time_s\na,1\nname,time_s\na,3\n", [2]),
        ("name,time_s,status\na,1,ok\nb,0.001,FAILED\nc,-1,ok\nd,n/a,\n", [1]),
        ("name,time_s,error\na,1,\nb,0.001,crashed\n", [1]),
        ("name,time_s\na,1\nTotal,3\n", [1]),
        ("name,size,time\n,-,[ms]\na,8,\uff12\n", [0.002]),
        ("name,p50_ms\n//kernels:conv,1.5\n", [0.0015]),
        ("name,time_s,result\na,1,PASS\nb,0.01,FAIL\n", [1]),
        ("name,time_s,success\na,1,True\nb,0.01,False\n", [1]),
        ("name,time_s,exit_code\na,1,0\nb,0.01,139\n", [1]),
        ("name,time_s,error\na,1,False\nb,0.01,True\n", [1]),
        ("name,version,time_s\na,naive,9\na,tiled,1\n", [9, 1]),
        ("name,sparsity,time_s\na,0.5,9\na,0.9,1\n", [9, 1]),
        ("Model,Batch,Time (s)\na,1,1\n,8,2\nb,1,3\n,8,4\n", [1, 2, 3, 4]),
        ("# name,time_s\na,1\n", [1]),
        ("size,Liger (ms)\n8.000000,2.000000\n", [0.002]),
    ],
)
def test_tables_as_people_save_them(text, wanted):
    reading = registry.read(text.encode(), "t.csv")
    assert not reading.cut_short
    (run,) = (benchhouse.TestResults.FromString(run.wire) for run in reading.runs)
    measured = [entry for entry in run.entries.entry if entry.status == entry.OK]
    assert [entry.wall_time for entry in measured] == pytest.approx(wanted, rel=1e-12)
    assert not any(entry.metrics for entry in measured)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("name,time\na,1.5\n", {}, "--unit UNIT"),
        ("name;time_ms\na;1.234\n", {}, "line 2: cannot tell the decimal mark of '1.234'"),
        ('name,time_ms\na,"1,234"\n', {}, "--decimal"),
        ("name,time_ms,date\na,1,01/02/2026\n", {}, "line 2: '01/02/2026' is not a clear date"),
        ("name,value,unit,drop\na,1,s,0.1\na,9,s,0.2\n", {}, "told apart only by 'drop'"),
        ("name,n,time_s\nFP32,,\na,1,9\nFP16,,\na,1,2\n", {}, "only by the title"),
        ("name,time (ms)\na,1\nb,2\n\nname,time (us)\nc,3\n", {}, "starts another table"),
        ("name,iterations,real_time,cpu_time\na,9,1.5,1.4\n", {"keys": ["x"]}, "no column 'x'"),
        ("name,time_ms\na,1\nb,2\nc,3\nd,4\ne,1,5\n", {}, "line 6 has 3 cells"),
        (TRITON, {"keys": ["K"]}, "no column 'K', only M, N"),
        ("just some words\n", {}, "not a table"),
    ],
)
def test_an_ambiguous_table_is_rejected(warehouse, text, options, cause):
    (note,) = ingest(warehouse, text, **options).rejected
    assert cause in note.cause


def test_the_decimal_mark_can_be_given(warehouse):
    ingest(warehouse, "name;time_s\na;1.234\n", decimal="comma")
    assert rows(warehouse, "SELECT value FROM results") == [(1234,)]


def test_one_date_shows_the_order_of_the_others(warehouse):
    ingest(warehouse, "name,time_s,date\na,1,01/02/2026\na,1,13/02/2026\n")
    assert rows(warehouse, "SELECT DISTINCT month(start_time) FROM runs") == [(2,)]


def test_a_missing_unit_gets_a_warning(warehouse):
    summary = ingest(warehouse, "benchmark,metric,value\na,wall_time,2\na,score,3\n")
    assert "taken to be in s" in summary.warnings[0]
    assert "'score' has no unit" in summary.warnings[1]


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-14", "2026-03-14T01:00:00+01:00", "2026/3/14", "14.03.2026", "3/14/26"),
        *("14 Mar 2026", "March 14, 2026 12:00 AM", "Sat Mar 14 00:00:00 UTC 2026", "20260314"),
        *("46095", "1773446400", 1773446400000),
    ],
)
def test_date_spellings(text):
    assert unix_seconds(text) == 1773446400


@pytest.mark.parametrize("text", ["March", "2026", "10:30", "3/4/2026", "14 Mar 2026 09:00 XYZ"])
def test_unclear_dates(text):
    assert unix_seconds(text) is None


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        *[("Time [us]", "us"), ("TIME_MS", "ms"), ("TFLOPS", "TFLOPS"), ("size (Mb)", "")],
        *[("tokens_per_s", ""), ("rate[actual]", ""), ("dim_x", ""), ("N", "")],
    ],
)
def test_units_in_headers(header, unit):
    assert name_and_unit(header)[1] == unit


def test_a_failed_time_drops_its_row_but_another_failed_column_does_not(warehouse):
    ingest(warehouse, "name,time_ms,mem_mb\na,OOM,12\n")
    text = "N,Triton,Torch\n1,OOM,2\n2,OOM,3\n"
    ingest(warehouse, text, keys=["N"], units={"": "s"})
    assert [row[:3] for row in rows(warehouse, VALUES)] == [
        ("n=1", "torch", 2),
        ("n=2", "torch", 3),
    ]
    assert len(rows(warehouse, STOPPED)) == 3


@pytest.mark.parametrize("cell", ["", "OOM"])
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("name,size,metric,value,unit,status\na,8,wall_time,{},,error\n", {}),
        ("name,size,metric,value,status\na,8,wall_time,{},error\n", {"units": {"": "ms"}}),
        ("name,size,metric,mean,status\na,8,wall_time,{},error\n", {"keys": ["size"]}),
        ("name,size,time_ms,status\na,8,{},error\n", {}),
        ("name,size,latency,status\na,8,{},error\n", {"units": {"": "ms"}}),
        ('{{"name": "a", "size": 8, "time_ms": "{}", "status": "error"}}', {}),
    ],
)
def test_a_table_in_which_everything_failed_gives_its_failures(text, options, cell):
    (entry,) = read(text.format(cell), **options)
    assert (entry.name, entry.status, entry.wall_time) == ("a/size=8", entry.ERROR, 0)


def test_a_direction_for_all_columns_leaves_times_alone(warehouse):
    ingest(warehouse, "name,mean_ms,TFLOPS,tokens_per_sec\na,1.5,100,667\n", better={"": "higher"})
    assert [(row[1], row[4]) for row in rows(warehouse, VALUES)] == [
        ("mean", "lower"),
        ("tflops", "higher"),
        ("tokens_per_sec", "higher"),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", 'An example:\n```\n[{"name": "a", "unit": "ms", "value": 1}]\n```\n'),
        ("run.log", "Warming up, please wait\nstep 1, 12.5 ms\nstep 2, 12.7 ms\n"),
        ("gpu.txt", "name, driver_version, memory.total [MiB]\nH100, 550.54.15, 81559 MiB\n"),
    ],
)
def test_what_only_looks_like_results_is_passed_over(warehouse, name, text):
    assert len(warehouse.ingest(write(text.encode(), name)).passed_over) == 1


def read(text, **options):
    (run,) = registry.read(text.encode(), "t.csv", table=TableOptions(**options)).runs
    return benchhouse.TestResults.FromString(run.wire).entries.entry


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("pid", "4121"),
        ("session", "0b6f1c1e-8a3e-4c1b-9c0d-2f6f3a1b7e55"),
        ("time", "12:30:05"),
        ("commit_time", "2026-01-31T09:30:00Z"),
        ("started", "1767225600"),
        ("trace", "/scratch/job_88123/a.json"),
        ("launches", "100"),
        ("pointer", "0x7f3640783f0a"),
        ("gpu_temp", "61"),
        ("status", "\u2713"),
    ],
)
def test_what_changes_in_every_run_stays_out_of_the_name(header, cell):
    (entry,) = read(f"name,{header},time_ms\n<f at 0x7f3640783f0a>,{cell},1.5\n")
    assert (entry.name, entry.wall_time) == ("<f>", 0.0015)


def test_a_count_is_a_key_if_nothing_else_tells_rows_apart():
    names = [entry.name for entry in read("name,launches,time_ms\na,1,1.5\na,8,9.5\n")]
    assert names == ["a/launches=1", "a/launches=8"]


@pytest.mark.parametrize(
    "text",
    [
        "name,time_ms\na,1.5 \u00b1 0.1\n",
        "name,time_ms\na,1.500 (\u00b12.10%)\n",
        "name,time\na,1.5 +/- 0.1 ms\n",
        "name,latencyMs\na,1.5\n",
        "name,value,unit\na,1500,us/iter\n",
        "name,metric,value,unit\na,cache,PreferNone,\na,time,1.5,ms\n",
        "name,metric,value,unit\na,time,1.5,ms\na,time_stddev,0.1,ms\n",
        "name,time_ms\na_mean,1.5\na_stddev,0.1\na_cv,0.06\n",
        "name,time_ms\npair<int, float>,1.5\n",
    ],
)
def test_the_one_measurement_is_found(text):
    assert [(e.wall_time, e.status, len(e.metrics)) for e in read(text)] == [(0.0015, 0, 0)]


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [("correct", "True", "False"), ("accuracy", "pass", "fail_accuracy"), ("exit_code", "0", "1")],
)
def test_a_wrong_answer_is_an_error(header, good, bad):
    entries = read(f"name,{header},time_ms\na,{good},1.5\nb,{bad},0.2\n")
    assert [(e.name, e.wall_time, bool(e.status)) for e in entries] == [
        ("a", 0.0015, False),
        ("b", 0, True),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('name,time_ms\n"a,1\nb,2\nc",3\nd,4\n', "line 2 opens a quote"),
        ("name,time_ms,time_ms\na,1,2\n", "two columns are named 'time_ms'"),
        ("name,status,time_ms\na,amber,1\n", "cannot tell whether 'amber'"),
        ("name,Calls,Avg,Percent\na,4,250,83.3\n", "of several kinds; give --value COLUMN"),
    ],
)
def test_no_guess_is_made(text, cause):
    with pytest.raises(Rejected, match=cause):
        read(text)


@pytest.mark.parametrize("odd", ["", "# a comment\n", '"k, quoted",1,2.5\n', "name,size,time_ms\n"])
def test_a_long_table_is_split_as_a_short_one_is(monkeypatch, odd):
    lines = [f" k{n % 7} ,{n % 3},{n}.5\n" for n in range(60)]
    text = "".join(["name,size,time_ms\n", *lines[:20], odd, *lines[20:]])
    expected = read(text)
    monkeypatch.setattr(delimited, "_END_CHARACTERS", 40)
    assert read(text) == expected


@pytest.mark.parametrize("columns", ["base,head", "p50,p99"])
def test_unlike_columns_of_one_metric_are_not_pooled(columns):
    def read(columns, **options):
        text = f"benchmark,metric,{columns}\nmm,time_ms,1.0,1.2\n".encode()
        return registry.read(text, "t.csv", table=TableOptions(**options)).runs[0].wire

    with pytest.raises(Rejected, match=f"each of {columns.replace(',', ', ')}; choose one"):
        read(columns, values=[columns])
    (entry,) = benchhouse.TestResults.FromString(read("run1,run2", values=["run*"])).entries.entry
    assert entry.samples == pytest.approx([0.001, 0.0012])
