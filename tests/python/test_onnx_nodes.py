"""The node tests of the `onnx` package, through `tercel.backend`.

Each case in tests/data/onnx_node_passes.txt must pass. Any other may be refused, but never answered
wrongly. Run this file as a script to add the cases that now pass, and to see why others do not.
"""

import contextlib
import re
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator

import tercel
import tercel.backend

PASS_LIST = Path(__file__).parents[1] / "data" / "onnx_node_passes.txt"
PASSES = set(PASS_LIST.read_text().split())


def is_random(case):
    """Such a case expects the very numbers that NumPy drew."""
    return any(re.match("Random|Bernoulli", node.op_type) for node in case.model.graph.node)


with warnings.catch_warnings(action="ignore"):
    CASES = {case.name: case for case in load_model_tests(kind="node") if not is_random(case)}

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


def evaluated(case, inputs):
    names = [x.name for x in case.model.graph.input]
    return ReferenceEvaluator(case.model).run(None, dict(zip(names, inputs, strict=True)))


def inverse_in_float64(case, inputs):
    y = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
    return [np.stack([y.real, y.imag], axis=-1).astype(np.float32)]


def average_without_overhang(case, inputs):
    x = np.pad(inputs[0], [(0, 0)] * 2 + [(0, 1)] * 3, constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(x, (9, 9, 9), axis=(2, 3, 4))
    return [np.nanmean(windows[:, :, ::3, ::3, ::3, ::2, ::2, ::2], axis=(5, 6, 7))]


# Cases whose stored outputs are not what their graphs compute. They do not count as passes, and are
# checked against another reference, with their own tolerances.
DISPUTED = {
    # The graph rounds 1 + a tiny sum to 1; the outputs are those of the unexpanded operator.
    r"test_logsoftmax_small_log_probability_.*_expanded.*": evaluated,
    # Where the answer is 0, the outputs hold rounding noise that is above the tolerance.
    r"test_dft_inverse(_opset19)?": inverse_in_float64,
    # With no padding, the outputs count the overhang of a last window, unlike ONNX Runtime.
    r"test_averagepool_3d_dilations_large_.*_1_ceil_mode_is_True": average_without_overhang,
}


def check(case, reference=None):
    prepared = tercel.backend.prepare(case.model, threads=1)
    for inputs, stored in case.data_sets:
        outputs = prepared.run([as_array(value) for value in inputs])
        expected = reference(case, inputs) if reference else [as_array(value) for value in stored]
        Runner.assert_similar_outputs(expected, outputs, case.rtol, case.atol)


def passes(case):
    """False for a disputed case that agrees with its other reference. Any other failure raises."""
    try:
        check(case)
    except AssertionError:
        others = [other for names, other in DISPUTED.items() if re.fullmatch(names, case.name)]
        if not others:
            raise
        check(case, others[0])
        return False
    return True


@pytest.mark.parametrize("name", sorted(CASES.keys() | PASSES))
def test_node(name):
    if name in PASSES:
        check(CASES[name])
    else:
        with contextlib.suppress(tercel.Error):
            passes(CASES[name])


def main():
    passed = set()
    failures = defaultdict(list)
    for name, case in CASES.items():
        try:
            if passes(case):
                passed.add(name)
            else:
                failures["disputed"].append(name)
        except AssertionError:
            failures["A WRONG ANSWER"].append(name)
        except tercel.Error as error:
            if is_counted(case):
                failures[re.sub(r"^\S*model.onnx: | '[^']*'(?=[:)])", "", str(error))].append(name)
    PASS_LIST.write_text("".join(f"{name}\n" for name in sorted(PASSES | passed)))
    for reason, names in sorted(failures.items(), key=lambda entry: len(entry[1])):
        print(f"{len(names)} x {reason}: {' '.join(names if 'WRONG' in reason else names[:2])}")
    counted = {name for name, case in CASES.items() if is_counted(case)}
    print(f"{len(passed & counted)} of {len(counted)} counted cases pass", end=", ")
    print(f"and {len(passed)} of all {len(CASES)}")


if __name__ == "__main__":
    main()
