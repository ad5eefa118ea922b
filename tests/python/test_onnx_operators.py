"""What the `onnx` package's node tests leave out: old opsets, constant arguments, symbolic sizes,
random combinations of attributes, and bad input. The package's reference evaluator is the judge."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import tercel
import tercel.backend

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def make_model(op, opset, x, arguments=(), outputs=1, symbolic=False, **attributes):
    """One node, whose first input is fed and whose others are constants, or None if left out."""
    constants = {
        f"argument{i}": np.float32(value) if type(value) is float else np.asarray(value)
        for i, value in enumerate(arguments)
        if value is not None
    }
    names = ["" if value is None else f"argument{i}" for i, value in enumerate(arguments)]
    results = [f"y{i}" for i in range(outputs)]
    shape = [f"n{i}" if symbolic else size for i, size in enumerate(x.shape)]
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *names], results, **attributes)],
        op,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), shape)],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def run(op, opset, x, *arguments, **settings):
    model = make_model(op, opset, x, arguments, **settings)
    return tercel.backend.prepare(model, threads=1).run([x])


def reference(op, opset, x, *arguments, **settings):
    return ReferenceEvaluator(make_model(op, opset, x, arguments, **settings)).run(None, {"x": x})


def check(op, opset, x, *arguments, expected=None, **settings):
    expected = expected or reference(op, opset, x, *arguments, **settings)
    for symbolic in (False, True):
        actual = run(op, opset, x, *arguments, symbolic=symbolic, **settings)
        for found, wanted in zip(actual, expected, strict=True):
            message = f"{op} of {x.shape}, {arguments}, {settings}, {symbolic=}"
            np.testing.assert_allclose(found, wanted, 1e-4, 1e-5, err_msg=message, strict=True)


def case(op, opset, x, *arguments, **settings):
    return pytest.param(op, opset, x, arguments, settings, id=f"{op}-{opset}")


IMAGE = floats(2, 4, 5, 6)
WHOLE = np.array([[-7, 0, 3], [9, -2, 5]])
CHANNELS = floats(4), floats(4), floats(4), floats(4) ** 2


@pytest.mark.parametrize(
    ("op", "opset", "x", "arguments", "settings"),
    [
        case("Abs", 13, WHOLE),
        case("ArgMin", 11, IMAGE, axis=2, keepdims=0),
        case("BatchNormalization", 15, IMAGE, *CHANNELS),
        case("CenterCropPad", 18, IMAGE, [8, 3], axes=[2, 3]),
        case("Clip", 7, IMAGE, min=-0.5, max=0.25),
        case("Clip", 11, IMAGE, None, 0.5),
        case("Clip", 13, WHOLE, -3, 4),
        case("Col2Im", 18, floats(1, 8, 12), [4, 5], [2, 2]),
        case("Compress", 9, IMAGE, [False, True, True], axis=1),
        case("Concat", 7, IMAGE, IMAGE[:, :1], axis=1),
        case("Conv", 7, IMAGE, floats(6, 2, 3, 2), group=2, auto_pad="SAME_LOWER", strides=[2, 3]),
        case("ConvTranspose", 7, IMAGE, floats(4, 3, 3, 2), strides=[2, 2], output_padding=[1, 0]),
        case("CumSum", 11, WHOLE, 1, reverse=1, exclusive=1),
        case("DFT", 17, floats(2, 15, 3, 1), onesided=1),
        case("DFT", 20, floats(2, 6, 2), 11, inverse=1, onesided=1),
        case("DepthToSpace", 7, IMAGE, blocksize=2),
        case("Dropout", 7, IMAGE, ratio=0.3),
        case("Expand", 8, floats(3, 1), [2, 1, 4]),
        case("Flatten", 9, IMAGE, axis=4),
        case("Gemm", 7, floats(3, 4), floats(5, 3), floats(5), transA=1, transB=1, alpha=0.5),
        case("GridSample", 16, IMAGE, floats(2, 3, 3, 2) * 2, padding_mode="reflection"),
        case("GridSample", 20, IMAGE, floats(2, 3, 3, 2), mode="cubic", align_corners=1),
        case("InstanceNormalization", 7, IMAGE, floats(4), floats(4)),
        case("LayerNormalization", 17, IMAGE, floats(5, 1), floats(6), axis=2, outputs=3),
        case("LRN", 7, IMAGE, size=2, alpha=0.5),
        case("MaxPool", 8, IMAGE, kernel_shape=[2, 3], strides=[2, 2], outputs=2),
        case("Neg", 13, WHOLE),
        case("OneHot", 11, WHOLE, 8, np.float32([2, 5]), axis=1),
        case("Pad", 7, IMAGE, pads=[0, 0, 1, 2, 0, 1, 0, 3], value=1.5),
        case("Pow", 12, WHOLE, np.int32(3)),
        case("ReduceL2", 11, IMAGE, axes=[-1, 1], keepdims=0),
        case("ReduceMax", 12, WHOLE, axes=[0]),
        case("ReduceMean", 13, IMAGE, axes=[2, 3]),
        case("ReduceSum", 11, IMAGE, axes=[1]),
        case("Relu", 14, WHOLE),
        case("Reshape", 7, IMAGE, [0, -1, 3]),
        case("Resize", 13, IMAGE, None, np.float32([1, 1, 1.5, 0.5]), mode="linear"),
        case("Resize", 18, IMAGE, None, None, [3, 2], axes=[2, 3], mode="cubic", antialias=1),
        case("ReverseSequence", 10, IMAGE, [3, 1], batch_axis=0, time_axis=1),
        case("Sign", 13, WHOLE),
        case("Slice", 9, IMAGE, starts=[1, -3], ends=[1000, -1], axes=[1, 3]),
        case("Split", 11, IMAGE, axis=2, split=[2, 3], outputs=2),
        case("Split", 13, IMAGE, axis=-1, outputs=3),
        case("Split", 18, IMAGE, axis=2, num_outputs=3, outputs=3),
        case("Squeeze", 11, floats(1, 3, 1), axes=[-1]),
        case("Tile", 7, floats(2, 1, 3), [1, 3, 2]),
        case("TopK", 9, IMAGE, k=2, axis=1, outputs=2),
        case("TopK", 11, WHOLE, [2], largest=0, outputs=2),
        case("Unique", 11, WHOLE % 3, sorted=0, outputs=4),
        case("Unsqueeze", 11, IMAGE, axes=[-1, 1]),
        case("Upsample", 9, IMAGE, np.float32([1, 1, 2, 3])),
    ],
)
def test_form(op, opset, x, arguments, settings):
    check(op, opset, x, *arguments, **settings)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
def test_an_old_softmax_flattens(op):
    (rows,) = reference(op, 13, IMAGE.reshape(2, -1))
    check(op, 11, IMAGE, expected=[rows.reshape(IMAGE.shape)])


def test_old_forms_equal_their_successors():
    normalized = reference("BatchNormalization", 15, IMAGE, *CHANNELS)
    check("BatchNormalization", 7, IMAGE, *CHANNELS, spatial=1, expected=normalized)
    scales = np.float32([1, 1, 2, 1.5])
    settings = {"mode": "linear", "coordinate_transformation_mode": "asymmetric"}
    resized = reference("Resize", 13, IMAGE, None, scales, **settings)
    check("Resize", 10, IMAGE, scales, mode="linear", expected=resized)
    check("Upsample", 7, IMAGE, scales=scales.tolist(), mode="linear", expected=resized)
    pairs = floats(2), floats(2)
    grouped = reference("InstanceNormalization", 7, IMAGE.reshape(2, 2, -1), *pairs)[0]
    check(
        "GroupNormalization",
        18,
        IMAGE,
        *pairs,
        num_groups=2,
        expected=[grouped.reshape(IMAGE.shape)],
    )


def test_slices_are_numpy_slices():
    bounds = [-(2**63), -5, -2, 0, 1, 4, 5, 9, 2**63 - 1]
    x = np.arange(5)
    for start, end, step in itertools.product(bounds, bounds, [-2, -1, 1, 3]):
        # Unlike NumPy, ONNX starts at the first element when stepping back from before it.
        expected = x[max(start, -len(x)) : end : step]
        check("Slice", 13, x, [start], [end], [0], [step], expected=[expected])


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pads_are_numpy_pads(mode):
    random = np.random.default_rng(1)
    for _ in range(12):
        x = random.standard_normal(random.integers(3, 5, 2)).astype(np.float32)
        pads = random.integers(-1, 8, (2, 2))
        cut = x[tuple(slice(a, n - b) for (a, b), n in zip((pads < 0) * 1, x.shape, strict=True))]
        expected = np.pad(cut, pads.clip(0), mode)
        check("Pad", 19, x, pads.T.flatten(), mode=mode, expected=[expected])


def test_pools_take_what_their_windows_hold():
    random = np.random.default_rng(2)
    for _ in range(30):
        kernel, stride, dilation = map(int, random.integers(1, 4, 3))
        before, after = map(int, random.integers(0, kernel, 2))
        ceil = int(random.integers(2))
        x = random.standard_normal(random.integers(7, 12)).astype(np.float32)
        reach = (kernel - 1) * dilation + 1
        last = len(x) + after - reach + ceil * (stride - 1)
        starts = range(-before, min(last + 1, len(x)), stride)
        windows = [x[[i for i in range(s, s + reach, dilation) if 0 <= i < len(x)]] for s in starts]
        settings = {"kernel_shape": [kernel], "strides": [stride], "dilations": [dilation]}
        settings |= {"pads": [before, after], "ceil_mode": ceil}
        for op, pool in {"MaxPool": max, "AveragePool": np.mean, "LpPool": np.linalg.norm}.items():
            expected = np.float32([[[pool(window) for window in windows]]])
            check(op, 19, x[None, None], expected=[expected], **settings)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("iji,j->i", [(3, 2, 3), (2,)]),
        ("iii", [(3, 3, 3)]),
        ("bA,c", [(2, 3), (4,)]),
        ("ab,ab->", [(2, 1), (2, 3)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [floats(*shape) for shape in shapes]
    expected = np.asarray(np.einsum(equation, *operands))
    check("Einsum", 12, *operands, equation=equation, expected=[expected])


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("Div", lambda a, b: int(a / b)),
        ("Mod", lambda a, b: a % b),
        ("Min", min),
        ("Equal", lambda a, b: a == b),
        ("Less", lambda a, b: a < b),
        ("GreaterOrEqual", lambda a, b: a >= b),
    ],
)
def test_arithmetic_on_sizes_gives_the_shape_that_it_should(op, function):
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 18]> g (float[m] x, float[n] z) => (y) {{
            four = Constant<value_ints=[4]>()  ten = Constant<value_ints=[10]>()
            m = Shape(x)  n = Shape(z)  a = Sub(m, four)  b = Sub(n, four)
            result = {op}(a, b)  wide = Cast<to=7>(result)  size = Add(wide, ten)
            y = ConstantOfShape(size)
        }}""")
    prepared = tercel.backend.prepare(model, threads=1)
    for a, b in itertools.product(range(-4, 6), [-3, -1, 1, 2, 5]):
        (y,) = prepared.run([floats(a + 4), floats(b + 4)])
        assert len(y) - 10 == function(a, b), (a, b)


