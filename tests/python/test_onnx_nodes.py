"""The node tests of the `onnx` package, through `tercel.backend`.

Each case in tests/data/onnx_node_passes.txt must pass. Any other may be refused, but never answered
wrongly. Run this file as a script to add the cases that now pass, and to see why others do not.
"""

import re
import warnings
from collections import defaultdict
from pathlib import Path

import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import tercel
import tercel.backend

PASS_LIST = Path(__file__).parents[1] / "data" / "onnx_node_passes.txt"
PASSES = set(PASS_LIST.read_text().split())
with warnings.catch_warnings(action="ignore"):
    CASES = {case.name: case for case in load_model_tests(kind="node")}
# These expect the very numbers that NumPy drew.
CASES = {name: case for name, case in CASES.items() if not re.search("bernoulli|random", name)}

PLAIN_TYPES = {
    getattr(onnx.TensorProto, name)
    for name in ["BOOL", "FLOAT16", "FLOAT", "DOUBLE"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}


def is_counted(case):
    """In the default domain, on plain tensors, and not about training."""
    graph = case.model.graph
    return (
        all(opset.domain in ("", "ai.onnx") for opset in case.model.opset_import)
        and all(x.type.tensor_type.elem_type in PLAIN_TYPES for x in [*graph.input, *graph.output])
        and "training" not in case.name
    )


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def check(case):
    prepared = tercel.backend.prepare(case.model, threads=1)
    for inputs, expected in case.data_sets:
        outputs = prepared.run([as_array(value) for value in inputs])
        expected = [as_array(value) for value in expected]
        Runner.assert_similar_outputs(expected, outputs, case.rtol, case.atol)


@pytest.mark.parametrize("name", sorted(CASES.keys() | PASSES))
def test_node(name):
    try:
        check(CASES[name])
    except tercel.Error:
        if name in PASSES:
            raise


def main():
    passes = set()
    failures = defaultdict(list)
    for name, case in CASES.items():
        try:
            check(case)
            passes.add(name)
        except AssertionError:
            failures["A WRONG ANSWER"].append(name)
        except tercel.Error as error:
            if is_counted(case):
                failures[re.sub(r"^\S*model.onnx: | '[^']*'(?=[:)])", "", str(error))].append(name)
    PASS_LIST.write_text("".join(f"{name}\n" for name in sorted(PASSES | passes)))
    for reason, names in sorted(failures.items(), key=lambda entry: len(entry[1])):
        print(f"{len(names)} x {reason}: {' '.join(names if 'WRONG' in reason else names[:2])}")
    counted = {name for name, case in CASES.items() if is_counted(case)}
    print(f"{len(passes & counted)} of {len(counted)} counted cases pass", end=", ")
    print(f"and {len(passes)} of all {len(CASES)}")


if __name__ == "__main__":
    main()
