"""Real ONNX files against ONNX Runtime, at batch 1, at batch 8 and at odd sizes."""

import json

import numpy as np
import pytest

import tercel
from bench.network_cases import NETWORKS, image, step, text
from bench.prepare_network import Reference, network_file

CLASSIFIERS = ("resnet18", "resnet50", "mobilenetv2", "mobilenetv3", "efficientnet")
SIZES = {
    **{name: [image(1, 224, 224), image(8, 64, 64), image(1, 97, 131)] for name in CLASSIFIERS},
    "unet": [image(1, 256, 256), image(8, 32, 32), image(1, 45, 67)],
    "ssdlite": [image(1, 320, 320), image(1, 297, 339)],
    "ssdlite-batch8": [image(8, 320, 320)],
    "vit": [{"batch": 1}, {"batch": 8}],
    "gpt2": [step(1, 1, 128), step(8, 1, 16), step(3, 7, 61), step(1, 5, 0)],
    "minilm": [text(1, 128), text(8, 16), text(3, 37)],
    "ppocr": [{}],
    "sinet": [{}],
    "superres": [{"batch_size": 1}, {"batch_size": 8}],
}


@pytest.fixture(params=SIZES)
def name(request):
    return request.param


@pytest.fixture
def path(name):
    file = network_file(NETWORKS[name])
    if not file.exists():
        pytest.skip(f"needs {NETWORKS[name].file} in the folder that TERCEL_SHARED names")
    return file


def test_every_benchmarked_file_is_checked():
    assert {NETWORKS[name].file for name in SIZES} == {one.file for one in NETWORKS.values()}


def test_outputs_are_within_the_bound_of_full(name, path):
    reference, model = Reference(path, threads=1), tercel.Model(path)
    for sizes in SIZES[name]:
        feed = reference.inputs(sizes)
        if "attention_mask" in feed:
            # Every row but the first is padded: an encoder's on the right, a decoder's on the left.
            feed["attention_mask"][1:, slice(3) if "past" in sizes else slice(-3, None)] = 0
        expected, actual = reference.run(feed), model.run(feed)
        assert [(key, value.dtype, value.shape) for key, value in actual.items()] == [
            (key, value.dtype, value.shape) for key, value in expected.items()
        ]
        errors = {
            key: np.linalg.norm(actual[key] - value) / np.linalg.norm(value)
            for key, value in expected.items()
        }
        print(f"{name} {sizes}: {max(errors.values()):.1e}")
        assert all(error < 1e-4 for error in errors.values()), (sizes, errors)


def test_no_node_runs_on_the_reference_kernel(run, path):
    nodes = json.loads(run("inspect", path, "--json").stdout)["nodes"]
    assert nodes
    assert [node for node in nodes if "reference" in node["kernel"]] == []
