import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT


class Environment:
    """A new virtual environment with none of the development packages."""

    def __init__(self, folder, *requirements):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        self.bin = Path(folder) / "bin"
        self.install(*requirements)

    def install(self, *requirements):
        self.run("python", "-m", "pip", "install", "--quiet", *requirements)

    def run(self, program, *arguments):
        return subprocess.check_output([self.bin / program, *arguments], text=True)


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    return lambda *requirements: Environment(tmp_path_factory.mktemp("venv"), *requirements)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that both are known to be complete."""
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True)
    (path,) = folder.glob("*.whl")
    return path
