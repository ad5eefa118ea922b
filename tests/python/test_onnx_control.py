"""Functions, control flow, and arguments and shapes that only a run knows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import tercel


def numbers(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


@pytest.fixture(params=["cpu", "reference"])
def load(request, onnx_model, load_onnx):
    return lambda text, **settings: load_onnx(onnx_model(text, **settings), device=request.param)


def test_a_function_takes_attributes_defaults_and_optional_inputs(load):
    model = load("""
        g (float[2] x) => (float[2] y, float[2] z) <float top = {1}> {
            y = local.Outer<slope = 0.5>(x, top)
            z = local.Outer(x)
        }
        <domain: "local", opset_import: ["" : 18, "local" : 1]>
        Outer <slope: float = 0.25> (p, top) => (q) { x = local.Inner<a: float = @slope>(p)
        q = Clip(x, , top) }
        <domain: "local", opset_import: ["" : 18]>
        Inner <a> (p) => (q) { q = LeakyRelu<alpha: float = @a>(p) }""")
    outputs = model.run({"x": np.float32([-4, 4])})
    assert (outputs["y"].tolist(), outputs["z"].tolist()) == ([-2, 1], [-1, 4])


def test_sizes_stay_symbolic_through_integer_and_float_arithmetic(load):
    model = load("""g (float[n, 3, h] x) => (float[n, 3, ?] y)
            <int64[1] two = {2}, float[1] half = {0.5}> {
        front = Shape<end = 2>(x)  height = Shape<start = 2>(x)
        a = Cast<to = 1>(height)  b = Mul(a, half)  c = Floor(b)  d = Cast<to = 7>(c)
        e = Mul(d, two)
        shape = Concat<axis = 0>(front, e)
        y = ConstantOfShape(shape) }""")
    assert model.outputs[0].shape == ("n", 3, "2*floordiv(h, 2)")
    assert model.run({"x": numbers(2, 3, 7)})["y"].shape == (2, 3, 6)


def test_arguments_may_change_with_each_run_and_thread(load):
    model = load("""g (float[n, 5] x, int64[1] start, int64[1] end, int64[1] axis)
            => (float[?, ?] y, float[?] z) <int64[1] zero = {0}> {
        y = Slice(x, start, end, zero)
        z = ReduceSum<keepdims = 0>(y, axis) }""")
    assert model.outputs[0].shape[1] == 5

    def check(seed):
        rows, start, end, axis = np.random.default_rng(seed).integers([1, -9, -9, -2], [9, 9, 9, 2])
        x = numbers(rows, 5)
        outputs = model.run({"x": x, "start": [start], "end": [end], "axis": [axis]})
        np.testing.assert_array_equal(outputs["y"], x[start:end], strict=True)
        np.testing.assert_allclose(outputs["z"], x[start:end].sum(axis), atol=1e-5, strict=True)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, [seed % 40 for seed in range(120)]))
    with pytest.raises(tercel.Error, match="ReduceSum 'z': axis 2 is out of range"):
        model.run({"x": numbers(2, 5), "start": [0], "end": [1], "axis": [2]})


def test_sizes_that_depend_on_data_reach_later_nodes(load):
    model = load("""g (float[n] x) => (float[?] best)
            <float zero = {0}, int64[1] three = {3}, int64[1] flat = {-1}> {
        keep = Greater(x, zero)  where = NonZero(keep)  rows = Reshape(where, flat)
        kept = Gather(x, rows)
        count = Shape(kept)  both = Concat<axis = 0>(count, three)  k = ReduceMin(both)
        best, unread = TopK(kept, k) }""")
    for x in ([1, -2, 5, 3, 4], [-1, 2], [-1]):
        expected = sorted((value for value in x if value > 0), reverse=True)[:3]
        assert model.run({"x": np.float32(x)})["best"].tolist() == expected


def test_an_if_takes_either_branch(load):
    model = load("""g (bool c, float[n, 2] x, float[2] b) => (float[?, 2] y) {
        y = If(c) <then_branch = t () => (float[] u) { u = Add(x, b) },
                   else_branch = e () => (float[] v) { v = Concat<axis = 0>(x, x) }> }""")
    x, b = numbers(3, 2), numbers(2)
    for condition, expected in [(True, x + b), (False, np.vstack([x, x])), (True, x + b)]:
        np.testing.assert_array_equal(model.run({"c": condition, "x": x, "b": b})["y"], expected)


def test_a_branch_that_does_not_fit_the_inputs_fails_only_if_taken(load):
    model = load("""g (bool c, float[2, 3] x) => (float[2, 3] y) {
        y = If(c) <then_branch = t () => (float[] u) { u = MatMul(x, x) },
                   else_branch = e () => (float[] v) { v = Neg(x) }> }""")
    x = numbers(2, 3)
    np.testing.assert_array_equal(model.run({"c": False, "x": x})["y"], -x)
    with pytest.raises(tercel.Error, match=r"MatMul 'u': .*the inner size"):
        model.run({"c": True, "x": x})


@pytest.mark.parametrize("declared", ["n, m", "3, 1"])
def test_a_size_may_decide_a_rank(load, declared):
    """PyTorch exports `x.squeeze(1)` so."""
    model = load(f"""g (float[{declared}] x) => (int64[?] y) <int64[1] one = {{1}}> {{
        m = Shape<start = 1>(x)  c = Equal(m, one)
        s = If(c) <then_branch = t () => (float[] u) {{ u = Squeeze(x, one) }},
                   else_branch = e () => (float[] v) {{ v = Identity(x) }}>
        y = Shape(s) }}""")
    assert model.run({"x": numbers(3, 1)})["y"].tolist() == [3]
    if declared == "n, m":
        assert model.run({"x": numbers(3, 2)})["y"].tolist() == [3, 2]


def test_data_may_not_decide_a_rank(load):
    with pytest.raises(tercel.Error, match="If 'y': output 0 has 0 or 1 dimensions"):
        load("""g (bool c, float[1] x) => (float[] y) {
            y = If(c) <then_branch = t () => (float[] u) { u = Squeeze(x) },
                       else_branch = e () => (float[] v) { v = Identity(x) }> }""")


@pytest.mark.parametrize(
    ("trips", "start", "made"),
    [(0, True, 0), (-1, True, 0), (2, True, 2), (9, False, 0), (2**62, True, 4)],
)
def test_a_loop_grows_its_state_until_the_count_or_the_condition_ends_it(load, trips, start, made):
    model = load("""g (int64 trips, bool start, float[1, m] x) => (float[?, m] y, int64[?] seen)
            <int64 three = {3}> {
        y, seen = Loop(trips, start, x)
            <body = b (int64 i, bool on, float[] all) => (bool more, float[] grown, int64 i) {
            f = Cast<to = 1>(i)  row = Mul(x, f)  grown = Concat<axis = 0>(all, row)
            more = Less(i, three) }> }""")
    x = numbers(1, 2)
    outputs = model.run({"trips": trips, "start": start, "x": x})
    np.testing.assert_array_equal(outputs["y"], np.vstack([x, *(x * i for i in range(made))]))
    np.testing.assert_array_equal(outputs["seen"], np.arange(made), strict=True)


def test_a_loop_that_never_ends_is_an_error(onnx_model, load_onnx):
    model = onnx_model("""g (bool on) => (bool y) {
        y = Loop(, on, on) <body = b (int64 i, bool c, bool s) => (bool c, bool s) {}> }""")
    with pytest.raises(tercel.Error, match="has not ended after 1000000 trips"):
        load_onnx(model).run({"on": True})


@pytest.mark.parametrize("length", [0, 1, 4])
def test_a_scan_runs_along_any_axis_in_either_direction(load, length):
    model = load("""g (float[2] start, float[2, n] x) => (float[2] total, float[2, n] sums) {
        total, sums = Scan(start, x)
            <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
            scan_output_axes = [1], scan_output_directions = [1],
            body = b (float[2] s, float[2] v) => (float[2] t, float[2] t) { t = Add(s, v) }> }""")
    x = numbers(2, length)
    outputs = model.run({"start": np.zeros(2, "f"), "x": x})
    np.testing.assert_allclose(outputs["total"], x.sum(1), atol=1e-6)
    np.testing.assert_allclose(
        outputs["sums"], x[:, ::-1].cumsum(1)[:, ::-1], atol=1e-6, strict=True
    )


def test_a_scan_refuses_inputs_of_different_lengths(load):
    model = load("""g (float[n] x, float[m] y) => (float[?] z) {
        z = Scan(x, y) <num_scan_inputs = 2, body = b (float u, float v)
            => (float w) { w = Add(u, v) }> }""")
    with pytest.raises(tercel.Error, match="out of range"):
        model.run({"x": numbers(2), "y": numbers(3)})


# A node, and a maker of its arguments from a source of integers. The data is float[n, 1, 4].
DEFERRED = [
    (
        "Slice(x, a, b, c, d)",
        lambda r: [r(-1, 6, 1), r(-6, 6, 1), r(-3, 3, 1), r(-1, 1, 1) * 3 + 2],
    ),
    ("Slice(x, a, zero, two)", lambda r: [r(-6, 6, 1)]),
    ("Slice(x, zero, a, two, back)", lambda r: [r(-6, 6, 1)]),
    ("Squeeze(x, a)", lambda r: [r(-1, 1, 1) * 3 + 1]),
    ("Unsqueeze(x, a)", lambda r: [r(-4, 4, 1)]),
    ("Reshape(x, a)", lambda r: [np.roll([-1, 0 if r(0, 2) else 2], 1)]),
    ("Expand(x, a)", lambda r: [np.int64([1, r(0, 3), 4])]),
    ("Tile(x, a)", lambda r: [r(1, 3, 3)]),
    ("Pad(x, a)", lambda r: [r(0, 3, 6)]),
    ("ReduceMean(x, a)", lambda r: [r(-3, 3, 1)]),
    ("CumSum(x, a)", lambda r: [r(-3, 3)]),
    ("Range(a, none, b)", lambda r: [r(-5, 5), r(-1, 1) * 3 + 2]),
    ("Range(a, none, unit)", lambda r: [r(-5, 5)]),
]


@pytest.mark.parametrize(("node", "make"), DEFERRED, ids=[node for node, _ in DEFERRED])
def test_arguments_that_a_run_gives_agree_with_the_onnx_reference(
    onnx_model, load_onnx, node, make
):
    draw = np.random.default_rng(0).integers
    declared = [
        f"int64{list(np.shape(x)) or ''} {name}"
        for name, x in zip("abcd", make(draw), strict=False)
    ]
    proto = onnx_model(f"""g (float[n, 1, 4] x, {", ".join(declared)}) => (y)
        <int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[1] back = {{-1}}, int64 none = {{0}},
            int64 unit = {{1}}>
        {{ y = {node} }}""")
    model = load_onnx(proto)
    for _ in range(12):
        inputs = {"x": numbers(draw(1, 4), 1, 4)} | dict(
            zip("abcd", map(np.asarray, make(draw)), strict=False)
        )
        (expected,) = ReferenceEvaluator(proto).run(None, inputs)
        np.testing.assert_allclose(model.run(inputs)["y"], expected, atol=1e-6, strict=True)


@pytest.mark.parametrize("width", ["5", "m"])
def test_sequences_of_a_known_length(onnx_model, load_onnx, width):
    proto = onnx_model(f"""g (float[n, {width}] x) => (float[?, ?] y, float[?, ?] z, int64 count)
            <int64 two = {{2}}, int64 back = {{-2}}> {{
        parts = SplitToSequence<axis = 1>(x, two)
        fewer = SequenceErase(parts, back)  more = SequenceInsert(fewer, x)
        y = ConcatFromSequence<axis = -1>(more)
        count = SequenceLength(more)
        columns = SplitToSequence<axis = -1, keepdims = 0>(x)
        z = ConcatFromSequence<axis = 0, new_axis = 1>(columns) }}""")
    x = numbers(3, 5)
    y, z, count = load_onnx(proto).run({"x": x}).values()
    np.testing.assert_array_equal(y, np.hstack([x[:, :2], x[:, 4:], x]))
    np.testing.assert_array_equal(z, x.T)
    assert count == 3


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Neg(s)", "'s' is a sequence"),
        ("y = SequenceErase(s)", "'y' is a sequence"),
        ("y = SequenceAt(x, i)", "input 0 must be a sequence"),
        ("y = SequenceAt(s, i)", "a place in a sequence must not depend on data"),
        ("y = SequenceAt(s, two)", "index 2 is out of range for 2 entries"),
    ],
)
def test_other_uses_of_a_sequence_are_refused(load, nodes, message):
    with pytest.raises(tercel.Error, match=message):
        load(
            f"""g (float[2] x, int64 i) => (y) <int64 two = {{2}}> {{
            s = SequenceConstruct(x, x)  {nodes} }}"""
        )


def test_random_numbers_are_new_in_each_node_and_run_unless_seeded(load):
    text = """g (float[n] p) => (a, b, c, d) {
        a = RandomNormalLike<mean = 3.0, scale = 2.0, seed = 1.0>(p)
        b = Bernoulli<dtype = 9, seed = 2.0>(p)
        c = RandomUniform<shape = [40], low = 2.0, high = 4.0>()
        d = RandomUniform<shape = [40], low = 2.0, high = 4.0>() }"""
    model = load(text)
    inputs = {"p": np.full(10000, 0.25, "f")}
    a, b, c, d = model.run(inputs).values()
    np.testing.assert_allclose([a.mean(), a.std(), b.mean()], [3, 2, 0.25], rtol=0.06)
    assert 2 <= c.min() < c.max() <= 4
    assert not np.array_equal(c, d)
    assert not np.array_equal(model.run(inputs)["a"], a)
    reloaded = load(text).run(inputs)
    np.testing.assert_array_equal(reloaded["a"], a)
    assert not np.array_equal(reloaded["c"], c)


def test_scratch_memory_is_planned_for_a_known_shape_that_a_late_node_gives(load):
    """The sum needs room for its partial results, which is far more than the rest of the arena."""
    model = load(
        """g (float[n, 64] x, bool[n] rows) => (kept, sum) <int64[1] zero = {0}> {
        first = Slice(x, zero, one)  kept = Concat<axis = 1>(first, first)
        picked = Compress<axis = 0>(x, rows)  whole = Add(picked, x)  shape = Shape(x)
        same = Reshape(whole, shape)
        sum = ReduceSum(same, zero) }""",
        one=np.int64([1]),
    )
    for count in (2, 40000):
        x = np.ones((count, 64), "f")
        kept, total = model.run({"x": x, "rows": np.ones(count, bool)}).values()
        assert (kept == 1).all()
        assert (total == 2 * count).all()


def test_shapes_are_checked_before_a_kernel_that_finds_its_own_sizes(load):
    model = load("""g (float[a, b, 4] boxes, float[c, 1, d] scores) => (y) <int64 most = {5}> {
        y = NonMaxSuppression(boxes, scores, most) }""")
    with pytest.raises(tercel.Error, match="dimension 0 of input 'boxes' must be 1, got 0"):
        model.run({"boxes": numbers(0, 3, 4), "scores": numbers(1, 1, 3)})
