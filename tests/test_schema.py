import json
import pickle
import subprocess
import sys

import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from support import FIXTURES, ROOT, make_run

import benchhouse
from benchhouse.ingest.schema import POOL, is_map, is_repeated

WIRE = json.loads((FIXTURES / "tensorflow" / "wire.json").read_text())


def type_name(field):
    if is_map(field):
        return "map<{},{}>".format(*map(type_name, field.message_type.fields))
    if named := field.message_type or field.enum_type:
        return named.full_name
    return FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()


def label(field):
    if field.containing_oneof:
        return f"oneof:{field.containing_oneof.name}"
    return "map" if is_map(field) else "repeated" if is_repeated(field) else "singular"


@pytest.mark.parametrize("name", WIRE["messages"])
def test_fields_below_1000_are_exactly_tensorflows(name):
    fields = [field for field in POOL.FindMessageTypeByName(name).fields if field.number < 1000]
    ours = {field.name: [field.number, type_name(field), label(field)] for field in fields}
    assert ours == WIRE["messages"][name]
    assert {field.full_name for field in fields if field.GetOptions().deprecated} == {
        field for field in WIRE["deprecated"] if field.rpartition(".")[0] == name
    }


@pytest.mark.parametrize("name", WIRE["enums"])
def test_enums_are_exactly_tensorflows(name):
    values = POOL.FindEnumTypeByName(name).values
    assert {value.name: value.number for value in values} == WIRE["enums"][name]


def test_the_compiled_schema_is_not_stale(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools" / "compile_schema.py", tmp_path], check=True)
    for name in ("descriptors.binpb", "messages.pyi"):
        committed = (ROOT / "ingest" / "schema" / name).read_bytes()
        assert committed == (tmp_path / name).read_bytes(), "run `make proto`"


def test_messages_can_be_pickled():
    assert pickle.loads(pickle.dumps(make_run())) == make_run()


def test_every_public_name_loads():
    assert [getattr(benchhouse, name).__name__ for name in benchhouse.__all__] == benchhouse.__all__
    with pytest.raises(AttributeError):
        _ = benchhouse.Nothing


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("from benchhouse import TestResults, OpInfo, Benchmark, main", []),
        ("from benchhouse.cli import *; invoke(app, 'x', ['--help'])", []),
        ("from benchhouse.cli import *; invoke(app, 'x', ['ingest', '--help'])", []),
        ("import benchhouse as b; b.Warehouse().ingest('.')", ["numpy", "pyarrow"]),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, heavy):
    probe = (
        f"{code}; import sys; print(sorted({{'pyarrow', 'duckdb', 'numpy'}} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", probe], text=True)
    assert output.splitlines()[-1] == str(heavy)
