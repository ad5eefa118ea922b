"""Writes BERT and DistilBERT as ONNX graphs of ONNX Runtime's fused operators.

Its own transformer optimizer finds no attention in what transformers 5 exports, so the operators
are placed here. The benchmark checks the outputs against PyTorch like any other set-up's.
"""

from operator import attrgetter
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.cases import Transformer

# For each architecture: its list of layers; then a layer's query, key, value and output products,
# its first norm, its two feed-forward products and its second norm.
LAYOUTS = {
    "bert": (
        "encoder.layer",
        "attention.self.query attention.self.key attention.self.value attention.output.dense "
        "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
    ),
    "distilbert": (
        "transformer.layer",
        "attention.q_lin attention.k_lin attention.v_lin attention.out_lin "
        "sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm",
    ),
}
FUSED = "com.microsoft"


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def name_of(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Adds a node whose inputs are names or constants. Returns the name of its first output."""
        names = [f"value{len(self.nodes)}.{index}" for index in range(outputs)]
        node = helper.make_node(operator, list(map(self.name_of, inputs)), names, **attributes)
        self.nodes.append(node)
        return names[0]

    def add_and_normalise(self, rows: str, linear: Any, residual: str, norm: Any) -> str:
        product = self.add("MatMul", rows, linear.weight.T)
        inputs = product, residual, norm.weight, norm.bias, linear.bias
        return self.add("SkipLayerNormalization", *inputs, domain=FUSED, epsilon=norm.eps)

    def attention(self, rows: str, products: list[Any], heads: int, lengths: str | None) -> str:
        bias = np.concatenate([product.bias for product in products])
        if lengths:
            weights = np.concatenate([product.weight for product in products]).T
            return self.add(
                "Attention", rows, weights, bias, lengths, domain=FUSED, num_heads=heads
            )
        # This operator has a tiled kernel, which it uses only without a mask.
        projections = [self.add("MatMul", rows, product.weight.T) for product in products]
        return self.add("MultiHeadAttention", *projections, bias, domain=FUSED, num_heads=heads)


def build(model: Transformer, module: Any, masked: bool) -> Any:
    """`module` is `model` in PyTorch, with no gradients. Unless `masked`, the mask is no input."""
    graph = Graph()
    embeddings = module.base_model.embeddings
    names = model.input_names(masked)
    narrowed = {name: graph.add("Cast", name, to=onnx.TensorProto.INT32) for name in names}
    rows = graph.add(
        "EmbedLayerNormalization",
        narrowed["input_ids"],
        narrowed.get("token_type_ids", ""),
        embeddings.word_embeddings.weight,
        embeddings.position_embeddings.weight,
        embeddings.token_type_embeddings.weight if "token_type_ids" in names else "",
        embeddings.LayerNorm.weight,
        embeddings.LayerNorm.bias,
        narrowed.get("attention_mask", ""),
        outputs=2,
        domain=FUSED,
        epsilon=embeddings.LayerNorm.eps,
    )
    lengths = graph.nodes[-1].output[1] if masked else None

    layers, parts = LAYOUTS[module.config.model_type]
    for layer in attrgetter(layers)(module.base_model):
        *products, output, first_norm, expand, contract, norm = attrgetter(*parts.split())(layer)
        attended = graph.attention(rows, products, module.config.num_attention_heads, lengths)
        rows = graph.add_and_normalise(attended, output, rows, first_norm)
        expanded = graph.add("MatMul", rows, expand.weight.T)
        activated = graph.add("BiasGelu", expanded, expand.bias, domain=FUSED)
        rows = graph.add_and_normalise(activated, contract, rows, norm)

    results = [rows]
    if hasattr(module, "qa_outputs"):
        head = module.qa_outputs
        logits = graph.add("Add", graph.add("MatMul", rows, head.weight.T), head.bias)
        results = [graph.add("Gather", logits, np.int64(index), axis=2) for index in range(2)]
    for result, name in zip(results, model.outputs, strict=True):
        graph.nodes.append(helper.make_node("Identity", [result], [name]))

    inputs = [
        helper.make_tensor_value_info(name, onnx.TensorProto.INT64, ["batch", "sequence"])
        for name in names
    ]
    outputs = [
        helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in model.outputs
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, model.name, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(FUSED, 1)],
        ir_version=10,
    )
