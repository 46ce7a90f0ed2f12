"""A history with every irregularity that a query has a rule for."""

import hashlib
import random

from support import make_run

MACHINES = ("Tesla T4", "o'gpu {0} \\", "H100")
_SUITES = ("s", "s|Tesla_V100", "")


def commit(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def _entry(rng, number):
    matrix = {"dtype": "DT_FLOAT", "shape": {"dim": [{"size": 4 + number % 3}] * 2}}
    op = {"op": "MatMul", "inputs": [matrix] * 2, "algorithm": f"a{number}"}
    entry = {
        "wall_time": rng.lognormvariate(0, 0.2),
        "timing_method": rng.choice(["", "", "", "events", "cupti-profiled"]),
        "op_info": op | {"heuristic": number < 3},
        "samples": [rng.random(), float("nan")],
        "parameters": {"n": str(number)},
        "extras": {"x": {"double_value": 1}, "y": {"string_value": "é"}},
        "metrics": [{"name": "gain", "value": rng.choice([0, -1, 2, float("inf")])}],
    }
    entry |= rng.choice([{}, {}, {"flops": 9}, {"op_info": None, "bytes_moved": 4}])
    return entry | rng.choice([{}] * 9 + [{"status": "ERROR"}, {"wall_time": 0}])


def _run(rng, number, machine, mode, **more):
    entries = {f"b{n}": _entry(rng, n) for n in range(6) if rng.random() < 0.9 / (1 + n * n)}
    events = [
        {"name": f"k{rng.randrange(4)}", "category": "kernel", "duration": rng.random()}
        for _ in range(3)
    ]
    return make_run(
        entries,
        commit=commit(number)[: rng.choice([9, 40])] if rng.random() < 0.97 else "",
        day=abs(number) + rng.choice([1, 1, 1.5, 70]),
        machine=machine,
        mode=mode,
        suite=rng.choices(_SUITES, [8, 1, 1])[0],
        tags=rng.choice([{}, {}, {"layout": "NT"}, {"variant": "v"}]),
        machine_configuration={"software": {"driver": str(abs(number) // 50)}},
        traces=[{"events": events}],
        **more,
    )


def tangled_history(seed, commits):
    rng, runs = random.Random(seed), []
    for number in range(commits):
        for place, machine in enumerate(MACHINES):
            for _ in range(rng.choice([0] * (1 + 3 * place) + [1, 1, 2])):
                runs.append(_run(rng, number, machine, ""))
        if rng.random() < 0.3:
            base = rng.choice([{}, {"base_hash": commit(rng.randrange(commits))}])
            pending = rng.choice([{}, {}, {"pending_changelist": number}])
            mode = rng.choice(["presubmit", "presubmit", "culprit"])
            own = rng.choice([number, -number])
            runs.append(_run(rng, own, rng.choice(MACHINES), mode, commit_id=base | pending))
    return runs