def test_the_least_integer_divides_by_minus_one():
    least = np.array([-(2**63)])
    assert run("Div", 14, least, [-1])[0] == least
    assert run("Mod", 13, least, [-1])[0] == 0


def refusal(message, op, opset, x, *arguments, **settings):
    return pytest.param(message, op, opset, x, arguments, settings, id=op)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(
    ("message", "op", "opset", "x", "arguments", "settings"),
    [
        refusal("elements to find must be at most 0", "ArgMax", 13, floats(0, 2)),
        refusal("dimension 1 of input 1 must be 3, got 2", "Concat", 13, WHOLE, [[1, 2]], axis=0),
        refusal("divided by zero", "Div", 14, WHOLE, [1, 0, 1]),
        refusal("training mode", "Dropout", 13, IMAGE, 0.5, True),
        refusal("distinct labels", "Einsum", 12, WHOLE, equation="ij->ik"),
        refusal("got [34]", "Expand", 13, WHOLE, [2, 4]),
        refusal("index 3 is out of range for 3", "GatherElements", 13, WHOLE, [[3]], axis=1),
        refusal("indices must be at most 2, got 3", "GatherElements", 13, WHOLE, WHOLE.T, axis=1),
        refusal("index -3 is out of range for 2", "GatherND", 13, WHOLE, [[-3, 0]]),
        refusal("do not fit", "GatherND", 13, WHOLE, [[0, 0, 0]]),
        refusal("window", "MaxPool", 12, IMAGE, kernel_shape=[9, 9]),
        refusal(
            "index 99 is out of range", "MaxUnpool", 11, floats(1, 1, 1), [[[99]]], kernel_shape=[2]
        ),
        refusal("empty axis", "Pad", 13, floats(0), [1, 1], mode="edge"),
        refusal("'mode' must be one of", "Pad", 13, floats(2), [1, 1], mode="mirror"),
        refusal("number of elements", "Reshape", 14, WHOLE, [4, -1]),
        refusal("empty axis", "Resize", 13, floats(0), None, None, [3]),
        refusal("a scale must be", "Resize", 13, floats(2), None, np.float32([np.nan])),
        refusal("index 2 is out of range", "RoiAlign", 16, IMAGE, np.float32([[0, 0, 2, 2]]), [2]),
        refusal("samples wide", "RoiAlign", 16, IMAGE, np.float32([[0, 0, 1e30, 2]]), [0]),
        refusal("index 2 is out of range", "ScatterND", 13, WHOLE, [[2, 0]], [1]),
        refusal("must not be zero", "Slice", 13, WHOLE, [0], [1], [0], [0]),
        refusal("to split into must be 3, got 2", "Split", 13, WHOLE, [1, 1], axis=1, outputs=2),
        refusal("axis 0 must be 1, got 2", "Squeeze", 13, WHOLE, [0]),
        refusal("more than 2.40", "Tile", 13, WHOLE, [2**30, 2**30]),
        refusal("must be at most 3, got 4", "TopK", 11, WHOLE, [4], outputs=2),
        refusal("distinct axes", "Transpose", 13, WHOLE, perm=[0, 0]),
    ],
)
def test_refusal(message, op, opset, x, arguments, settings, symbolic):
    with pytest.raises(tercel.Error, match=message):
        run(op, opset, x, *arguments, symbolic=symbolic, **settings)


def test_a_squeeze_without_axes_refuses_to_change_its_rank():
    assert run("Squeeze", 13, floats(2, 3), symbolic=True)[0].shape == (2, 3)
    with pytest.raises(tercel.Error, match="Squeeze without axes"):
        run("Squeeze", 13, floats(1, 3), symbolic=True)


def test_a_table_cut_to_a_length_broadcasts_to_that_length(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]> g (int64[n] x) => (y) {
            table = Constant<value_ints=[10, 20, 30]>()  zero = Constant<value_ints=[0]>()
            n = Shape(x)  cut = Slice(table, zero, n)  y = Add(x, cut)
        }""")
    onnx.save(model, tmp_path / "model.onnx")
    loaded = tercel.Model(tmp_path / "model.onnx", threads=1)
    assert list(loaded.outputs[0].shape) == ["n"]
    assert loaded.run({"x": np.array([1, 2])})["y"].tolist() == [11, 22]
    with pytest.raises(tercel.Error, match="to broadcast"):
        loaded.run({"x": np.arange(4)})
