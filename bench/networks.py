"""Exports well-known networks from PyTorch to ONNX, as their users would.

`python -m bench.networks [NAME...]` writes those that are missing to build/bench/NAME.onnx.
"""

import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
import torchvision
import transformers
from torch import nn

from bench.data import EXPORTED

IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}


def around(inner: Any, forward: Callable[..., Any]) -> Any:
    """A module that owns the weights of `inner`, and computes `forward`."""
    module = nn.Module()
    module.inner, module.forward = inner, forward
    return module.eval()


def trace(module: Any, path: Path, samples: dict[str, Any], axes: dict[str, Any]) -> None:
    """The TorchScript exporter. `axes` has the symbolic axes of each input, then of each output."""
    torch.onnx.export(
        module.eval(),
        tuple(samples.values()),
        path,
        input_names=list(samples),
        output_names=[name for name in axes if name not in samples],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )


def calibrate(module: Any, run: Callable[[], object]) -> None:
    """Gives random weights the batch norms that training would: activations stay of order 1."""
    norms = [part for part in module.modules() if isinstance(part, nn.BatchNorm2d)]
    module.eval()
    for norm in norms:
        norm.train()
        norm.momentum = 1.0
        norm.weight.uniform_(0.4, 0.8)
        norm.bias.normal_(0.3, 0.3)
    run()
    module.eval()


def classifier(path: Path, name: str, weights: str | None = None) -> None:
    module = torchvision.models.get_model(name)
    if weights:
        file = huggingface_hub.hf_hub_download(weights, "model.safetensors")
        module.load_state_dict(safetensors.torch.load_file(file))
    else:
        calibrate(module, lambda: module(torch.randn(4, 3, 224, 224)))
    axes = {"image": IMAGE_AXES, "logits": {0: "batch"}}
    trace(module, path, {"image": torch.randn(1, 3, 64, 64)}, axes)


def unet(path: Path) -> None:
    def convolution(inputs: int, outputs: int) -> list[Any]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]

    def level(inputs: int, outputs: int) -> Any:
        return nn.Sequential(*convolution(inputs, outputs), *convolution(outputs, outputs))

    widths = (32, 64, 128, 256)
    down = [level(*sizes) for sizes in pairwise((3, *widths))]
    up = [level(wide + narrow, narrow) for wide, narrow in pairwise(reversed(widths))]
    rgb, mask = nn.Conv2d(widths[0], 3, 1), nn.Conv2d(widths[0], 1, 1)

    def forward(image: Any) -> tuple[Any, Any]:
        skips = [down[0](image)]
        for block in down[1:]:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2)))
        features = skips.pop()
        for block, skip in zip(up, reversed(skips), strict=True):
            larger = nn.functional.interpolate(features, skip.shape[2:], mode="bilinear")
            features = block(torch.cat([larger, skip], 1))
        return rgb(features), mask(features).sigmoid()

    module = around(nn.ModuleList([*down, *up, rgb, mask]), forward)
    image = torch.randn(2, 3, 64, 64)
    calibrate(module, lambda: module(image))
    trace(module, path, {"image": image}, dict.fromkeys(("image", "rgb", "mask"), IMAGE_AXES))


def ssdlite(path: Path, batch: int) -> None:
    """With resizing, box decoding and suppression. These loop over images, so `batch` is fixed."""
    detector = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=21, score_thresh=0.05, detections_per_img=20
    )
    # As in a trained detector, most boxes are background and a few stand out.
    for layer in detector.head.classification_head.module_list:
        layer[-1].weight.normal_(0, 0.1)
        layer[-1].bias.view(-1, 21)[:, 0] = 6
    images = torch.randn(8, 3, 320, 320)
    normalised = detector.eval().transform(list(images))[0].tensors
    calibrate(detector, lambda: detector.head(list(detector.backbone(normalised).values())))
    outputs = ("boxes", "scores", "labels")

    def forward(image: Any) -> tuple[Any, ...]:
        found = detector([image[index] for index in range(batch)])
        return tuple(torch.cat([one[name] for one in found]) for name in outputs)

    axes = {"image": {2: "height", 3: "width"}} | {name: {0: "detections"} for name in outputs}
    trace(around(detector, forward), path, {"image": images[:batch]}, axes)


def vit(path: Path) -> None:
    """By the dynamo exporter. The position embeddings fix the image size."""
    model = transformers.AutoModelForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    )
    torch.onnx.export(
        around(model, lambda image: model(image).logits),
        (torch.randn(2, 3, 224, 224),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
        verbose=False,
    )


def gpt2(path: Path) -> None:
    """One step of generation, with the names that Optimum gives the past keys and values."""
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    parts = [f"{i}.{part}" for i in range(model.config.n_layer) for part in ("key", "value")]

    def forward(ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.layers.append(transformers.cache_utils.DynamicLayer())
            cache.layers[layer].lazy_initialization(keys, values)
            cache.layers[layer].keys, cache.layers[layer].values = keys, values
        result = model(ids, past_key_values=cache, attention_mask=mask, position_ids=positions)
        return result.logits, *(one for layer in cache.layers for one in (layer.keys, layer.values))

    samples = {
        "input_ids": torch.ones(2, 3, dtype=torch.int64),
        "attention_mask": torch.ones(2, 8, dtype=torch.int64),
        "position_ids": torch.arange(5, 8).repeat(2, 1),
    } | {f"past_key_values.{part}": torch.randn(2, 12, 5, 64) for part in parts}
    rows = {0: "batch", 1: "sequence"}
    axes = (
        {"input_ids": rows, "attention_mask": {0: "batch", 1: "total"}, "position_ids": rows}
        | {f"past_key_values.{part}": {0: "batch", 2: "past"} for part in parts}
        | {"logits": rows}
        | {f"present.{part}": {0: "batch", 2: "total"} for part in parts}
    )
    trace(around(model, forward), path, samples, axes)


def published(path: Path, name: str) -> None:
    shutil.copyfile(huggingface_hub.hf_hub_download(name, "onnx/model.onnx"), path)


WRITERS: dict[str, Callable[[Path], None]] = {
    "resnet18": partial(classifier, name="resnet18", weights="timm/resnet18.a1_in1k"),
    "resnet50": partial(classifier, name="resnet50", weights="timm/resnet50.a1_in1k"),
    "mobilenetv2": partial(classifier, name="mobilenet_v2"),
    "unet": unet,
    "mobilenetv3": partial(classifier, name="mobilenet_v3_large"),
    "efficientnet": partial(classifier, name="efficientnet_b0"),
    "minilm": partial(published, name="Xenova/all-MiniLM-L6-v2"),
    "ssdlite": partial(ssdlite, batch=1),
    "gpt2": gpt2,
    "vit": vit,
    "ssdlite-batch8": partial(ssdlite, batch=8),
}


def export(name: str) -> Path:
    """The network's file, which is written on first use."""
    path = EXPORTED / f"{name}.onnx"
    if not path.exists():
        EXPORTED.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        with (
            tempfile.TemporaryDirectory(dir=EXPORTED) as folder,
            torch.no_grad(),
            warnings.catch_warnings(action="ignore"),
        ):
            WRITERS[name](Path(folder, path.name))
            Path(folder, path.name).replace(path)
    return path


if __name__ == "__main__":
    for network in sys.argv[1:] or WRITERS:
        print(export(network), flush=True)
