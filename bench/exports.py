"""Converts a model to what each peer opens. The results are kept in build/bench."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import huggingface_hub
import onnx
import openvino
import torch
import transformers

from bench import fused_onnx
from bench.cases import Case, Tokens, Transformer
from bench.data import cached


@cache
def pytorch_model(model: Transformer, attention: str) -> Any:
    model_class = getattr(transformers, model.model_class)
    module = model_class.from_pretrained(model.name, attn_implementation=attention)
    return module.float().requires_grad_(False)


def exported(model: Transformer, names: list[str]) -> Any:
    """PyTorch's program from the named inputs, of any shape, to the model's outputs."""
    module = torch.nn.Module()
    module.inner = pytorch_model(model, "sdpa")

    def forward(*inputs: Any) -> tuple[Any, ...]:
        results = module.inner(**dict(zip(names, inputs, strict=True)))
        return tuple(results[name] for name in model.outputs)

    module.forward = forward
    samples = tuple(torch.ones(2, 16, dtype=torch.int64) for _ in names)
    shapes = tuple(dict.fromkeys(range(2), torch.export.Dim.DYNAMIC) for _ in names)
    return torch.export.export(module.eval(), samples, dynamic_shapes=(shapes,))


def plain_onnx(case: Case) -> Path:
    def write(path: Path) -> None:
        names = list(case.model.inputs)
        torch.onnx.export(
            exported(case.model, names),
            f=path,
            input_names=names,
            output_names=list(case.model.outputs),
            verbose=False,
        )

    return cached(f"{case.model.name}/onnx/model.onnx", write)


def fused(case: Case, masked: bool) -> Path:
    def write(path: Path) -> None:
        graph = fused_onnx.build(case.model, pytorch_model(case.model, "sdpa"), masked)
        onnx.save(graph, path, save_as_external_data=True, location="model.data")

    folder = f"onnx-fused{'' if masked else '-unmasked'}"
    return cached(f"{case.model.name}/{folder}/model.onnx", write)


def openvino_ir(case: Case, masked: bool, static: bool) -> Path:
    shape = [1, case.workload.length] if static and isinstance(case.workload, Tokens) else [-1, -1]

    def write(path: Path) -> None:
        names = case.model.input_names(masked)
        # From PyTorch it fuses attention; from the ONNX export it does not.
        converted = openvino.convert_model(exported(case.model, names))
        ports = *converted.inputs, *converted.outputs
        for port, name in zip(ports, (*names, *case.model.outputs), strict=True):
            port.get_tensor().set_names({name})
        converted.reshape(dict.fromkeys(names, shape))
        openvino.save_model(converted, path, compress_to_fp16=False)

    folder = f"openvino-{shape[1] if static else 'dynamic'}{'' if masked else '-unmasked'}"
    return cached(f"{case.model.name}/{folder}/model.xml", write)


EXPORTS: dict[str, Callable[[Case], str | Path]] = {
    "name": lambda case: case.model.name,
    "tokenizer": lambda case: huggingface_hub.hf_hub_download(case.model.name, "tokenizer.json"),
    "onnx": plain_onnx,
    "onnx-fused": partial(fused, masked=True),
    "onnx-fused-unmasked": partial(fused, masked=False),
    "openvino": partial(openvino_ir, masked=True, static=False),
    "openvino-unmasked": partial(openvino_ir, masked=False, static=False),
    "openvino-static": partial(openvino_ir, masked=True, static=True),
    "openvino-static-unmasked": partial(openvino_ir, masked=False, static=True),
}
