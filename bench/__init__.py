"""Benchmarks and numerical studies. `python -m bench --help` lists the benchmark's cases."""

import os
import sys

# Both peers report their use over the network unless told otherwise before they are imported.
# OpenVINO uses a stub when its telemetry package cannot be imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
