"""Inputs on which other engines have shipped wrong answers. Each runs with fixed sizes, and with
sizes that only the run knows."""

import numpy as np
import onnx.parser
import pytest

import tercel
import tercel.backend


@pytest.fixture(params=["fixed", "symbolic"])
def run(request):
    def run_graph(body, opset=18, **inputs):
        arrays = {name: np.asarray(x, np.float32) for name, x in inputs.items()}

        def sizes(name):
            fixed = request.param == "fixed" or name == "w"
            return ",".join(
                str(size) if fixed else f"{name}{i}" for i, size in enumerate(arrays[name].shape)
            )

        declared = ", ".join(f"float[{sizes(name)}] {name}" for name in arrays)
        model = onnx.parser.parse_model(
            f'<ir_version: 9, opset_import: ["": {opset}]> g ({declared}) => (y) {{ {body} }}'
        )
        return tercel.backend.prepare(model, threads=1).run(arrays)[0]

    return run_graph


def counting(*shape):
    return np.arange(1, np.prod(shape) + 1).reshape(1, 1, *shape)


def test_an_average_counts_padding_but_not_overhang(run):
    y = run(
        "y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1,"
        " count_include_pad=1>(x)",
        x=counting(4, 4),
    )
    expected = [[1.5556, 3.3333, 2], [6.3333, 11, 6], [4.5, 7.5, 4]]
    np.testing.assert_allclose(y[0, 0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("start", "expected"),
    [("AveragePool<", 2.5), ("AveragePool<count_include_pad=1,", 1.1111), ("MaxPool<", 4)],
)
def test_no_window_starts_in_the_end_padding(run, start, expected):
    y = run(
        f"y = {start} kernel_shape=[3,3], strides=[3,3], pads=[1,1,1,1], ceil_mode=1>(x)",
        x=counting(2, 2),
    )
    assert y.shape == (1, 1, 1, 1)
    assert y.item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("side", "expected"), [("LOWER", [1, 3, 5]), ("UPPER", [2, 4, 5])])
def test_same_padding_has_a_side(run, side, expected):
    y = run(f'y = MaxPool<kernel_shape=[2], strides=[2], auto_pad="SAME_{side}">(x)', x=counting(5))
    assert y.tolist() == [[expected]]


def test_a_pool_is_dilated(run):
    y = run("y = MaxPool<kernel_shape=[2,2], dilations=[2,2]>(x)", x=counting(4, 4))
    assert y[0, 0].tolist() == [[11, 12], [15, 16]]


def test_resize_clamps_its_first_index(run):
    y = run(
        's = Constant<value_floats=[2.0]>() y = Resize<nearest_mode="floor">(x, , s)', x=range(4)
    )
    assert y.tolist() == [0, 0, 0, 1, 1, 2, 2, 3]


def test_resize_takes_a_scale_as_it_was_written(run):
    # In float32 the scale is 0.699999988. PyTorch and ONNX Runtime both give 7 elements.
    y = run("s = Constant<value_floats=[0.7]>() y = Resize(x, , s)", x=range(10))
    assert y.shape == (7,)


@pytest.mark.parametrize(
    ("padding", "kept"),
    [("NOTSET", slice(None)), ("SAME_UPPER", slice(-1)), ("SAME_LOWER", slice(1, None))],
)
def test_a_transposed_convolution_drops_the_right_end(run, padding, kept):
    y = run(
        f'y = ConvTranspose<strides=[2], auto_pad="{padding}">(x, w)',
        x=counting(3),
        w=np.ones((1, 1, 3)),
    )
    assert y[0, 0].tolist() == [1, 1, 3, 2, 5, 3, 3][kept]


def test_a_backward_slice_from_the_start_is_empty(run):
    y = run(
        "zero = Constant<value_ints=[0]>() end = Constant<value_ints=[5]>()"
        " step = Constant<value_ints=[-1]>() y = Slice(x, zero, end, zero, step)",
        x=range(5),
    )
    assert y.shape == (0,)


def test_reshape_with_allowzero(run):
    reshape = "s = Constant<value_ints={}>() y = Reshape<allowzero=1>(x, s)"
    x = np.zeros((1, 32, 5, 5))
    assert run(reshape.format([-1, 2, 4, 4, 5, 5]), x=x).shape == (1, 2, 4, 4, 5, 5)
    for refused in (x, np.zeros((0, 3))):
        with pytest.raises(tercel.Error, match=r"the shape \[0, -1\] leaves a size undecided"):
            run(reshape.format([0, -1]), x=refused)


@pytest.mark.parametrize(
    ("a", "b", "expected"), [((0, 2), (2,), (0,)), ((0, 2, 3), (1, 3, 4), (0, 2, 4))]
)
def test_an_empty_product_has_a_shape(run, a, b, expected):
    assert run("y = MatMul(a, b)", a=np.ones(a), b=np.ones(b)).shape == expected


def test_a_factor_that_broadcasts_is_no_gamma(run):
    y = run(
        """mean = ReduceMean<axes=[-1]>(x)
        centred = Sub(x, mean)
        two = Constant<value_float=2.0>()
        squares = Pow(centred, two)
        variance = ReduceMean<axes=[-1]>(squares)
        epsilon = Constant<value_float=1e-5>()
        padded = Add(variance, epsilon)
        deviation = Sqrt(padded)
        normal = Div(centred, deviation)
        factors = Constant<value_floats=[2.0, 3.0]>()
        y = Mul(normal, factors)""",
        opset=17,
        x=[[5]],
    )
    assert y.tolist() == [[0, 0]]


def test_integer_products_are_exact():
    a = np.full((3, 40), 2**28 + 1, np.int64)
    (y,) = tercel.backend.run_node(
        onnx.helper.make_node("MatMul", ["a", "b"], ["y"]), [a, a.T.copy()]
    )
    assert y.tolist() == [[40 * (2**28 + 1) ** 2] * 3] * 3
