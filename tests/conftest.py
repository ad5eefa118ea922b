"""Fixtures for both the quick tests and the comparisons."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared():
    """Gives the path of a file of the shared data folder, or skips the test if it is absent."""
    folder = Path(os.environ.get("TERCEL_SHARED", ROOT.parent / "shared"))

    def find(name):
        if not (folder / name).exists():
            pytest.skip(f"needs {name} in the folder that TERCEL_SHARED names")
        return folder / name

    return find


@pytest.fixture(scope="session")
def run():
    """Runs the command of the build tree, and checks its exit status."""

    def run_command(*arguments, status=0, **settings):
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
        command = [ROOT / "build" / "release" / "tercel", *arguments]
        result = subprocess.run(command, encoding="utf-8", **settings)
        assert result.returncode == status, result.stderr
        return result

    return run_command
