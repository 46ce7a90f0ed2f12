"""Tables fit the terminal, and names that differ are never shown alike."""

import os
import re
import sys
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from benchhouse.warehouse.core.series import SeriesKey, SeriesRow
from benchhouse.warehouse.report import Format
from benchhouse.warehouse.report.findings import terminal_names
from benchhouse.warehouse.report.markup import clipped
from benchhouse.warehouse.report.rows import aligned, in_full, render_rows, terminal_width
from benchhouse.warehouse.report.shortening import shortened

LONG = "kernels.attention.FlashAttention/batch={}/causal=true/dropout=none/layout=packed"
PARTS = st.sampled_from(["conv", "Conv", "_", "/", "1024", "10", "n=", " #1", "\u2026", "\u884c"])


@given(st.frozensets(st.lists(PARTS, max_size=30).map("".join), max_size=20), st.integers(8, 40))
def test_short_names_fit_and_differ(names, width):
    short = shortened(names, width)
    assert len(set(short.values())) == len(names)
    assert all(cell_len(text) <= width for text in short.values())
    assert all(short[name] == name for name in names if cell_len(name) <= width)


def test_a_short_name_keeps_what_sets_it_apart_and_whole_numbers():
    for width in range(14, 60):
        short = shortened(frozenset(map(LONG.format, [1024, 10240])), width)
        assert [re.findall(r"batch=\d+", short[name]) for name in sorted(short)] == [
            ["batch=1024"],
            ["batch=10240"],
        ]


def test_short_names_differ_in_more_than_a_separator():
    names = [LONG.format(f"FFT{more}") for more in ("", "_TILING")]
    short = shortened(frozenset(names), 24)
    assert ["TILING" in short[name] for name in names] == [False, True]


def test_names_that_differ_in_too_many_places_are_numbered():
    names = frozenset(map("/".join, product(["first", "second"], repeat=6)))
    assert len(set(shortened(names, 18).values())) == 64


def test_a_clipped_text_differs_from_others_and_ends_between_numbers():
    assert clipped("x" * 300 + "a") != clipped("x" * 300 + "b")
    assert clipped("took 1234.5678 seconds", 12) == "took ..."


def test_the_width_is_that_of_columns_or_of_the_terminal(monkeypatch):
    termios = pytest.importorskip("termios")
    assert terminal_width() is None
    leader, follower = os.openpty()
    with os.fdopen(leader), os.fdopen(follower, "w") as terminal:
        termios.tcsetwinsize(terminal, (24, 57))
        monkeypatch.setattr(sys, "stdout", terminal)
        for stated, width in ("", 57), ("wide", 57), ("0", None), ("90", 90):
            monkeypatch.setenv("COLUMNS", stated)
            assert terminal_width() == width
        with in_full():
            assert terminal_width() is None


@pytest.mark.parametrize("width", [30, 50, 80, 120])
def test_tables_fit_and_keep_every_number(monkeypatch, width):
    columns = ["suite", "benchmark", "none", *(f"value_{n}" for n in range(6))]
    rows = [["gpu", LONG.format(b), None, *range(b * 10**6, b * 10**6 + 6)] for b in (16, 32, 64)]
    assert LONG.format(16) in "".join(render_rows(columns, rows, Format.TABLE))
    monkeypatch.setenv("COLUMNS", str(width))
    assert LONG.format(16) in "".join(render_rows(columns, rows, Format.MARKDOWN))
    cells = [[row[1], *map(str, row[3:]), "it ran out of memory " * 3] for row in rows]
    for lines in (
        list(render_rows(columns, rows, Format.TABLE)),
        list(aligned(cells, [False, *[True] * 6, False], prefix="- ", sentences=[7])),
    ):
        text = "\n".join(lines)
        assert max(map(cell_len, lines)) <= width
        assert re.findall(r"batch=(\d+)", text) == ["16", "32", "64"]
        assert sorted(map(int, re.findall(r"\d{8}", text))) == [n for r in rows for n in r[3:]]
    assert text.count("memory") == 9


def test_a_wide_row_stays_together_and_a_hash_is_abbreviated_if_it_still_differs(monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    rows = [[c * 30, c * 40, "0" * 31 + c, n] for n, c in enumerate("ab")]
    header, more, _, *lines = render_rows(["name", "commit", "run", "value"], rows, Format.TABLE)
    assert (header.split(), more.split()) == (["name", "commit"], ["run", "value"])
    assert [line.split() for line in lines] == [
        ["a" * 30, "a" * 10],
        ["0" * 31 + "a", "0"],
        ["b" * 30, "b" * 10],
        ["0" * 31 + "b", "1"],
    ]


def test_a_long_name_keeps_its_build_mode_only_to_differ(monkeypatch):
    modes = [("one", "debug"), ("two", "debug"), ("two", "release")]
    rows = [
        SeriesRow(**SeriesKey("s", LONG, "wall_time", machine, build_mode=mode)._asdict())
        for machine, mode in modes
    ]
    assert terminal_names(rows)(rows[0]) == f"{LONG} (debug)"
    monkeypatch.setenv("COLUMNS", "80")
    assert list(map(terminal_names(rows), rows)) == [LONG, f"{LONG} (debug)", f"{LONG} (release)"]


def test_findings_tell_long_names_apart(cli, monkeypatch):
    names = [f"{'x' * 210}/{size}/{'y' * 210}" for size in (11, 22)]
    rows = [
        f"{name},{100 + 50 * (day > 8) + day % 2},c{day:06},2026-01-{day:02}"
        for name in names
        for day in range(1, 17)
    ]
    history = "\n".join(["benchmark,time_us,commit,date", *rows])
    Path("history.csv").write_text(history)
    cli("ingest", "history.csv")
    assert all(name in cli("changes").out for name in names)
    monkeypatch.setenv("COLUMNS", "60")
    for form, start, width in ("table", "  - ", 60), ("markdown", "| `", 260):
        lines = cli("changes", "--format", form).out.splitlines()
        shown = [line for line in lines if line.startswith(start)]
        assert [re.findall("11/|22/", line) for line in shown] == [["11/"], ["22/"]]
        assert max(map(len, shown)) <= width
