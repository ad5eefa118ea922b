"""Writes tests/data/models: tiny random models saved by transformers, each with its outputs.

Run it in the environment of `./dev compare`.
"""

import json
from pathlib import Path

import numpy as np
import torch
import transformers

ROOT = Path(__file__).parent / "models"
BERT = {
    "hidden_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "intermediate_size": 40,
}
DISTILBERT = {"dim": 24, "n_layers": 2, "n_heads": 2, "hidden_dim": 40}

# Folder: class, configuration, stored type, and the largest shard.
MODELS = {
    "bert": (
        "BertModel",
        BERT | {"hidden_act": "gelu_new", "layer_norm_eps": 0.01},
        "float32",
        "1MB",
    ),
    "bert-qa": ("BertForQuestionAnswering", BERT, "float32", "20KB"),
    "bert-classifier": (
        "BertForSequenceClassification",
        BERT | {"num_labels": 3},
        "float16",
        "1MB",
    ),
    "bert-tagger": ("BertForTokenClassification", BERT | {"hidden_act": "silu"}, "bfloat16", "1MB"),
    "distilbert-qa": ("DistilBertForQuestionAnswering", DISTILBERT, "float32", "1MB"),
    "distilbert-classifier": (
        "DistilBertForSequenceClassification",
        DISTILBERT | {"activation": "relu"},
        "float16",
        "1MB",
    ),
}


def record(model, inputs, path):
    with torch.no_grad():
        outputs = model.eval()(**inputs)
    document = {"inputs": inputs, "outputs": outputs}
    lists = {
        part: {name: np.round(value.double().numpy(), 7).tolist() for name, value in values.items()}
        for part, values in document.items()
    }
    lists["inputs"] = {name: value.tolist() for name, value in inputs.items()}
    path.write_text(json.dumps(lists, separators=(",", ":")) + "\n")


def main():
    torch.manual_seed(0)
    for name, (class_name, settings, stored, shard) in MODELS.items():
        model_class = getattr(transformers, class_name)
        model = model_class(
            model_class.config_class(vocab_size=40, max_position_embeddings=48, **settings)
        )
        # The usual initial values (zero biases, unit scales) would hide mistakes.
        for parameter in model.parameters():
            parameter.data.normal_(std=0.4)
        model.to(getattr(torch, stored)).save_pretrained(ROOT / name, max_shard_size=shard)
        inputs = {
            "input_ids": torch.randint(40, (2, 9)),
            "attention_mask": torch.tensor([[1] * 9, [1] * 4 + [0] * 5]),
        }
        if name.startswith("bert"):
            inputs["token_type_ids"] = torch.randint(2, (2, 9))
        record(model.float(), inputs, ROOT / name / "expected.json")

    name = "distilbert/distilbert-base-cased-distilled-squad"
    context = (ROOT.parents[2] / "examples" / "peregrine.txt").read_text()
    encoded = transformers.AutoTokenizer.from_pretrained(name)(
        "How fast does it dive?", context, max_length=150, truncation=True, return_tensors="pt"
    )
    inputs = {key: encoded[key] for key in ("input_ids", "attention_mask")}
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(name)
    record(model, inputs, ROOT / "default-qa-expected.json")


if __name__ == "__main__":
    main()
