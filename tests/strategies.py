"""Generated messages that use every kind of field in an entry."""

from hypothesis import strategies as st

import benchhouse

names = st.text("abc/é日 \"'\\=", min_size=1, max_size=5)
texts = st.text(st.characters(codec="utf-8"), max_size=4)
numbers = st.floats() | st.sampled_from([0.0, -1.0, 1.5])
finite = st.floats(-1e30, 1e30)
samples = st.lists(numbers, max_size=3)
bound = st.fixed_dictionaries({"value": finite})

extra = st.fixed_dictionaries({"double_value": numbers}) | st.fixed_dictionaries(
    {"string_value": texts}
)
metric = st.fixed_dictionaries(
    {"name": names, "value": numbers},
    optional={
        "min_value": bound,
        "max_value": bound,
        "unit": st.sampled_from(["", "s", "widgets"]),
        "better": st.integers(0, 2),
        "samples": samples,
    },
)
op = st.fixed_dictionaries(
    {"op": names, "attr": st.dictionaries(names, st.builds(dict, i=st.integers(0, 9)), max_size=3)}
)
entry = st.fixed_dictionaries(
    {"name": names},
    optional={
        "iters": st.integers(-(2**63), 2**63 - 1),
        "cpu_time": numbers,
        "wall_time": numbers,
        "throughput": numbers,
        "extras": st.dictionaries(texts, extra | st.just({}), max_size=3),
        "metrics": st.lists(metric, max_size=3),
        "samples": samples,
        "status": st.sampled_from([0, 0, 0, 1, 2]),
        "status_message": texts,
        "parameters": st.dictionaries(texts, texts, max_size=3),
        "timing_method": st.sampled_from(["", "events"]),
        "gpu_state": st.fixed_dictionaries({}, optional={"power_w": finite}),
        "flops": finite,
        "throttled_samples": st.lists(st.integers(0, 9), max_size=2),
    },
)
entry_with_op = st.builds(lambda fields, info: {**fields, "op_info": info}, entry, op)


def runs(entries=entry | entry_with_op, min_size=1):
    return st.builds(
        lambda suite, listed, tags: benchhouse.TestResults(
            name=suite, entries={"entry": listed}, tags=tags
        ),
        names,
        st.lists(entries, min_size=min_size, max_size=min_size + 3),
        st.dictionaries(names, texts, max_size=3),
    )
