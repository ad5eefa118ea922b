"""The cases that run an ONNX file as it is. This file is data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bench.cases import CACHE, Setup


class Family(NamedTuple):
    """What ONNX Runtime's transformer optimizer asks for."""

    model_type: str
    heads: int
    width: int


@dataclass(frozen=True)
class Network:
    summary: str
    # A name in bench.networks.WRITERS, or a path in the shared folder.
    file: str
    # The values of the inputs' symbolic sizes.
    sizes: Mapping[str, int]
    family: Family | None = None
    # The set-ups that differ only in how they load are left to the first case of each network.
    first: bool = False

    @property
    def setups(self) -> Iterator[Setup]:
        yield Setup("tercel", "default", "onnx")
        yield Setup("onnxruntime", "static", "onnx", {"static": True})
        if self.family:
            yield Setup("onnxruntime", "optimizer, static", "onnx-optimized", {"static": True})
        yield Setup("openvino", "static", "openvino-static")
        if self.first:
            yield Setup("openvino", "static, cached", "openvino-static", CACHE)


def image(batch: int, height: int, width: int) -> dict[str, int]:
    return {"batch": batch, "height": height, "width": width}


def step(batch: int, sequence: int, past: int) -> dict[str, int]:
    return {"batch": batch, "sequence": sequence, "past": past, "total": past + sequence}


def text(batch: int, length: int) -> dict[str, int]:
    return {"batch_size": batch, "sequence_length": length}


def variants(
    name: str,
    title: str,
    *sizes: Mapping[str, int],
    family: Family | None = None,
    batched: str = "",
) -> dict[str, Network]:
    """`sizes` are those of batch 1, batch 8 and the odd case. `batched` is a file for batch 8."""
    return {
        name + suffix: Network(
            f"{title}, {', '.join(f'{symbol} {size}' for symbol, size in one.items())}",
            batched if batched and suffix == "-batch8" else name,
            one,
            family,
            first=not suffix,
        )
        for suffix, one in zip(("", "-batch8", "-odd"), sizes, strict=False)
    }


def images(size: int) -> tuple[dict[str, int], ...]:
    return image(1, size, size), image(8, size, size), image(1, size - 23, size + 19)


def shared(title: str, file: str, **sizes: int) -> Network:
    return Network(title, f"models/{file}.onnx", sizes, first=True)


SUPER_RESOLUTION = "super_resolution_onnx/super_resolution"

NETWORKS = {
    **variants("resnet50", "ResNet-50", *images(224)),
    **variants("resnet18", "ResNet-18", *images(224)),
    **variants("mobilenetv2", "MobileNetV2", *images(224)),
    **variants("unet", "U-Net", *images(256)),
    **variants("mobilenetv3", "MobileNetV3-Large", *images(224)),
    **variants("efficientnet", "EfficientNet-B0", *images(224)),
    **variants("ssdlite", "SSDlite with post-processing", *images(320), batched="ssdlite-batch8"),
    **variants("vit", "ViT-base", {"batch": 1}, {"batch": 8}, family=Family("vit", 12, 768)),
    **variants(
        "gpt2",
        "a DistilGPT2 step",
        step(1, 1, 128),
        step(8, 1, 128),
        step(1, 7, 61),
        family=Family("gpt2", 12, 768),
    ),
    **variants(
        "minilm",
        "all-MiniLM-L6-v2",
        text(1, 128),
        text(8, 128),
        text(1, 37),
        family=Family("bert", 12, 384),
    ),
    "ppocr": shared("PP-OCR's direction classifier", "ppocr_mobile_v2_cls_onnx/PP_OCR_v2_cls"),
    "sinet": shared("SINet portrait segmentation", "sinet_portrait_onnx/SINet_Softmax"),
    "superres": shared("super-resolution, batch 1", SUPER_RESOLUTION, batch_size=1),
    "superres-batch8": Network(
        "super-resolution, batch 8", f"models/{SUPER_RESOLUTION}.onnx", {"batch_size": 8}
    ),
}

GROUPS = {
    "onnx": [*NETWORKS, "bert-onnx"],
    "headline": ["resnet50", "resnet18", "mobilenetv2", "unet"],
    "batch1": [name for name, network in NETWORKS.items() if network.first],
    "batch8": [name for name in NETWORKS if name.endswith("-batch8")],
    "odd": [name for name in NETWORKS if name.endswith("-odd")],
}
