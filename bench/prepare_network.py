"""Makes an ONNX file's inputs, its reference outputs, and what each peer opens.

The reference is ONNX Runtime with its optimizations off. PyTorch is imported only to export a file
that is missing.
"""

import importlib
import math
from collections.abc import Collection, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import openvino
from PIL import Image

from bench.data import EXPORTED, cached, data_path, shared_path
from bench.job import Job, Tensors, Trial
from bench.network_cases import Family, Network

TOKENS_IN_ANY_VOCABULARY = 1000, 20000


def network_file(network: Network) -> Path:
    """A file of the shared folder may not exist."""
    if network.file.endswith(".onnx"):
        return shared_path(network.file)
    path = EXPORTED / f"{network.file}.onnx"
    if not path.exists():
        importlib.import_module("bench.networks").export(network.file)
    return path


def portrait(size: int) -> Any:
    """As SINet takes it. On noise, its output is exactly 0 and 1, which would test nothing."""
    photo = Image.open(data_path("photos/astronaut.png")).convert("RGB").resize((size, size))
    pixels = (np.asarray(photo)[..., ::-1] - (102.89, 111.25, 126.91)) / (62.93, 62.82, 66.36) / 255
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def seeded_input(name: str, shape: list[int], sizes: Mapping[str, int]) -> Any:
    random = np.random.default_rng(list(name.encode()))
    match name:
        case "input_ids":
            return random.integers(*TOKENS_IN_ANY_VOCABULARY, shape)
        case "attention_mask":
            return np.ones(shape, np.int64)
        case "token_type_ids":
            return np.zeros(shape, np.int64)
        case "data":
            return portrait(shape[-1])
        case "position_ids":
            return np.tile(sizes["past"] + np.arange(shape[1]), (shape[0], 1))
    return random.standard_normal(shape, np.float32)


class Reference:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def inputs(self, sizes: Mapping[str, int]) -> Tensors:
        return {
            one.name: seeded_input(one.name, [sizes.get(size, size) for size in one.shape], sizes)
            for one in self.session.get_inputs()
        }

    def run(self, feed: Tensors) -> Tensors:
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(names, feed), strict=True))


def operation_count(model: Any) -> int:
    """In the products and convolutions of an OpenVINO model, where their shapes are fixed."""
    total = 0
    for node in model.get_ops():
        kind = node.get_type_name()
        if kind not in ("MatMul", "Convolution", "GroupConvolution"):
            continue
        if node.get_output_partial_shape(0).is_dynamic:
            continue
        if kind == "MatMul":
            depth = list(node.input(0).get_shape())[
                -2 if node.get_attributes()["transpose_a"] else -1
            ]
        else:
            depth = math.prod(list(node.input(1).get_shape())[1 if kind == "Convolution" else 2 :])
        total += 2 * depth * math.prod(node.output(0).shape)
    return total


def prepare(network: Network, engines: Collection[str], threads: int) -> list[Trial]:
    """A trial for each set-up of `engines`, or none if the file is missing."""
    path = network_file(network)
    if not path.exists():
        return []
    folder = f"{path.stem}-{path.stat().st_mtime_ns}"
    sized = "-".join([folder, *map(str, network.sizes.values())])

    @cache
    def reference() -> Reference:
        return Reference(path, threads)

    def write_inputs(file: Path) -> None:
        np.savez(file, allow_pickle=False, **reference().inputs(network.sizes))

    feed = dict(np.load(cached(f"{sized}/inputs/all.npz", write_inputs)))

    def write_outputs(file: Path) -> None:
        np.savez(file, allow_pickle=False, **reference().run(feed))

    def write_static(file: Path) -> None:
        model = openvino.Core().read_model(path)
        model.reshape({name: list(value.shape) for name, value in feed.items()})
        openvino.save_model(model, file, compress_to_fp16=False)
        file.with_name("operations.txt").write_text(str(operation_count(model)))

    def write_optimized(family: Family, file: Path) -> None:
        optimizer = importlib.import_module("onnxruntime.transformers.optimizer")
        optimizer.optimize_model(str(path), *family).save_model_to_file(str(file))

    expected = dict(np.load(cached(f"{sized}/outputs/all.npz", write_outputs)))
    files = {"onnx": path, "openvino-static": cached(f"{sized}/openvino/model.xml", write_static)}
    if network.family:
        write = partial(write_optimized, network.family)
        files["onnx-optimized"] = cached(f"{folder}/optimized/model.onnx", write)
    operations = int(files["openvino-static"].with_name("operations.txt").read_text())
    return [
        Trial(
            Job(
                setup, "tensors", str(files[setup.export]), "", threads, [feed], sizes=network.sizes
            ),
            [expected],
            operations,
        )
        for setup in network.setups
        if setup.engine in engines
    ]
