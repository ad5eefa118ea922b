"""ONNX files as they come: every way to store a tensor, and every way to be wrong."""

import contextlib
import random
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tercel
import tercel.backend

WEIGHT = np.arange(12, dtype=np.float32).reshape(4, 3)
X = np.ones((2, 4), np.float32)


@pytest.fixture
def product(onnx_model):
    return onnx_model("g (float[n, 4] x) => (float[n, 3] y) { y = MatMul(x, w) }", w=WEIGHT)


def check_product(path):
    np.testing.assert_array_equal(tercel.Model(path).run({"x": X})["y"], X @ WEIGHT)


def save_with_data(model, path, **entries):
    """Saves the model with its weight named as external data, which is not written."""
    weight = model.graph.initializer[0]
    weight.ClearField("raw_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        weight.external_data.add(key=key, value=str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize(
    ("file", "argument"),
    [
        ("a b é.onnx", "a b é.onnx"),
        ("bare", "bare"),
        ("model.onnx", "."),
        ("onnx/model.onnx", "."),
        ("only.onnx", "."),
    ],
)
def test_opens_a_file_or_its_folder(product, tmp_path, file, argument):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_bytes(product.SerializeToString())
    check_product(tmp_path / argument)


def test_an_export_stands_in_for_an_unknown_architecture(product, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "resnet"}')
    onnx.save(product, tmp_path / "model.onnx")
    check_product(tmp_path)


def test_safetensors_come_before_an_export(product, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "data/models/bert", tmp_path, dirs_exist_ok=True)
    onnx.save(product, tmp_path / "model.onnx")
    assert tercel.Model(tmp_path).inputs[0].name == "input_ids"


def test_does_not_guess_among_several_files(product, tmp_path):
    for name in ("a.onnx", "b.onnx"):
        onnx.save(product, tmp_path / name)
    with pytest.raises(tercel.Error, match=r"has 2 \.onnx files; name one"):
        tercel.Model(tmp_path)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "dtype",
    [
        "bool",
        "float16",
        "float32",
        "float64",
        *(f"{u}int{8 << n}" for u in ("", "u") for n in range(4)),
    ],
)
def test_reads_each_type(load_onnx, dtype, raw):
    values = (
        np.array([[0, 1, -1], [100, -128, 2**33 + 5]])
        .astype("int8" if "16" in dtype else "int64")
        .astype(dtype)
    )
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = helper.make_tensor("w", kind, values.shape, values.tobytes() if raw else values, raw)
    output = helper.make_tensor_value_info("w", kind, values.shape)
    model = helper.make_model(helper.make_graph([], "g", [], [output], [tensor]))
    np.testing.assert_array_equal(load_onnx(model).run({})["w"], values, strict=True)


@pytest.mark.parametrize("indices", [[1, 11], [[0, 1], [3, 2]], [1, 12]])
def test_reads_a_sparse_initializer(product, load_onnx, indices):
    product.graph.ClearField("initializer")
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    product.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [4, 3])
    )
    if 12 in indices:
        with pytest.raises(tercel.Error, match="tensor 'w': index 12 is out of range"):
            load_onnx(product)
    else:
        assert load_onnx(product).run({"x": X})["y"].tolist() == [[0, 5, 7]] * 2


def test_an_input_with_an_initializer_is_a_constant(product, load_onnx):
    product.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [4, 3]))
    assert load_onnx(product).inputs == [("x", "float32", ("n", 4))]


def test_sizes_without_names_may_differ(onnx_model, load_onnx):
    model = onnx_model("g (float[a, b, c, d] x) => (float[a, b, c, d] y) { y = Neg(x) }")
    first, second, third, fourth = model.graph.input[0].type.tensor_type.shape.dim
    first.dim_param = second.dim_param = "?"
    third.dim_value = -1
    fourth.Clear()
    assert load_onnx(model).run({"x": np.ones((1, 2, 3, 4), "f")})["y"].shape == (1, 2, 3, 4)


def test_sorts_nodes_and_skips_those_that_nothing_reads(onnx_model, load_onnx):
    model = onnx_model("""g (float[2] x) => (float[2] y) {
        y = Sub(b, a)  b = Mul(a, a)  unread = local.Mystery(y)  a = Neg(x) }""")
    assert load_onnx(model).run({"x": np.float32([2, 3])})["y"].tolist() == [6, 12]


@pytest.mark.parametrize("location", ["w.bin", "./w.bin", "data/w.bin"])
def test_reads_external_data(product, tmp_path, location):
    (tmp_path / "data").mkdir()
    (tmp_path / location).write_bytes(b"odd" + WEIGHT.tobytes() + b"more")
    check_product(save_with_data(product, tmp_path / "m.onnx", location=location, offset=3))


def test_follows_the_links_of_the_hugging_face_cache(product, tmp_path):
    save_with_data(product, tmp_path / "blobs" / "a", location="w.bin")
    (tmp_path / "blobs" / "b").write_bytes(WEIGHT.tobytes())
    folder = tmp_path / "snapshots" / "main" / "onnx"
    folder.mkdir(parents=True)
    (folder / "model.onnx").symlink_to("../../../blobs/a")
    (folder / "w.bin").symlink_to("../../../blobs/b")
    check_product(folder.parent)


