"""ONNX Runtime's CPU provider."""

from concurrent.futures import ThreadPoolExecutor

import onnxruntime

from bench.job import Job, Run, Tensors


def load(job: Job, streams: bool = False, pack: bool = True, static: bool = False) -> Run:
    """With `streams`, each thread takes whole inputs. Not to `pack` weights loads sooner.

    With `static`, the optimizer knows the sizes of the inputs.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if streams else job.threads
    options.add_session_config_entry("session.disable_prepacking", "0" if pack else "1")
    options.log_severity_level = 3
    for symbol, size in job.sizes.items() if static else ():
        options.add_free_dimension_override_by_name(symbol, size)
    session = onnxruntime.InferenceSession(job.model, options, ["CPUExecutionProvider"])
    inputs = [value.name for value in session.get_inputs()]
    outputs = [value.name for value in session.get_outputs()]

    def run(feed: Tensors) -> Tensors:
        values = session.run(outputs, {name: feed[name] for name in inputs})
        return dict(zip(outputs, values, strict=True))

    if streams:
        pool = ThreadPoolExecutor(job.threads)
        return lambda feeds: list(pool.map(run, feeds))
    return lambda feeds: [run(feed) for feed in feeds]
