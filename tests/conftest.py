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


@pytest.fixture(scope="session")
def onnx_model():
    """Makes a ModelProto of a graph in ONNX's text syntax, which may call functions in `local`."""
    import onnx

    def parse(graph, opset=18, **initializers):
        opsets = f'"" : {opset}, "com.microsoft" : 1, "local" : 1'
        model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> {graph}")
        for name, array in initializers.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return model

    return parse


@pytest.fixture
def load_onnx(tmp_path):
    """Saves a ModelProto, or any bytes, and opens the file."""
    import tercel

    def load(model, **options):
        path = tmp_path / "model.onnx"
        # An earlier model may still have the old file mapped.
        path.unlink(missing_ok=True)
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return tercel.Model(path, **options)

    return load
