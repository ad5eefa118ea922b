"""Hugging Face models against the outputs of transformers, and their damaged forms."""

import json
import os
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tercel

MODELS = Path(__file__).parents[1] / "data" / "models"
DEFAULT = "distilbert/distilbert-base-cased-distilled-squad"


def recorded(path):
    document = json.loads(path.read_text())
    return [
        {name: np.array(values) for name, values in document[part].items()} for part in document
    ]


def assert_close(actual, expected):
    assert list(actual) == list(expected)
    for name, values in expected.items():
        assert actual[name].shape == values.shape
        assert np.linalg.norm(actual[name] - values) < 1e-5 * np.linalg.norm(values), name


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("name", sorted(path.name for path in MODELS.iterdir() if path.is_dir()))
def test_tiny_models_match_transformers(name, device):
    inputs, expected = recorded(MODELS / name / "expected.json")
    assert_close(tercel.Model(MODELS / name, device=device).run(inputs), expected)


def test_the_default_model_matches_transformers():
    inputs, expected = recorded(MODELS / "default-qa-expected.json")
    assert_close(tercel.Model(DEFAULT).run(inputs), expected)


def test_a_result_depends_on_neither_the_batch_nor_the_threads():
    ids = np.random.default_rng(0).integers(1000, 20000, (3, 205))
    lengths = np.array([205, 1, 37])
    batch = {"input_ids": ids, "attention_mask": (np.arange(205) < lengths[:, None]).astype(int)}
    together = tercel.Model(DEFAULT, threads=1).run(batch)
    model = tercel.Model(DEFAULT, threads=7)

    def alone(row):
        return model.run(
            {name: values[row : row + 1, : lengths[row]] for name, values in batch.items()}
        )

    with ThreadPoolExecutor(3) as pool:
        for row, outputs in enumerate(pool.map(alone, range(3))):
            for name, values in outputs.items():
                assert values.tobytes() == together[name][row, : lengths[row]].tobytes()


def test_an_unknown_instruction_set_is_refused():
    code = f"import tercel; tercel.Model({str(MODELS / 'bert')!r})"
    environment = os.environ | {"TERCEL_ISA": "mmx"}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert b"TERCEL_ISA is 'mmx', but this CPU has only: " in result.stderr


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (np.full((1, 3), 40), "word_embeddings': index 40 is out of range for 40 entries"),
        (np.full((1, 3), -1), "index -1 is out of range"),
        (np.ones((1, 49), int), "the sequence length must be at most 48, got 49"),
        (np.ones(3, int), r"must have the shape \[batch, sequence\], got \[3\]"),
    ],
)
def test_bad_inputs_are_refused(ids, message):
    with pytest.raises(tercel.Error, match=message):
        tercel.Model(MODELS / "distilbert-qa").run(
            {"input_ids": ids, "attention_mask": ids * 0 + 1}
        )


@pytest.fixture
def folder(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


def edit_config(**changes):
    def edit(folder):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | changes))

    return edit


def edit_bytes(change, name="model.safetensors"):
    return lambda folder: (folder / name).write_bytes(change((folder / name).read_bytes()))


def edit_weights(change):
    def edit(folder):
        save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")

    return edit


def pad_header(data, spaces):
    (length,) = struct.unpack_from("<Q", data)
    return (
        struct.pack("<Q", length + spaces)
        + data[8 : 8 + length]
        + b" " * spaces
        + data[8 + length :]
    )


DAMAGE = {
    "model.safetensors": lambda folder: (folder / "model.safetensors").unlink(),
    "config.json": lambda folder: (folder / "config.json").unlink(),
    "config.json: ": edit_bytes(lambda data: data[:50], "config.json"),
    "truncated to 0 bytes": edit_bytes(lambda data: b""),
    "truncated: the header needs": edit_bytes(lambda data: data[:100]),
    "model.safetensors: truncated: '": edit_bytes(lambda data: data[:-1]),
    "damaged": edit_bytes(lambda data: data[:9000] + b"\r" + data[9000:]),
    "not a safetensors file": edit_bytes(lambda data: b"<!DOCTYPE html><html>"),
    "Git LFS pointer": edit_bytes(lambda data: b"version https://git-lfs.github.com/spec/v1\n"),
    "takes 48 bytes, not 96": edit_bytes(lambda data: data.replace(b'"F32"', b'"F16"', 1)),
    'the architecture "gpt2" is not supported': edit_config(model_type="gpt2"),
    "has the shape [40, 24], but config.json calls for [41, 24]": edit_config(vocab_size=41),
    "'transformer.layer.2.attention.q_lin.weight', which the checkpoint lacks": edit_config(
        n_layers=3
    ),
    "which config.json has no place for": edit_config(n_layers=1),
    "does not divide into 5 heads": edit_config(n_heads=5),
    "n_heads: expected": edit_config(n_heads=0),
    "activation: expected gelu": edit_config(activation="mish"),
    "quantization_config": edit_config(quantization_config={"bits": 4}),
    "not a question-answering model": edit_weights(
        lambda weights: {name: w for name, w in weights.items() if "qa_outputs" not in name}
    ),
    "is int8, not floating-point": edit_weights(
        lambda weights: {name: w.astype(np.int8) for name, w in weights.items()}
    ),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_model_gives_one_clear_message(folder, refusal, message):
    DAMAGE[message](folder)
    assert message in refusal("qa", "--model", folder, "--question", "who?", "--context", "a cat")


def test_a_missing_shard_is_named(tmp_path):
    folder = shutil.copytree(MODELS / "bert-qa", tmp_path / "model")
    shard = max(folder.glob("model-*.safetensors"))
    shard.unlink()
    with pytest.raises(tercel.Error, match=shard.name):
        tercel.Model(folder)


@pytest.mark.parametrize("spaces", [1, 2])
def test_weights_need_not_be_aligned(folder, spaces):
    inputs, expected = recorded(folder / "expected.json")
    edit_bytes(lambda data: pad_header(data, spaces))(folder)
    assert_close(tercel.Model(folder).run(inputs), expected)


def test_tensorflow_names_for_norms_are_read(folder):
    def rename(name):
        return name.replace("LayerNorm.weight", "LayerNorm.gamma").replace(
            "LayerNorm.bias", "LayerNorm.beta"
        )

    edit_weights(lambda weights: {rename(name): w for name, w in weights.items()})(folder)
    inputs, expected = recorded(folder / "expected.json")
    assert_close(tercel.Model(folder).run(inputs), expected)


def test_random_damage_to_the_header_never_crashes(folder):
    original = (folder / "model.safetensors").read_bytes()
    (length,) = struct.unpack_from("<Q", original)
    random = np.random.default_rng(0)
    refused = 0
    for position in random.integers(0, 8 + length, 300):
        damaged = bytearray(original)
        damaged[position] = random.choice(list(b'019-[]{}",:e\xff'))
        (folder / "model.safetensors").write_bytes(damaged)
        try:
            tercel.Model(folder)
        except tercel.Error:
            refused += 1
    assert refused > 250
