"""A program that takes nvbench's options and writes its JSON, for machines without CUDA.

As in nvbench, options before the first -b apply to every benchmark and later ones to the last -b,
a name that starts with digits is an index, and -a has no way to escape `,`, `:` or `]`.
"""

import itertools
import json
import re
import struct
import sys
from pathlib import Path

BENCHMARKS = [
    ("copy", {"Elements": [1024, 4096], "T": ["F32", "I64"], "Fill ratio": [0.25, 1.0]}),
    ("scan/inclusive", {"T": ["F32", "std::complex<float>"], "N": [1, 2]}),
    ("plain", {}),
    ("2d", {"N": [1]}),
]
TYPES = {int: "int64", float: "float64", str: "string"}


def states(axes, options):
    axes, devices = dict(axes), [0]
    for option, value in options:
        if option == "-a":
            axis, text = re.fullmatch(r"\s*([^[:]+?)\s*=\s*([^,\]:]+?)\s*", value).groups()
            axes[axis] = [type(axes[axis][0])(text)]
        elif option == "-d":
            devices = json.loads(value)
    seconds = float(dict(options).get("--min-time", 0.5))
    for device, values in itertools.product(devices, itertools.product(*axes.values())):
        times = {"nv/cold/time/gpu/mean": seconds + device, "nv/cold/time/gpu/stdev/relative": 0.1}
        yield {
            "device": device,
            "axis_values": [typed(*pair) for pair in zip(axes, values, strict=True)],
            "summaries": [{"tag": tag, "data": [typed("value", v)]} for tag, v in times.items()],
        }


def typed(name, value):
    return {"name": name, "type": TYPES[type(value)], "value": str(value)}


def main(words):
    shared, chosen = [], []
    pairs = list(zip(words[::2], words[1::2], strict=True))
    for option, value in pairs:
        assert option in ("-b", "-a", "-d", "--min-time", "--json", "--jsonbin"), option
        if option == "-b" and (index := re.match(r"\d+", value)):
            chosen.append((*BENCHMARKS[int(index[0])], [*shared]))
        elif option == "-b":
            chosen.append((value, dict(BENCHMARKS)[value], [*shared]))
        else:
            (chosen[-1][2] if chosen else shared).append((option, value))
    chosen = chosen or [(name, axes, shared) for name, axes in BENCHMARKS]
    found = [{"name": name, "states": list(states(axes, own))} for name, axes, own in chosen]
    path = dict(pairs).get("--json") or dict(pairs)["--jsonbin"]
    if "--jsonbin" in words:
        Path(f"{path}-bin").mkdir()
        Path(f"{path}-bin/0.bin").write_bytes(struct.pack("<2f", 0.25, 0.75))
        data = [typed("filename", f"{path}-bin/0.bin"), typed("size", 2)]
        samples = {"tag": "nv/json/bin:nv/cold/sample_times", "data": data}
        found[0]["states"][0]["summaries"].append(samples)
    devices = [{"id": number, "name": "NVIDIA H100"} for number in (0, 1)]
    Path(path).write_text(json.dumps({"devices": devices, "benchmarks": found}))


main(sys.argv[1:])
