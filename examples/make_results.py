"""Write examples/results/. Every number in it is invented; no GPU was involved.

Two GPUs run ten kernels on 24 commits with 1% noise. Softmax gets 12% faster at the 10th
commit. A proposed change then makes float16 matmul 15% slower, and one commit is rerun.
"""

import hashlib
import random
from pathlib import Path

from google.protobuf import json_format

from benchhouse import GPUInfo, MetricEntry, TestResults

FOLDER = Path(__file__).with_name("results")
GPUS = {"A100": 1.0, "H100": 0.45}
COMMITS = 24
FIRST_DAY, DAY = 1_767_261_600, 86_400
# name: (seconds on the A100, parameters)
KERNELS = {
    **{
        f"matmul/{dtype}/{size}": (cost * (size / 1024) ** 3, {"dtype": dtype, "size": str(size)})
        for dtype, cost in (("float16", 12e-6), ("float32", 120e-6))
        for size in (1024, 2048, 4096)
    },
    "conv2d/3x3": (310e-6, {}),
    "layernorm": (41e-6, {}),
    "softmax/1024": (22e-6, {"size": "1024"}),
    "softmax/8192": (150e-6, {"size": "8192"}),
}


def commit_hash(label):
    return hashlib.sha1(f"example {label}".encode()).hexdigest()[:12]


def make_run(rng, gpu, label, day, run_mode, factors):
    run = TestResults(name="kernels", run_mode=run_mode, start_time=FIRST_DAY + day * DAY)
    run.commit_id.hash = commit_hash(label)
    run.machine_configuration.hostname = f"runner-{rng.randrange(4)}"
    run.machine_configuration.device_info.add().Pack(GPUInfo(model=gpu))
    run.run_configuration.env_vars.update(CUDA_VISIBLE_DEVICES="0", HOME="/home/runner")
    for name, (seconds, parameters) in KERNELS.items():
        factor = next((f for prefix, f in factors.items() if name.startswith(prefix)), 1)
        took = seconds * GPUS[gpu] * factor * rng.gauss(1, 0.01)
        entry = run.entries.entry.add(name=name, iters=100, wall_time=took, parameters=parameters)
        if name == "conv2d/3x3":
            entry.extras["batch_size"].double_value = 32
            entry.metrics.add(name="peak_memory", value=96, unit="MiB", better=MetricEntry.LOWER)
    return run


def main():
    rng = random.Random(1)
    faster = {"softmax": 0.88}
    for gpu in GPUS:
        folder = FOLDER / gpu.lower()
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(1, COMMITS + 1):
            run = make_run(rng, gpu, number, number, "cbuild", faster if number >= 10 else {})
            (folder / f"main-{number:02}.pb").write_bytes(run.SerializeToString(deterministic=True))
        slower = faster | {"matmul/float16": 1.15}
        run = make_run(rng, gpu, "proposal", COMMITS + 1, "presubmit", slower)
        run.commit_id.base_hash = commit_hash(COMMITS)
        text = json_format.MessageToJson(
            run, sort_keys=True, descriptor_pool=run.DESCRIPTOR.file.pool
        )
        (folder / "proposal.json").write_text(text + "\n")
    run = make_run(rng, "H100", 10, COMMITS + 2, "culprit", faster)
    (FOLDER / "h100" / "rerun-of-10.pb").write_bytes(run.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
