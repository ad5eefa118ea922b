"""Writes tests/data/exports: tiny random models as both of PyTorch's exporters spell them in ONNX,
and the outputs that PyTorch gives. Run it in the environment of `./dev compare`.
"""

import json
import math
from pathlib import Path

import numpy as np
import onnx
import torch
import transformers
from torch import nn
from torch.nn import functional

ROOT = Path(__file__).parent / "exports"
WIDTH, HEADS = 8, 2
SIZES = {
    "vocab_size": 40,
    "hidden_size": WIDTH,
    "num_hidden_layers": 1,
    "num_attention_heads": HEADS,
}


class Reader(nn.Module):
    def __init__(self, attention):
        super().__init__()
        config = transformers.BertConfig(
            **SIZES, intermediate_size=12, max_position_embeddings=48, attn_implementation=attention
        )
        self.inner = transformers.BertForQuestionAnswering(config)

    def forward(self, input_ids, attention_mask, token_type_ids):
        result = self.inner(input_ids, attention_mask, token_type_ids)
        return result.start_logits, result.end_logits


class Decoder(nn.Module):
    def __init__(self, model_class, attention, **settings):
        super().__init__()
        config = model_class.config_class(
            **SIZES, max_position_embeddings=16, attn_implementation=attention, **settings
        )
        self.inner = model_class(config)

    def forward(self, input_ids, attention_mask):
        return (self.inner(input_ids, attention_mask=attention_mask, use_cache=False)[0],)


class Attentions(nn.Module):
    """Attention as timm, torch.nn and the DistilBERT of transformers 4 spell it."""

    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.builtin = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)

    def forward(self, x, mask):
        batch, length, depth = x.shape[0], x.shape[1], WIDTH // HEADS
        q, k, v = self.qkv(x).reshape(batch, length, 3, HEADS, depth).permute(2, 0, 3, 1, 4)
        scores = (q / math.sqrt(depth)) @ k.transpose(2, 3)
        hidden = (mask == 0).view(batch, 1, 1, length).expand_as(scores)
        scores = scores.masked_fill(hidden, torch.finfo(torch.float32).min)
        x = (scores.softmax(-1) @ v).transpose(1, 2).reshape(batch, length, WIDTH)
        return (self.builtin(x, x, x, need_weights=False)[0],)


class Vision(nn.Module):
    """Every way in which convolutional nets name an axis between two convolutions."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.Hardswish())
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(4, 4, 1), nn.Hardsigmoid())
        self.branch = nn.Sequential(nn.Conv2d(2, 2, 1), nn.SiLU())
        self.rest = nn.Sequential(
            nn.Conv2d(4, 4, 1),
            nn.GroupNorm(2, 4),
            nn.ReflectionPad2d(1),
            nn.Conv2d(4, 8, 3),
            nn.PixelShuffle(2),
            nn.Conv2d(2, 4, 1),
            nn.InstanceNorm2d(4, affine=True),
            nn.PReLU(4),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.Conv2d(4, 3, 1),
            nn.Softmax(1),
        )

    def forward(self, image):
        x = self.stem(image)
        x = x * self.gate(x)
        x = torch.cat([x[:, :2], self.branch(x[:, 2:])], 1)
        batch, _, height, width = x.shape
        x = x.view(batch, 2, 2, height, width).transpose(1, 2).reshape(batch, 4, height, width)
        return (functional.avg_pool2d(self.rest(x), 4),)


def shrink(path):
    """Drops what no engine reads, which is most of a tiny file."""
    model = onnx.load(path)
    graph = model.graph
    names = {value.name: value.name for value in (*graph.input, *graph.output)} | {"": ""}
    for tensor in graph.initializer:
        tensor.name = names.setdefault(tensor.name, str(len(names)))
    for node in graph.node:
        for values in node.input, node.output:
            values[:] = [names.setdefault(name, str(len(names))) for name in values]
        node.ClearField("name")
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    graph.ClearField("value_info")
    onnx.save(model, path)


def export(name, module, inputs, outputs, axes):
    # The usual initial values (zero biases, unit scales) would hide mistakes.
    for parameter in module.eval().requires_grad_(False).parameters():
        parameter.normal_(std=0.5)
    arguments = tuple(inputs.values())
    results = module(*arguments)
    record = {
        "inputs": {key: value.tolist() for key, value in inputs.items()},
        "outputs": {
            key: np.round(value.double().numpy(), 7).tolist()
            for key, value in zip(outputs, results, strict=True)
        },
    }
    (ROOT / f"{name}.json").write_text(json.dumps(record, separators=(",", ":")) + "\n")
    exporters = {
        # Opset 14 has no operator for LayerNorm or GELU.
        "torchscript": {
            "dynamo": False,
            "opset_version": 14,
            "dynamic_axes": dict.fromkeys(inputs, axes),
        },
        "dynamo": {
            "dynamic_shapes": [axes] * len(inputs),
            "external_data": False,
            "verbose": False,
        },
    }
    for exporter, options in exporters.items():
        path = ROOT / f"{name}.{exporter}.onnx"
        torch.onnx.export(
            module, arguments, path, input_names=list(inputs), output_names=outputs, **options
        )
        shrink(path)


def main():
    torch.manual_seed(0)
    torch.backends.mha.set_fastpath_enabled(False)
    ROOT.mkdir(exist_ok=True)
    text = {0: "batch", 1: "sequence"}
    # The last sequence is masked entirely.
    mask = torch.tensor([[1] * 5, [1, 1, 1, 0, 0], [0] * 5])
    tokens = {"input_ids": torch.randint(40, (3, 5)), "attention_mask": mask}
    for attention in "eager", "sdpa":
        pairs = tokens | {"token_type_ids": torch.randint(2, (3, 5))}
        export(f"bert-{attention}", Reader(attention), pairs, ["start_logits", "end_logits"], text)
    gpt2 = Decoder(transformers.GPT2Model, "eager", bos_token_id=0, eos_token_id=0)
    export("gpt2", gpt2, tokens, ["hidden"], text)
    llama = Decoder(transformers.LlamaModel, "sdpa", intermediate_size=12, num_key_value_heads=1)
    export("llama", llama, tokens, ["hidden"], text)
    rows = {"x": torch.randint(-4, 5, (3, 5, WIDTH)) / 4, "mask": mask}
    export("attentions", Attentions(), rows, ["y"], text)
    image = {"image": torch.randint(-4, 5, (2, 3, 5, 7)) / 4}
    export("vision", Vision(), image, ["y"], {0: "batch", 2: "height", 3: "width"})


if __name__ == "__main__":
    main()
