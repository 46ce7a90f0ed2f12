"""Compile proto/ into the descriptor set and type stubs under ingest/schema/."""

import re
import sys
import tempfile
from importlib import resources
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
_OWN_IMPORT = re.compile(r"import (\w+_pb2) as _\1")
_HEADER = "# Generated from proto/ by `make proto`. Do not edit.\n# mypy: ignore-errors\n"


def compile_schema(target: Path) -> None:
    sources = sorted(path.name for path in (ROOT / "proto").glob("*.proto"))
    with tempfile.TemporaryDirectory() as scratch:
        status = protoc.main(
            [
                "protoc",
                f"--proto_path={ROOT / 'proto'}",
                f"--proto_path={resources.files('grpc_tools') / '_proto'}",
                "--include_imports",
                f"--descriptor_set_out={target / 'descriptors.binpb'}",
                f"--pyi_out={scratch}",
                *sources,
            ]
        )
        if status:
            sys.exit(status)
        stubs = [path.read_text() for path in sorted(Path(scratch).glob("*.pyi"))]
    (target / "messages.pyi").write_text(_merged(stubs))


def _merged(stubs: list[str]) -> str:
    """Join protoc's stubs into one, since all the classes live in one module."""
    imports: set[str] = set()
    modules: set[str] = set()
    body: list[str] = []
    for line in "".join(stubs).splitlines():
        if own := _OWN_IMPORT.fullmatch(line):
            modules.add(own[1])
        elif line.startswith(("import ", "from ")):
            imports.add(line)
        elif line and not line.startswith("DESCRIPTOR"):
            body.append(line)
    text = re.sub(rf"\b_({'|'.join(modules)})\.", "", "\n".join(body))
    return _HEADER + "\n".join(sorted(imports)) + f"\n\n{text}\n"


if __name__ == "__main__":
    compile_schema(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "ingest" / "schema")