@pytest.mark.parametrize(
    "location", ["../w.bin", "a/../../w.bin", "{}/w.bin", "link", "up/w.bin", ""]
)
def test_refuses_external_data_outside_the_folder(product, tmp_path, location):
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    path = save_with_data(
        product, tmp_path / "model" / "m.onnx", location=location.format(tmp_path)
    )
    (path.parent / "link").symlink_to("../w.bin")
    (path.parent / "up").symlink_to("..")
    with pytest.raises(tercel.Error, match="must be inside the model's folder"):
        tercel.Model(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "gone.bin"}, "has no gone.bin"),
        ({"offset": 4}, "expected 48 bytes at offset 4"),
        ({"offset": 2**64 - 8}, "which has only 48"),
        ({"offset": -4}, "offset must be a count"),
        ({"length": 44}, "takes 48 bytes, got 44"),
    ],
)
def test_refuses_external_data_that_does_not_fit(product, tmp_path, entries, message):
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    path = save_with_data(product, tmp_path / "m.onnx", **{"location": "w.bin"} | entries)
    with pytest.raises(tercel.Error, match=f"tensor 'w': .*{message}"):
        tercel.Model(path)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("shape", [[4, 4], [-4, -3], [2**39], [2**62, 4, 3], [1] * 20 + [12]])
def test_checks_a_shape_before_it_allocates(product, load_onnx, shape, listed):
    weight = product.graph.initializer[0]
    weight.dims[:] = shape
    if listed:
        weight.ClearField("raw_data")
        weight.float_data[:] = WEIGHT.ravel()
    with pytest.raises(tercel.Error, match=r"tensor 'w': .*(takes|negative|2\^40|dimensions)"):
        load_onnx(product)


def test_lists_every_unsupported_operator(onnx_model, load_onnx):
    model = onnx_model("""
        g (float[1] x, bool c) => (float[1] y) {
            [first] a = Fancy(x)
            b = local.Wrapper(a)
            y = If(c) <then_branch = t () => (float[1] u) { u = Fancy(b) },
                       else_branch = e () => (float[1] v) { v = com.microsoft.Other(b) }>
        }
        <domain: "local", opset_import: ["" : 18]> Wrapper (p) => (q) { q = Inner(p) }""")
    with pytest.raises(tercel.Error) as caught:
        load_onnx(model)
    assert str(caught.value).endswith(
        "model.onnx: these operators are not supported: Fancy (2 nodes, such as 'first'), "
        "Inner (1 node, 'q'), com.microsoft.Other (1 node, 'v')"
    )


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a = Add(x, y)  y = Neg(a)", "has a cycle: Add 'a'"),
        ("y = Neg(y)", "has a cycle: Neg 'y'"),
        ("y = Neg(x)  y = Abs(x)", "'y' is defined twice"),
        ("y = Add(x, ghost)", "Add 'y': nothing defines the name 'ghost'"),
        ("z = Neg(x)", "nothing defines the name 'y'"),
        ("y = Reshape(x)", "Reshape 'y': input 1 is missing"),
        ("y = Identity(x, x)", "Identity 'y': input 1 is not supported"),
        ("a, y = Neg(x)", "output 1 is not supported"),
        ("y = Neg<twice = 1>(x)", "the attribute 'twice' is not supported"),
        ('y = Softmax<axis = "last">(x)', "'axis' must be an integer, but is a text"),
        ("y = Softmax<axis = 3>(x)", "axis 3 is out of range"),
        ("y = Cast<to = 7>(x)", "output 'y' is declared as float32, but is int64"),
        ("y = Cast<to = 8>(x)", "the element type string is not supported"),
    ],
)
def test_names_the_fault_in_a_graph(onnx_model, load_onnx, nodes, message):
    with pytest.raises(tercel.Error, match=rf"model\.onnx: .*{message}"):
        load_onnx(onnx_model(f"g (float[2] x) => (float[2] y) {{ {nodes} }}"))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("seq(float[2])", "a sequence"),
        ("string[2]", "string is not"),
        ("float[]", "declare a shape"),
    ],
)
def test_refuses_an_input_that_is_no_plain_tensor(onnx_model, load_onnx, declared, message):
    with pytest.raises(tercel.Error, match=f"input 'x': .*{message}"):
        load_onnx(onnx_model(f"g ({declared} x) => (float[2] y) {{ y = Identity(x) }}"))


def test_knows_the_opsets_of_the_onnx_package_and_no_later_one(product, load_onnx):
    product.opset_import[0].version = onnx.defs.onnx_opset_version()
    load_onnx(product)
    product.opset_import[0].version += 1
    with pytest.raises(tercel.Error, match=r"opset \d+ is not supported; the newest is"):
        load_onnx(product)


