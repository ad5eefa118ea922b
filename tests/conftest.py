"""Fixtures for both the quick tests and the comparisons."""

import os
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
