"""Models as exporters spell them: the passes find what they compute, and tasks can use them."""

import json
import shutil
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

import tercel

DATA = Path(__file__).parents[1] / "data"
EXPORTERS = ["torchscript", "dynamo"]
BERT = {"Linear": 7, "Attention": 1, "LayerNorm": 3}
# How many of the operators in WATCHED the passes leave.
FUSED = {
    "bert-eager": BERT,
    "bert-sdpa": BERT,
    "gpt2": {"Linear": 4, "Attention": 1, "LayerNorm": 3},
    # The rotary table takes a product and a Transpose.
    "llama": {"Linear": 7, "Attention": 1, "LayerNorm": 3, "MatMul": 1, "Transpose": 1},
    # torch.nn's projections put the sequence before the batch.
    "attentions": {"Linear": 3, "Attention": 2, "Transpose": 6},
    # The input, the two shuffles and the output are transposed.
    "vision": {"FusedConv": 7, "Transpose": 4, "Softmax": 1},
}
WATCHED = {"Attention", "FusedConv", "LayerNorm", "Linear", "MatMul", "Softmax", "Transpose"}
QUESTION, CONTEXT = "who ate a hare?", "a little falcon ate the white hare in the rain."


@pytest.fixture(scope="module")
def watched(run):
    def count_operators(model):
        nodes = json.loads(run("inspect", model, "--json").stdout)["nodes"]
        return Counter(node["operator"] for node in nodes if node["operator"] in WATCHED)

    return count_operators


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", FUSED)
def test_an_export_is_fused_and_gives_what_pytorch_gives(watched, name, exporter):
    path = DATA / f"exports/{name}.{exporter}.onnx"
    record = json.loads((DATA / f"exports/{name}.json").read_bytes())
    inputs = {key: np.array(value) for key, value in record["inputs"].items()}
    inputs |= {key: x.astype(np.float32) for key, x in inputs.items() if x.dtype == np.float64}
    fused = tercel.Model(path).run(inputs)
    raw = tercel.Model(path, device="reference").run(inputs)
    for key, expected in record["outputs"].items():
        np.testing.assert_allclose(fused[key], raw[key], atol=2e-5)
        # The last sequence is all masked, and there the exporters themselves differ from PyTorch.
        np.testing.assert_allclose(fused[key][:2], expected[:2], atol=2e-5)
    assert watched(path) == FUSED[name]


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("given", ["model.onnx", "onnx/model.onnx", "the file"])
def test_answers_come_from_an_export_beside_its_tokenizer(tmp_path, tiny_model, exporter, given):
    path = tmp_path / ("reader.onnx" if given == "the file" else given)
    path.parent.mkdir(exist_ok=True)
    shutil.copy(DATA / f"exports/bert-sdpa.{exporter}.onnx", path)
    shutil.copy(tiny_model / "vocab.txt", tmp_path)
    question, context = "a b?", "c d e f h i l n o"
    tokens = tercel.Tokenizer(tmp_path).encode(question, context)
    ids = np.array([tokens.ids], np.int64)
    types = np.array([tokens.type_ids], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": types}
    logits = sum(tercel.Model(path).run(inputs).values())[0, -10:-1]

    answer = tercel.QuestionAnswerer(path if given == "the file" else tmp_path)
    found = answer(question, context, top_k=3, max_answer_length=1)
    assert [entry["answer"] for entry in found] == [
        context.split()[i] for i in np.argsort(-logits)[:3]
    ]


def model_zoo_bert(weights, length=256, width=24, heads=3):
    """The tiny BERT as the ONNX model zoo's bertsquad is laid out, in TensorFlow's spelling."""
    nodes, constants, names = [], [], map(str, count())

    def node(operator, *inputs, **attributes):
        def name_of(value):
            if not isinstance(value, str):
                value = np.float32(value) if isinstance(value, float) else value
                constants.append(numpy_helper.from_array(np.asarray(value), value := next(names)))
            return value

        nodes.append(helper.make_node(operator, map(name_of, inputs), [next(names)], **attributes))
        return nodes[-1].output[0]

    def dense(x, name):
        return node("Add", node("MatMul", x, weights[f"{name}.weight"].T), weights[f"{name}.bias"])

    def norm(x, name):
        mean = node("ReduceMean", x, axes=[1])
        deviation = node("Sub", x, mean)
        variance = node("ReduceMean", node("Mul", deviation, deviation), axes=[1])
        inverse = node("Reciprocal", node("Sqrt", node("Add", variance, 1e-12)))
        factor = node("Mul", inverse, weights[f"{name}.LayerNorm.weight"])
        shift = node("Sub", weights[f"{name}.LayerNorm.bias"], node("Mul", mean, factor))
        return node("Add", node("Mul", x, factor), shift)

    def by_head(x, name, order):
        split = node("Reshape", dense(x, name), [-1, length, heads, width // heads])
        return node("Transpose", split, perm=order)

    table = "bert.embeddings.{}_embeddings.weight".format
    x = node("Gather", weights[table("word")], "input_ids:0")
    x = node("Add", x, node("Gather", weights[table("token_type")], "segment_ids:0"))
    x = node("Add", x, np.resize(weights[table("position")], (length, width)))
    x = norm(node("Reshape", x, [-1, width]), "bert.embeddings")
    kept = node("Cast", node("Reshape", "input_mask:0", [-1, 1, 1, length]), to=1)
    mask = node("Mul", node("Sub", 1.0, kept), -10000.0)
    for layer in "bert.encoder.layer.0.", "bert.encoder.layer.1.":
        query = by_head(x, layer + "attention.self.query", [0, 2, 1, 3])
        key = by_head(x, layer + "attention.self.key", [0, 2, 3, 1])
        value = by_head(x, layer + "attention.self.value", [0, 2, 1, 3])
        scores = node("Add", node("Mul", node("MatMul", query, key), (heads / width) ** 0.5), mask)
        y = node("MatMul", node("Softmax", scores, axis=3), value)
        y = node("Reshape", node("Transpose", y, perm=[0, 2, 1, 3]), [-1, width])
        y = dense(y, layer + "attention.output.dense")
        x = norm(node("Add", y, x), layer + "attention.output")
        y = dense(x, layer + "intermediate.dense")
        y = node("Mul", y, node("Mul", 0.5, node("Add", 1.0, node("Erf", node("Div", y, 2**0.5)))))
        x = norm(node("Add", dense(y, layer + "output.dense"), x), layer + "output")
    logits = node("Reshape", dense(x, "qa_outputs"), [-1, length, 2])
    results = {f"unstack:{i}": node("Gather", logits, i, axis=2) for i in (1, 0)}
    results["unique_ids:0"] = "unique_ids_raw_output___9:0"
    nodes += [helper.make_node("Identity", [value], [name]) for name, value in results.items()]

    tensor = helper.make_tensor_value_info
    integers, floats = onnx.TensorProto.INT64, onnx.TensorProto.FLOAT
    inputs = [tensor("unique_ids_raw_output___9:0", integers, ["unk__1"])]
    for i, name in enumerate(["segment_ids:0", "input_mask:0", "input_ids:0"]):
        inputs.append(tensor(name, integers, [f"unk__{i + 2}", length]))
    outputs = [tensor(name, floats if "unstack" in name else integers, None) for name in results]
    graph = helper.make_graph(nodes, "bertsquad", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 12)])


@pytest.fixture(scope="module")
def both_forms(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("bert")
    shutil.copytree(DATA / "models/bert-qa", folder, dirs_exist_ok=True)
    shutil.copy(tiny_model / "vocab.txt", folder)
    weights = {}
    for shard in folder.glob("*.safetensors"):
        weights |= load_file(shard)
    onnx.save(model_zoo_bert(weights), folder / "bertsquad.onnx")
    return folder, folder / "bertsquad.onnx"


def test_the_model_zoo_layout_answers_as_the_safetensors_do(watched, both_forms):
    ours, theirs = (
        tercel.QuestionAnswerer(model)(QUESTION, CONTEXT, top_k=4, window=40, overlap=8)
        for model in both_forms
    )
    assert len(ours) == 4
    assert theirs == [entry | {"score": pytest.approx(entry["score"], rel=1e-4)} for entry in ours]
    assert watched(both_forms[1]) == watched(both_forms[0])


def test_a_fixed_length_limits_the_window(both_forms):
    answer = tercel.QuestionAnswerer(both_forms[1])
    assert answer(QUESTION, CONTEXT * 20)
    with pytest.raises(tercel.Error, match="at most 256"):
        answer(QUESTION, CONTEXT, window=300)


def test_an_export_without_the_head_is_refused(tmp_path, tiny_model):
    shutil.copy(DATA / "exports/gpt2.dynamo.onnx", tmp_path / "model.onnx")
    shutil.copy(tiny_model / "vocab.txt", tmp_path)
    with pytest.raises(tercel.Error, match="no output 'start_logits', only \"hidden\""):
        tercel.QuestionAnswerer(tmp_path)
