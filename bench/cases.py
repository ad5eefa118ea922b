"""The benchmark's cases, and the set-ups in which each engine runs them. This file is data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Transformer:
    """A Hugging Face model, and the class of `transformers` that is its reference."""

    name: str
    model_class: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def input_names(self, masked: bool) -> list[str]:
        return [name for name in self.inputs if masked or name != "attention_mask"]


@dataclass(frozen=True)
class Tokens:
    """Tensors in and out: one sequence of real tokens, with no padding."""

    length: int


@dataclass(frozen=True)
class Questions:
    """Text to answer, on a seeded sample of XQuAD."""

    count: int
    bulk: bool


@dataclass(frozen=True)
class FirstAnswer:
    """One XQuAD question, in a new process each time. The peers are given its tokens."""


@dataclass(frozen=True)
class Contexts:
    """Text to tokens on one thread, one call for each context of SQuAD."""


@dataclass(frozen=True)
class Setup:
    """One way to run an engine."""

    # A module of bench.engines.
    engine: str
    name: str
    # The key in bench.exports.EXPORTS of what the engine opens.
    export: str
    # The keyword arguments of the engine's `load`.
    options: Mapping[str, Any] = field(default_factory=dict)
    precision: str = "float32"
    # How many windows a peer pads to one batch, after sorting them by length.
    batch: int = 1
    # Its interpreter is that of build/venv-ENVIRONMENT.
    environment: str = "compare"


@dataclass(frozen=True)
class Case:
    summary: str
    model: Transformer
    workload: Tokens | Questions | FirstAnswer | Contexts
    setups: tuple[Setup, ...]


DISTILBERT_QA = Transformer(
    "distilbert/distilbert-base-cased-distilled-squad",
    "AutoModelForQuestionAnswering",
    ("input_ids", "attention_mask"),
    ("start_logits", "end_logits"),
)
BERT = Transformer(
    "google-bert/bert-base-uncased",
    "AutoModel",
    ("input_ids", "attention_mask", "token_type_ids"),
    ("last_hidden_state",),
)

TERCEL = Setup("tercel", "default", "name")
COMMAND = Setup("tercel", "command", "name")
STREAMS = {"streams": True}
CACHE = {"cache": True}

# An export without a mask is right only for input without padding, which is where it is used.
ONNX_RUNTIME = (
    Setup("onnxruntime", "plain export", "onnx"),
    Setup("onnxruntime", "fused", "onnx-fused"),
    Setup("onnxruntime", "fused, no mask", "onnx-fused-unmasked"),
    Setup("onnxruntime", "fused, no mask, unpacked", "onnx-fused-unmasked", {"pack": False}),
)
OPENVINO = (
    Setup("openvino", "dynamic", "openvino"),
    Setup("openvino", "dynamic, no mask", "openvino-unmasked"),
    Setup("openvino", "dynamic, no mask, cached", "openvino-unmasked", CACHE),
    Setup("openvino", "dynamic, no mask, bf16", "openvino-unmasked", precision="bf16"),
)
OPENVINO_STATIC = (
    Setup("openvino", "static", "openvino-static"),
    Setup("openvino", "static, no mask", "openvino-static-unmasked"),
    Setup("openvino", "static, no mask, cached", "openvino-static-unmasked", CACHE),
    Setup("openvino", "static, no mask, bf16", "openvino-static-unmasked", precision="bf16"),
)
BULK = (
    Setup("onnxruntime", "fused, no mask", "onnx-fused-unmasked"),
    Setup("onnxruntime", "fused, sorted batches of 4", "onnx-fused", batch=4),
    Setup("onnxruntime", "fused, streams", "onnx-fused", STREAMS),
    Setup("onnxruntime", "fused, no mask, streams", "onnx-fused-unmasked", STREAMS),
    Setup("openvino", "no mask", "openvino-unmasked"),
    Setup("openvino", "sorted batches of 4", "openvino", batch=4),
    Setup("openvino", "no mask, streams", "openvino-unmasked", STREAMS),
    Setup("openvino", "no mask, streams, bf16", "openvino-unmasked", STREAMS, precision="bf16"),
)
TOKENIZERS = (
    Setup("tokenizers", "1.0, which gives no offsets", "tokenizer", environment="test"),
    Setup("tokenizers", "0.22, with offsets", "tokenizer"),
)

CASES = {
    "qa": Case(
        "DistilBERT QA, 384 tokens",
        DISTILBERT_QA,
        Tokens(384),
        (TERCEL, *ONNX_RUNTIME, *OPENVINO_STATIC),
    ),
    "qa-text-single": Case(
        "text to answer, 24 XQuAD questions, one at a time",
        DISTILBERT_QA,
        Questions(24, bulk=False),
        (TERCEL, *ONNX_RUNTIME, *OPENVINO),
    ),
    "qa-text-bulk": Case(
        "text to answer, 48 XQuAD questions in one list",
        DISTILBERT_QA,
        Questions(48, bulk=True),
        (TERCEL, *BULK),
    ),
    "startup": Case(
        "Tercel from process start to first answer; the peers' load and first run",
        DISTILBERT_QA,
        FirstAnswer(),
        (COMMAND, *ONNX_RUNTIME, *OPENVINO),
    ),
    "tokenize-cased": Case(
        "cased WordPiece, SQuAD's contexts", DISTILBERT_QA, Contexts(), (TERCEL, *TOKENIZERS)
    ),
    "tokenize-uncased": Case(
        "uncased WordPiece, SQuAD's contexts", BERT, Contexts(), (TERCEL, *TOKENIZERS)
    ),
    "bert": Case(
        "BERT-base, 77 tokens: a model and a length that nothing was tuned for",
        BERT,
        Tokens(77),
        (TERCEL, *ONNX_RUNTIME, *OPENVINO_STATIC),
    ),
    "bert-onnx": Case(
        "BERT-base, 128 tokens: its ONNX export beside the same weights from safetensors",
        BERT,
        Tokens(128),
        (TERCEL, Setup("tercel", "plain export", "onnx"), ONNX_RUNTIME[0]),
    ),
}
