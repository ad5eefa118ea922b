"""OpenVINO's CPU plugin."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.job import Job, Run, Tensors

# The package imports its model converter if it can, which costs time and memory and is not used.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino  # noqa: E402


def load(job: Job, streams: bool = False, cache: bool = False) -> Run:
    """With `streams`, each thread takes whole inputs. `cache` keeps the compiled model on disk."""
    settings = {
        "PERFORMANCE_HINT": "THROUGHPUT" if streams else "LATENCY",
        "NUM_STREAMS": str(job.threads if streams else 1),
        "INFERENCE_NUM_THREADS": job.threads,
        "ENABLE_HYPER_THREADING": True,
        # Left alone, it picks bf16 where the CPU has it.
        "INFERENCE_PRECISION_HINT": {"float32": "f32", "bf16": "bf16"}[job.setup.precision],
    }
    if cache:
        settings["CACHE_DIR"] = str(Path(job.model).parent / "cache")
    model = openvino.Core().compile_model(job.model, "CPU", settings)
    # A port also gets the names of the nodes next to it that were compiled away.
    inputs = {name for port in model.inputs for name in port.names}
    outputs = [port.names for port in model.outputs]

    def used(feed: Tensors) -> Tensors:
        return {name: value for name, value in feed.items() if name in inputs}

    def results(request: Any) -> Tensors:
        values = (tensor.data.copy() for tensor in request.output_tensors)
        return {name: value for names, value in zip(outputs, values, strict=True) for name in names}

    if not streams:
        request = model.create_infer_request()

        def run(feed: Tensors) -> Tensors:
            request.infer(used(feed), share_inputs=True, share_outputs=True)
            return results(request)

        return lambda feeds: [run(feed) for feed in feeds]

    queue = openvino.AsyncInferQueue(model)
    queue.set_callback(lambda request, output: output.update(results(request)))

    def run_queued(feeds: Sequence[Tensors]) -> list[Tensors]:
        collected: list[Tensors] = [{} for _ in feeds]
        for feed, output in zip(feeds, collected, strict=True):
            queue.start_async(used(feed), output)
        queue.wait_all()
        return collected

    return run_queued
