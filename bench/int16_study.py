"""Simulates int16 products in trained transformers, and prints each model's error as a table.

Both operands of every weight product and of both attention products are rounded as the int16
kernels would round them. Their int32 sums are exact, so a float32 product of the rounded operands
stands in for them. Everything else (norms, softmax, GELU, residuals) stays float32.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
import transformers
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from bench import data

# Two vectors of this norm have a dot product under 2**31, with room for their rounding.
LARGEST_NORM = 46_000
LARGEST_ELEMENT = 32_767

Inputs = list[Mapping[str, Tensor]]


@dataclass(frozen=True)
class Scheme:
    """How operands are rounded."""

    number_format: Literal["int16", "bf16"] = "int16"
    # The elements of K that share a scale; None is the whole row.
    block: int | None = None
    # What each input channel is multiplied by, and its weights divided by: the norm w of those
    # weights, its root, or the root of w over the size that the preceding LayerNorm gives it.
    equalise: Literal["none", "w", "root", "layer-norm"] = "none"
    # Centring takes the mean key from every key, which leaves the softmax unchanged. The product
    # that reads an image's pixels is float32 in all variants but the last.
    variant: Literal["", "centred keys", "float32 attention", "pixels too"] = ""

    def round_rows(self, rows: Tensor) -> Tensor:
        """The values that the number format keeps of `rows`, whose last dimension is K."""
        if self.number_format == "bf16":
            return rows.bfloat16().float()
        blocks = rows.split(self.block or rows.shape[-1], dim=-1)
        return torch.cat([round_to_int16(block) for block in blocks], dim=-1)


def round_to_int16(rows: Tensor) -> Tensor:
    step = torch.maximum(
        torch.linalg.vector_norm(rows, dim=-1, keepdim=True) / LARGEST_NORM,
        rows.abs().amax(dim=-1, keepdim=True) / LARGEST_ELEMENT,
    ).clamp_min(1e-30)
    return (rows / step).round_().mul_(step)


class Simulation(TorchFunctionMode):  # type: ignore[misc]
    """While active, PyTorch's products follow `scheme`. For one model, on unpadded inputs."""

    def __init__(self, scheme: Scheme) -> None:
        super().__init__()
        self.scheme = scheme
        self.attention_calls = 0
        self.packed: dict[int, tuple[Tensor, Tensor]] = {}
        # The last LayerNorm's output, and the root mean square expected of each of its channels.
        self.normalised = self.channel_sizes = torch.empty(0)

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        replacements: dict[Any, Callable[..., Tensor]] = {
            functional.linear: self.linear,
            functional.conv2d: self.patch_embedding,
            functional.layer_norm: self.layer_norm,
            functional.scaled_dot_product_attention: self.attention,
        }
        return replacements.get(function, function)(*args, **(kwargs or {}))

    def layer_norm(
        self, rows: Tensor, shape: Any, weight: Tensor, bias: Tensor, eps: float
    ) -> Tensor:
        self.normalised = functional.layer_norm(rows, shape, weight, bias, eps)
        self.channel_sizes = torch.hypot(weight, bias)
        return self.normalised

    def channel_factors(self, rows: Tensor, weight: Tensor) -> Tensor:
        if self.scheme.equalise == "none":
            return torch.ones(weight.shape[1])
        norms: Tensor = weight.square().sum(dim=0).sqrt()
        if self.scheme.equalise == "layer-norm" and rows.data_ptr() == self.normalised.data_ptr():
            norms = norms / self.channel_sizes
        return norms if self.scheme.equalise == "w" else norms.sqrt()

    def linear(self, rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if weight.data_ptr() not in self.packed:
            factors = self.channel_factors(rows, weight)
            self.packed[weight.data_ptr()] = factors, self.scheme.round_rows(weight / factors)
        factors, rounded = self.packed[weight.data_ptr()]
        return functional.linear(self.scheme.round_rows(rows * factors), rounded, bias)

    def patch_embedding(self, image: Tensor, weight: Tensor, bias: Tensor, *_: Any) -> Tensor:
        """A convolution whose stride is its kernel size."""
        side = weight.shape[-1]
        patches = functional.unfold(image, side, stride=side).mT
        linear = self.linear if self.scheme.variant == "pixels too" else functional.linear
        embedded = linear(patches, weight.flatten(1), bias).mT
        return embedded.reshape(1, -1, image.shape[2] // side, image.shape[3] // side)

    def attention(
        self, queries: Tensor, keys: Tensor, values: Tensor, *, scale: float, **_: Any
    ) -> Tensor:
        self.attention_calls += 1
        if self.scheme.variant == "float32 attention":
            return functional.scaled_dot_product_attention(queries, keys, values, scale=scale)
        if self.scheme.variant == "centred keys":
            keys = keys - keys.mean(dim=-2, keepdim=True)
        rounded = self.scheme.round_rows
        weights = (rounded(queries) @ rounded(keys).mT * scale).softmax(dim=-1)
        return rounded(weights) @ rounded(values.mT).mT


def tokenized(model: str, samples: Sequence[tuple[str, ...]]) -> Inputs:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    return [
        tokenizer(*sample, truncation=True, max_length=384, return_tensors="pt")
        for sample in samples
    ]


def question_pairs(model: str, count: int) -> Inputs:
    return tokenized(model, [tuple(pair) for pair in data.questions(data.XQUAD)[:count]])


def claims_and_abstracts(model: str, count: int) -> Inputs:
    pairs = zip(
        data.texts("scifact/queries.jsonl"), data.texts("scifact/corpus.jsonl"), strict=False
    )
    return tokenized(model, [(text,) for pair in pairs for text in pair][:count])


def photos(model: str, count: int) -> Inputs:
    processor = transformers.AutoImageProcessor.from_pretrained(model, use_fast=False)
    whole = [
        Image.open(path).convert("RGB") for path in sorted(data.data_path("photos").glob("*.png"))
    ]
    crops = [image.crop((0, 0, image.width * 2 // 3, image.height * 2 // 3)) for image in whole]
    return [processor(image, return_tensors="pt") for image in (whole + crops)[:count]]


@dataclass(frozen=True)
class Subject:
    model: str
    model_class: str
    outputs: tuple[str, ...]
    read_inputs: Callable[[str, int], Inputs]
    input_count: int


SUBJECTS = {
    "DistilBERT": Subject(
        "distilbert/distilbert-base-cased-distilled-squad",
        "AutoModelForQuestionAnswering",
        ("start_logits", "end_logits"),
        question_pairs,
        8,
    ),
    "MiniLM": Subject(
        "sentence-transformers/all-MiniLM-L6-v2",
        "AutoModel",
        ("last_hidden_state",),
        claims_and_abstracts,
        12,
    ),
    "reranker": Subject(
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        "AutoModelForSequenceClassification",
        ("logits",),
        question_pairs,
        16,
    ),
    "RoBERTa": Subject(
        "FacebookAI/roberta-base", "AutoModel", ("last_hidden_state",), claims_and_abstracts, 6
    ),
    "ViT": Subject(
        "google/vit-base-patch16-224", "AutoModelForImageClassification", ("logits",), photos, 8
    ),
}

BLOCKS = (None, 768, 384, 256, 128, 64)
SCHEMES = [
    Scheme("bf16"),
    *(Scheme(block=block) for block in BLOCKS),
    *(Scheme(block=block, equalise="w") for block in BLOCKS),
    Scheme(block=256, equalise="root"),
    Scheme(block=256, equalise="layer-norm"),
    Scheme(block=256, equalise="w", variant="centred keys"),
    Scheme(block=256, equalise="w", variant="float32 attention"),
    Scheme(block=256, equalise="w", variant="pixels too"),
]


def measure(subject: Subject) -> list[str]:
    """For each scheme, the error over all inputs together and that of the worst one; then the
    range of the reference outputs' norms."""
    model = getattr(transformers, subject.model_class).from_pretrained(
        subject.model, attn_implementation="sdpa"
    )
    inputs = subject.read_inputs(subject.model, subject.input_count)

    def run() -> list[Tensor]:
        results = [model(**one) for one in inputs]
        return [torch.cat([one[name].flatten() for name in subject.outputs]) for one in results]

    references = run()
    sizes = torch.stack([reference.norm() for reference in references])
    cells = []
    for scheme in SCHEMES:
        with Simulation(scheme) as simulation:
            outputs = run()
        if simulation.attention_calls != len(inputs) * model.config.num_hidden_layers:
            raise RuntimeError(f"the attention of {subject.model} escaped the simulation")
        errors = torch.stack([a.dist(b) for a, b in zip(outputs, references, strict=True)])
        pooled, worst = errors.norm() / sizes.norm(), (errors / sizes).max()
        cells.append(f"{pooled * 1e4:.1f} / {worst * 1e4:.1f}")
    return [*cells, f"{sizes.min():.3g} to {sizes.max():.3g}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    columns = [measure(subject) for subject in SUBJECTS.values()]
    print("Relative L2 error in units of 1e-4: all inputs together / the worst input.\n")
    print("| format | block | equalise | variant |", " | ".join(SUBJECTS), "|")
    print("|---" * 4 + "|--:" * len(SUBJECTS) + "|")
    labels = [
        f"{s.number_format} | {s.block or 'row'} | {s.equalise} | {s.variant}" for s in SCHEMES
    ]
    for row in zip([*labels, "output norm | | |"], *columns, strict=True):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
