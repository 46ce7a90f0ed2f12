"""Time ingesting Google Benchmark JSON against json.load, and measure memory on a large trace."""

import json
import random
import statistics
import sys
import tempfile
from pathlib import Path

from measure import Figure, command, peak_megabytes, report, seconds

SIZE = 200e6
ROUNDS = 3
LOAD = (
    "import json, pathlib, sys\nfor p in pathlib.Path(sys.argv[1]).iterdir(): json.load(p.open())"
)


def benchmark_row(rng, number, counters):
    name = f"BM_gemm<float>/m:{number % 64 * 64}/n:{number // 64}/manual_time"
    time = rng.lognormvariate(10, 1)
    return {
        "name": name,
        "family_index": 0,
        "per_family_instance_index": number,
        "run_name": name,
        "run_type": "iteration",
        "repetitions": 1,
        "repetition_index": 0,
        "threads": 1,
        "iterations": rng.randrange(1, 10**6),
        "real_time": time,
        "cpu_time": time * 1.2,
        "time_unit": "ns",
        "bytes_per_second": 1e12 / time,
        **{f"counter_{n}": rng.random() * 1e6 for n in range(counters)},
    }


def write_benchmarks(folder, counters):
    """Write files of 1,000 rows, indented as Google Benchmark writes them."""
    folder.mkdir()
    rng, written = random.Random(0), 0
    while written < SIZE:
        context = {"date": "2026-01-01T00:00:00+00:00", "num_cpus": 8, "commit": f"{written:040x}"}
        rows = [benchmark_row(rng, number, counters) for number in range(1000)]
        text = json.dumps({"context": context, "benchmarks": rows}, indent=2)
        written += (folder / f"{written}.json").write_text(text)


def write_trace(path):
    """Write host operators and their kernels, as the PyTorch profiler writes them."""
    rng, number = random.Random(0), 0
    with path.open("w") as file:
        file.write('{"deviceProperties": [{"id": 0, "name": "H100"}], "traceEvents": [{}')
        while file.tell() < SIZE:
            number += 1
            on_gpu = number % 3 == 0
            details = {"External id": number, "correlation": number}
            event = {
                "ph": "X",
                "cat": "kernel" if on_gpu else "cpu_op",
                "name": f"{'gemm_kernel' if on_gpu else 'aten::op'}_{number % 500}",
                "pid": 0 if on_gpu else 4242,
                "tid": 7,
                "ts": round(2.4e12 + number * 9.7, 3),
                "dur": round(rng.random() * 9, 3),
                "args": details | {"device": 0, "stream": 7, "grid": [8, 1, 1]}
                if on_gpu
                else details,
            }
            file.write(f",\n{json.dumps(event)}")
        file.write("]}")


def main():
    figures = []
    with tempfile.TemporaryDirectory() as scratch:
        ingest = [command("bench-ingest"), "--commit", "c", "-w"]
        for counters in (2, 40):
            folder = Path(scratch, f"in-{counters}")
            write_benchmarks(folder, counters)
            pairs = [
                (
                    seconds([*ingest, f"{folder}-{n}", folder]),
                    seconds([sys.executable, "-c", LOAD, folder]),
                )
                for n in range(ROUNDS)
            ]
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            name = f"Google Benchmark, {counters} counters a row"
            figures.append(Figure(f"{name}: json.load, seconds", theirs))
            figures.append(Figure(f"{name}: times as long", ours / theirs, at_most=5))
        write_trace(trace := Path(scratch, "trace.json"))
        peak = peak_megabytes([*ingest, Path(scratch, "traces"), trace])
        figures.append(Figure("a 200 MB trace: peak MB", peak, at_most=2000))
    report(figures)


if __name__ == "__main__":
    main()
