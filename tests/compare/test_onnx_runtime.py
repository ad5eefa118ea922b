"""Fused, quantised and recurrent operators, and models with control flow, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnx import helper
from onnxruntime import quantization
from onnxruntime.transformers import optimizer

import tercel

RANDOM = np.random.default_rng(0)


def f(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def q(dtype, *shape):
    """Signed values keep to 7 bits, since ONNX Runtime's products may saturate without VNNI."""
    return np.asarray(RANDOM.integers(*((0, 256) if dtype == "B" else (-64, 64)), shape), dtype)


def i(*values):
    return np.int32(values)


def s(value):
    return np.array(value, np.float32)


def peer(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


X = f(2, 5, 8)
QKV = [X, f(8, 24), f(24)]
MASK = i([1, 1, 1, 1, 1], [1, 1, 0, 1, 0])
IDS = i([3, 1, 4, 1, 5], [2, 6, 5, 3, 5])
TABLES = [f(7, 8), f(9, 8), f(2, 8), f(8), f(8)]
HEADS = {"num_heads": 2}
IMAGE = [q("B", 2, 4, 6, 6), s(0.03), q("B")]
OUT = [s(0.11), np.array(120, "B")]

# The operator, its inputs, its outputs with "_" for one that is left out, and its attributes.
CASES = [
    ("Attention", QKV, "y", HEADS),
    ("Attention", [*QKV, i(5, 3)], "y", HEADS | {"scale": 0.3}),
    ("Attention", [*QKV, i(5, 4, 1, 2)], "y", HEADS),
    ("Attention", [*QKV, MASK, None, f(1, 2, 5, 5)], "y", HEADS | {"mask_filter_value": -2.0}),
    ("Attention", [*QKV, RANDOM.integers(0, 2, (2, 5, 5), np.int32) | np.eye(5, dtype="i")],
     "y", HEADS),
    ("Attention", [*QKV, None, f(2, 2, 2, 3, 4)], "y p", HEADS | {"unidirectional": 1}),
    ("Attention", [X, f(8, 20), f(20)], "y", HEADS | {"qkv_hidden_sizes": [4, 4, 12]}),
    ("QAttention", [q("B", 2, 5, 8), q("b", 8, 24), f(24), s(0.01), s(0.02), MASK, q("B"),
     q("b")], "y", HEADS),
    ("MultiHeadAttention", [f(2, 3, 8), X, f(2, 5, 12), f(28), MASK], "y", HEADS),
    ("MultiHeadAttention", [X, f(2, 2, 3, 4), f(2, 2, 3, 4), None, i(3, 2)], "y", HEADS),
    ("MultiHeadAttention", [X, f(2, 5, 8), f(2, 5, 8), None, None, f(2, 1, 5, 8), f(2, 2, 3, 4),
     f(2, 2, 3, 4)], "y k v", HEADS | {"unidirectional": 1}),
    ("RotaryEmbedding", [X, IDS.astype("q"), f(9, 2), f(9, 2)], "y", {}),
    ("RotaryEmbedding", [f(2, 2, 5, 6), np.int64([3]), f(9, 2), f(9, 2)],
     "y", HEADS | {"interleaved": 1, "rotary_embedding_dim": 4}),
    ("EmbedLayerNormalization", [IDS, IDS % 2, *TABLES, MASK], "y m s", {}),
    ("EmbedLayerNormalization", [IDS, None, *TABLES[:2], None, *TABLES[3:], None, IDS[:1]],
     "y m", {"epsilon": 0.1}),
    ("SkipLayerNormalization", [X, f(2, 5, 8), f(8), f(8), f(8)], "y _ _ s", {"epsilon": 0.1}),
    ("SkipLayerNormalization", [X * s(1e-4), f(5, 8) * s(1e-4), f(8)], "y", {}),
    ("SkipSimplifiedLayerNormalization", [X, f(2, 5, 8), f(8), f(8)], "y _ _ s", {"epsilon": 0.1}),
    ("SimplifiedLayerNormalization", [X, f(8)], "y", {"epsilon": 0.1, "axis": -1, "stash_type": 1}),
    ("Gelu", [X], "y", {}),
    ("BiasGelu", [X, f(8)], "y", {}),
    ("FastGelu", [X, f(8)], "y", {}),
    ("QuickGelu", [X], "y", {}),
    ("FusedMatMul", [f(2, 8, 5), f(3, 8)], "y", {"transA": 1, "transB": 1, "alpha": 0.5}),
    ("FusedMatMul", [f(5, 2, 3, 4), f(6, 2, 3, 4)],
     "y", {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
    ("FusedGemm", [f(3, 4), f(5, 4), f(5)],
     "y", {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.2}),
    ("FusedConv", [f(1, 2, 5, 5), f(3, 2, 3, 3), f(3), f(1, 3, 3, 3)],
     "y", {"activation": "Clip", "activation_params": [-1.0, 2.0]}),
    ("QuantizeLinear", [np.arange(-300, 300, dtype="f") * s(0.05), s(0.1), q("b")], "y", {}),
    ("DynamicQuantizeLinear", [X], "y s z", {}),
    ("MatMulInteger", [q("B", 2, 3, 700), q("B", 700, 5), q("B"), q("B", 5)], "y", {}),
    ("ConvInteger", [q("B", 1, 80, 4, 4), q("B", 3, 80, 3, 3), q("B"), q("B")],
     "y", {"pads": [1] * 4}),
    ("QLinearConv", [*IMAGE, q("b", 6, 2, 3, 3), abs(f(6)) / 99, np.zeros(6, "b"),
     *OUT, i(*range(0, 600, 100))], "y", {"group": 2, "auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ("QLinearMatMul", [*IMAGE, q("b", 6, 3), abs(f(3)) / 99, q("b", 3), *OUT], "y", {}),
    ("DynamicQuantizeMatMul", [X, q("b", 8, 3), abs(f(3)), q("b", 3), f(3)], "y", {}),
    ("MatMulIntegerToFloat", [q("B", 2, 8), q("b", 8, 3), s(0.1), abs(f(3)), q("B"), None, f(3)],
     "y", {}),
    ("QGemm", [q("B", 2, 8), s(0.03), q("B"), q("b", 3, 8), s(0.01), q("b"), i(5, -500, 90),
     *OUT], "y", {"transB": 1}),
    ("QLinearAdd", [*IMAGE, q("B", 6), s(0.0517), q("B"), *OUT], "y", {}),
    ("QLinearMul", [*IMAGE, q("B", 6), s(0.0517), q("B"), *OUT], "y", {}),
    ("QLinearSigmoid", IMAGE + OUT, "y", {}),
    ("QLinearLeakyRelu", IMAGE + OUT, "y", {"alpha": 0.3}),
    ("QLinearGlobalAveragePool", IMAGE + OUT, "y", {"channels_last": 0}),
    ("QLinearAveragePool", IMAGE + OUT, "y", {"kernel_shape": [3, 3], "strides": [2, 2]}),
    ("QLinearSoftmax", [*IMAGE, s(1 / 256), np.array(0, "B")], "y", {"axis": 1, "opset": 13}),
    ("QLinearSoftmax", [*IMAGE, s(1 / 256), np.array(0, "B")], "y", {"axis": 2, "opset": 11}),
    ("QLinearConcat", [*OUT, *IMAGE, q("B", 2, 1, 6, 6), s(0.2), q("B")], "y", {"axis": 1}),
    ("LSTM", [X, f(2, 12, 8), f(2, 12, 3), f(2, 24), i(2, 1, 2, 0, 1), f(2, 5, 3), f(2, 5, 3),
     f(2, 9)], "y h c", {"direction": "bidirectional", "hidden_size": 3, "clip": 2.0}),
    ("GRU", [X, f(1, 9, 8), f(1, 9, 3), f(1, 18)],
     "y h", {"direction": "reverse", "hidden_size": 3, "linear_before_reset": 1,
     "activations": ["HardSigmoid", "Softsign"], "activation_alpha": [0.3],
     "activation_beta": [0.4]}),
]  # fmt: skip


def one_node(op, feeds, outputs, attributes):
    standard = op == "SimplifiedLayerNormalization" or (
        onnx.defs.has(op) and op not in ("Attention", "Gelu", "RotaryEmbedding")
    )
    names = [f"x{n}" if x is not None else "" for n, x in enumerate(feeds)]
    results = [name.strip("_") for name in outputs.split()]
    node = helper.make_node(
        op, names, results, domain="" if standard else "com.microsoft", **attributes
    )
    inputs = {name: x for name, x in zip(names, feeds, strict=True) if name}
    graph = helper.make_graph(
        [node],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_one_node(load_onnx, case):
    model, inputs = one_node(*case)
    outputs = load_onnx(model, threads=1).run(inputs).values()
    for actual, expected in zip(outputs, peer(model).run(None, inputs), strict=True):
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-5, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(self.samples, None)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_quantised_network(onnx_model, tmp_path, form):
    model = onnx_model(
        """g (float[n, 4, 9, 9] x) => (float[n, 5] y) {
            a = Conv<pads = [1, 1, 1, 1]>(x, w, b)  c = Relu(a)  d = Add(c, x)
            e = MaxPool<kernel_shape = [2, 2]>(d)  p = GlobalAveragePool(e)  r = Flatten(p)
            y = Gemm(r, m, k) }""",
        w=f(4, 4, 3, 3), b=f(4), m=f(4, 5), k=f(5),
    )  # fmt: skip
    del model.opset_import[1:]
    path = tmp_path / "quantised.onnx"
    inputs = {"x": f(3, 4, 9, 9)}
    if form == "dynamic":
        quantization.quantize_dynamic(model, path, weight_type=quantization.QuantType.QUInt8)
    else:
        quantization.quantize_static(
            model, path, Samples([inputs]), quantization.QuantFormat[form], per_channel=True,
            reduce_range=True, activation_type=quantization.QuantType.QUInt8,
        )  # fmt: skip
    (expected,) = peer(onnx.load(path)).run(None, inputs)
    np.testing.assert_allclose(tercel.Model(path).run(inputs)["y"], expected, rtol=1e-4, atol=1e-4)


def check_against_peer(path, inputs):
    outputs = tercel.Model(path).run(inputs).values()
    for actual, expected in zip(outputs, peer(onnx.load(path)).run(None, inputs), strict=True):
        assert actual.shape == expected.shape
        assert np.linalg.norm(actual - expected) <= 1e-4 * np.linalg.norm(expected) > 0


def test_an_encoder_that_the_transformer_optimizer_fused(tmp_path):
    plain = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    fused = optimizer.optimize_model(plain, "bert", num_heads=12, hidden_size=384, opt_level=0)
    assert fused.get_fused_operator_statistics()["Attention"] == 6
    fused.save_model_to_file(str(tmp_path / "fused.onnx"))
    ids = RANDOM.integers(1000, 9000, (2, 9))
    mask = (np.arange(9) < [[9], [6]]).astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}
    check_against_peer(tmp_path / "fused.onnx", inputs)


@pytest.mark.filterwarnings("ignore")
def test_mask_rcnn(tmp_path):
    """It has If, Loop, and arguments and shapes that depend on what it detects."""
    import torch
    from torchvision.models import detection

    torch.manual_seed(0)
    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    counts = {"rpn_post_nms_top_n_test": 10, "box_detections_per_img": 4}
    network = detection.MaskRCNN(backbone, 3, min_size=64, max_size=128, **counts).eval()
    path = tmp_path / "mask-rcnn.onnx"
    sizes = {"input_names": ["x"], "dynamic_axes": {"x": {1: "height", 2: "width"}}}
    torch.onnx.export(
        network, ([torch.rand(3, 70, 90)],), path, opset_version=17, dynamo=False, **sizes
    )
    for shape in [(3, 70, 90), (3, 101, 77)]:
        check_against_peer(path, {"x": np.random.default_rng(1).random(shape, np.float32)})


def test_a_published_speech_model():
    """Its length depends on data. With the two scales of noise at 0, its draws have no effect."""
    path = hf_hub_download(
        "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    )
    phonemes = np.int64([[1, 20, 0, 59, 0, 24, 2]])
    check_against_peer(
        path, {"input": phonemes, "input_lengths": np.int64([7]), "scales": s([0, 1, 0])}
    )