def test_limits_the_nesting_of_calls(onnx_model, load_onnx):
    model = onnx_model("""g (float[1] x) => (float[1] y) { y = local.F(x) }
        <domain: "local", opset_import: ["local" : 1]> F (p) => (q) { q = local.F(p) }""")
    with pytest.raises(tercel.Error, match="nest over 32 deep"):
        load_onnx(model)


def test_limits_the_expansion_of_calls(onnx_model, load_onnx):
    header = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    functions = [
        f"{header} F{n} (p) => (q) {{ a = local.F{n + 1}(p)  q = local.F{n + 1}(a) }}"
        for n in range(30)
    ]
    model = onnx_model(f"""g (float[1] x) => (float[1] y) {{ y = local.F0(x) }}
        {" ".join(functions)} {header} F30 (p) => (q) {{ q = Identity(p) }}""")
    with pytest.raises(tercel.Error, match="expands to more than 500000 nodes"):
        load_onnx(model)


def test_limits_the_nesting_of_graphs(load_onnx):
    def field(number, payload):
        return (
            onnx.TensorProto(raw_data=payload)
            .SerializeToString()
            .replace(b"\x4a", bytes([number << 3 | 2]), 1)
        )

    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))  # A node, its attribute, its graph.
    with pytest.raises(tercel.Error, match="nest over 32 deep"):
        load_onnx(field(7, graph))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an ONNX model"),
        (b"<!DOCTYPE html><html>", "not in ONNX's format"),
        (b"PK\x03\x04" + bytes(40), "not in ONNX's format"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_says_when_a_file_is_something_else(load_onnx, content, message):
    with pytest.raises(tercel.Error, match=message):
        load_onnx(content)


def test_refuses_each_truncation(product, load_onnx):
    del product.opset_import[1:]
    whole = product.SerializeToString()
    for length in range(len(whole)):
        with pytest.raises(tercel.Error, match="cut short"):
            load_onnx(whole[:length])


@pytest.mark.parametrize("seed", range(4))
def test_survives_damage(onnx_model, load_onnx, seed):
    model = onnx_model(
        """g (float[n, 2, 4, 4] x) => (float[n, ?] y)
        <int64[2] s = {0, -1}, int64[1] a = {1}, int64[1] b = {7}, int64 trips = {2},
            int64[4] pads = {0, 1, 0, 2}> {
            c = Conv<pads = [1, 1, 1, 1], strides = [1, 1]>(x, w)
            p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
            t = Transpose<perm = [0, 2, 3, 1]>(p)
            r = Reshape(t, s)
            k = Slice(r, a, b, a)
            l = Loop(trips, , k) <body = body (int64 i, bool on, float[] u)
                => (bool on, float[] v) { v = local.F(u) }>
            e = Pad(l, pads)
            m = Gather<axis = 1>(e, b)
            y = Concat<axis = 1>(m, e)
        }
        <domain: "local", opset_import: ["" : 18]> F (p) => (q) { q = Softmax<axis = 1>(p) }""",
        w=np.ones((2, 2, 3, 3), "f"),
    )
    inputs = {"x": np.ones((1, 2, 4, 4), "f")}
    whole = model.SerializeToString()
    assert load_onnx(whole).run(inputs)["y"].shape == (1, 10)
    generator = random.Random(seed)
    for _ in range(400):
        damaged = bytearray(whole)
        for _ in range(generator.choice([1, 1, 2])):
            damaged[generator.randrange(len(whole))] = generator.choice(
                [0, 1, 2, 3, 127, generator.randrange(256)]
            )
        with contextlib.suppress(tercel.Error):
            load_onnx(bytes(damaged), threads=1).run(inputs)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": X}, "there is no input 'z'; the model takes x, rows"),
        ({"x": X.astype("d")}, "input 'x' must be float32, not float64"),
        ({"x": X.T}, r"input 'x' must have the shape \[n, 4\], got \[4, 2\]"),
        ({"x": X[0]}, r"input 'x' must have the shape \[n, 4\], got \[4\]"),
        ({"rows": [0]}, "has n = 1, but before it n was 2"),
        ({"rows": [0, 2]}, "Gather 'y': index 2 is out of range for 2 entries"),
        ({"rows": [0, -3]}, "index -3 is out of range"),
    ],
)
def test_a_wrong_input_is_an_error_and_the_model_still_runs(onnx_model, load_onnx, change, message):
    model = load_onnx(
        onnx_model("g (float[n, 4] x, int64[n] rows) => (float[n, 4] y) { y = Gather(x, rows) }")
    )
    good = {"x": X, "rows": [1, -2]}
    with pytest.raises(tercel.Error, match=message):
        model.run(good | change)
    np.testing.assert_array_equal(model.run(good)["y"], X)


def test_the_backend_runs_a_model_or_one_node(product):
    np.testing.assert_array_equal(tercel.backend.run_model(product, X)["y"], X @ WEIGHT)
    node = helper.make_node("MatMul", ["a", "b"], ["c"])
    np.testing.assert_array_equal(tercel.backend.run_node(node, [X, WEIGHT])[0], X @ WEIGHT)
    with pytest.raises(tercel.Error, match="must be CPU"):
        tercel.backend.prepare(product, "CUDA")
