"""Published models against transformers, on padded batches of real text."""

import json

import numpy as np
import pytest
import torch
import transformers

import tercel


@pytest.mark.parametrize(
    ("name", "model_class"),
    [
        ("distilbert/distilbert-base-cased-distilled-squad", "AutoModelForQuestionAnswering"),
        (
            "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
            "AutoModelForSequenceClassification",
        ),
        ("google-bert/bert-base-uncased", "AutoModel"),
        ("sentence-transformers/all-MiniLM-L6-v2", "AutoModel"),
        ("cross-encoder/ms-marco-MiniLM-L6-v2", "AutoModelForSequenceClassification"),
        ("dslim/bert-base-NER", "AutoModelForTokenClassification"),
    ],
)
def test_outputs_are_within_the_bound_of_full(shared, name, model_class):
    articles = json.loads(shared("data/xquad/xquad.en.json").read_text())["data"]
    paragraphs = [article["paragraphs"][0] for article in articles[:4]]
    encoded = transformers.AutoTokenizer.from_pretrained(name)(
        [paragraph["qas"][0]["question"] for paragraph in paragraphs],
        [paragraph["context"] for paragraph in paragraphs],
        padding=True,
        return_tensors="pt",
    )
    model = tercel.Model(name)
    inputs = {info.name: encoded[info.name] for info in model.inputs}
    with torch.no_grad():
        expected = getattr(transformers, model_class).from_pretrained(name)(**inputs)
    actual = model.run({key: value.numpy() for key, value in inputs.items()})
    assert list(actual) == list(expected)
    for key, values in actual.items():
        error = np.linalg.norm(values - expected[key].numpy()) / np.linalg.norm(
            expected[key].numpy()
        )
        print(f"{name} {key}: {error:.1e}")
        assert error < 1e-4
