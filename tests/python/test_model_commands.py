"""The commands run, inspect, bench and verify."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

HOSTILE = 'a\x1b[2J\n"b"\\N&lt;\u202e'
TYPES = ["float16", "float32", "float64", "bool"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]


@pytest.fixture
def save(tmp_path):
    """Writes a model. `inputs` has a type and a shape by name, and `outputs` only names."""

    def save_model(nodes, inputs, outputs, **constants):
        graph = helper.make_graph(
            nodes,
            "test",
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
                )
                for name, (dtype, shape) in inputs.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [numpy_helper.from_array(value, name) for name, value in constants.items()],
        )
        path = tmp_path / "model.onnx"
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)
        return path

    return save_model


@pytest.fixture
def identity(save):
    def save_identity(dtype, shape, outputs=("y",), name="x"):
        nodes = [helper.make_node("Identity", [name], [output]) for output in outputs]
        return save(nodes, {name: (dtype, shape)}, outputs)

    return save_identity


@pytest.fixture
def echo(run, identity, tmp_path):
    """What `run` reads from a file, for an input of that type and shape."""

    def run_identity(file, dtype, shape, *more):
        folder = tmp_path / "new" / "out"
        run("run", identity(dtype, shape), "--input", f"x={file}", "--output-dir", folder, *more)
        return np.load(folder / "y.npy")

    return run_identity


@pytest.fixture
def refuse(refusal, identity, tmp_path):
    """The message for a file of that content, which must leave nothing written."""

    def run_refused(name, content, dtype="float32", shape=("n", 3), *more):
        (tmp_path / name).write_bytes(content)
        model = identity(dtype, shape)
        line = refusal("run", model, "--input", name, "--output-dir", "out", *more, cwd=tmp_path)
        assert not (tmp_path / "out").exists()
        return line

    return run_refused


@pytest.fixture
def layer(save):
    """A product, a bias and an activation. With `spoiled`, the product is an output too."""

    def save_layer(spoiled=False, name="dense"):
        nodes = [
            helper.make_node("MatMul", ["x", "w"], ["product"], name),
            helper.make_node("Add", ["product", "b"], ["sum"], f"{name} bias"),
            helper.make_node("Relu", ["sum"], [f"{name} out"]),
        ]
        weight = np.random.default_rng(0).standard_normal((24, 16), np.float32)
        outputs = [f"{name} out", *(["product"] if spoiled else [])]
        return save(
            nodes, {"x": ("float32", ["batch", "rows", 24])}, outputs, w=weight, b=weight[0]
        )

    return save_layer


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_run_reads_each_type_in_each_form(echo, tmp_path, dtype):
    random = np.random.default_rng(TYPES.index(dtype))
    array = random.uniform(0, 100, random.integers(2, 5, 3)).astype(dtype)
    array.flat[1] = 0
    np.save(tmp_path / "plain.npy", array)
    np.save(tmp_path / "other.npy", np.asfortranarray(array.astype(array.dtype.newbyteorder(">"))))
    np.savetxt(tmp_path / "text.txt", array.reshape(len(array), -1), header="made by NumPy")
    (tmp_path / "proto.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())
    for file in ("plain.npy", "other.npy", "text.txt", "proto.pb"):
        assert_same(echo(tmp_path / file, dtype, ["n", *array.shape[1:]]), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (5,), (2, 0)])
def test_run_reads_each_version_of_npy(echo, tmp_path, version, shape):
    array = np.full(shape, 1.5, np.float32)
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    assert_same(echo(tmp_path / "x.npy", "float32", list("ab")[: len(shape)]), array)


@pytest.mark.parametrize(
    ("text", "dtype", "shape", "more", "expected"),
    [
        ("\ufeff1\t+2\r\n\r\n -3e0  .5 # note\r\n", "float32", "ab", [], [[1, 2], [-3, 0.5]]),
        ("1 2 3 4", "int32", "ab", [], [[1, 2, 3, 4]]),
        ("1 2 3 4", "int32", "abc", ["--shape", "x=2x1x2"], [[[1, 2]], [[3, 4]]]),
        ("1 2 3\n4", "int32", "ab", ["--shape", "b=2"], [[1, 2], [3, 4]]),
        ("nan -inf 1e-60", "float32", "a", [], [np.nan, -np.inf, 0]),
        ("-9223372036854775807", "int64", "", [], 1 - 2**63),
        ("18446744073709551615", "uint64", "", [], 2**64 - 1),
    ],
)
def test_run_reads_text(echo, tmp_path, text, dtype, shape, more, expected):
    (tmp_path / "x.txt").write_bytes(text.encode())
    assert_same(echo(tmp_path / "x.txt", dtype, list(shape), *more), np.array(expected, dtype))


@pytest.mark.parametrize(
    ("text", "dtype", "shape", "message"),
    [
        ("1 2 3\n4,5,6", "float32", ["n", 3], 'x.txt: line 2: .* got "4,5,6"'),
        ("1 2 3 4", "float32", ["n", 3], "expected a multiple of 3 numbers, got 4"),
        ("1 2", "float32", [3], "expected 3 numbers, got 2"),
        ("1 2 3\n4", "float32", ["a", "b"], "unequal"),
        ("1 2", "float32", ["a", "b", "c"], "--shape"),
        ("# none", "float32", ["n"], "no numbers"),
        ("", "float32", ["a", "b"], "no numbers"),
        ("1e39", "float32", [1], "1e39"),
        ("1.5", "int64", [1], "1.5"),
        ("9223372036854775808", "int64", [1], "int64"),
        ("256", "uint8", [1], "uint8"),
        ("-1", "uint64", [1], "uint64"),
        ("2", "bool", [1], "bool"),
    ],
)
def test_run_refuses_text_that_it_would_misread(refuse, text, dtype, shape, message):
    assert re.search(message, refuse("x.txt", text.encode(), dtype, shape))


def test_run_refuses_damaged_or_unfit_arrays(refuse, tmp_path):
    def npy(array):
        np.save(tmp_path / "made.npy", array)
        return (tmp_path / "made.npy").read_bytes()

    whole = npy(np.ones((2, 3), np.float32))
    for length in (0, 5, 7, 9, 40, 128, len(whole) - 1):
        assert "x.npy: " in refuse("x.npy", whole[:length])
    assert "takes 24 bytes, got 25" in refuse("x.npy", whole + b"\0")
    assert "takes 3960000000000" in refuse(
        "x.npy", whole.replace(b"(2, 3), }" + b" " * 11, b"(330000000000, 3), }")
    )
    assert "negative" in refuse("x.npy", whole.replace(b"(2, 3)", b"(-2,3)"))
    assert "header is damaged" in refuse("x.npy", whole.replace(b"False", b"Maybe"))
    assert '"|O"' in refuse("x.npy", npy(np.array([None])))
    assert "records" in refuse("x.npy", npy(np.zeros(3, [("a", "f4")])))
    assert "must be float32, got float64" in refuse("x.npy", npy(np.ones((2, 3))))
    assert "[n, 3], got [3, 2]" in refuse("x.npy", npy(np.ones((3, 2), np.float32)))
    assert "--shape gives another" in refuse("x.npy", whole, "float32", ["n", 3], "--shape", "n=4")
    assert "x.pb: " in refuse("x.pb", numpy_helper.from_array(np.ones(3)).SerializeToString()[:-1])


def test_inputs_are_matched_by_name(run, refusal, identity, tmp_path):
    (tmp_path / "k=v.txt").write_text("7")
    command = ["run", identity("int32", [], name="a=b:0"), "--output-dir", "out"]
    run(*command, "--input", "a=b:0=k=v.txt", cwd=tmp_path)
    assert np.load(tmp_path / "out/y.npy") == 7
    assert "names are: a=b:0" in refusal(*command, "--input", "z=k.txt", cwd=tmp_path)
    assert "twice" in refusal(*command, "--input", "k.txt", "k.txt", cwd=tmp_path)
    assert "'a=b:0' has no file" in refusal(*command, cwd=tmp_path)


def test_run_keeps_outputs_apart_and_inside_the_folder(run, identity, tmp_path):
    names = ["a/b", "a_b", "A_B", "../../up", "/abs", "-rf", "é" * 300, "é" * 301, HOSTILE]
    command = [
        "run",
        identity("int32", [], names),
        "--input",
        "-",
        "--output-dir",
        tmp_path / "out",
    ]
    report = json.loads(run(*command, "--json", input="7").stdout)
    assert [output["name"] for output in report["outputs"]] == names
    assert report["load_ms"] > 0 and report["predict_ms"] > 0
    files = [output["file"].removeprefix(f"{tmp_path}/out/") for output in report["outputs"]]
    assert files[:6] == ["a_b-2.npy", "a_b.npy", "A_B-3.npy", "_._.._up.npy", "_abs.npy", "_rf.npy"]
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == sorted(files)
    assert all(np.load(tmp_path / "out" / file) == 7 for file in files)
    *outputs, times = run(*command, input="7").stdout.splitlines()
    assert len(outputs) == len(names) and all(line.isprintable() for line in outputs)
    assert re.fullmatch(r"load [\d.]+ ms, predict [\d.]+ ms", times)


def test_no_output_overwrites_an_input(refusal, identity, tmp_path):
    np.save(tmp_path / "y.npy", np.float32(1))
    model = identity("float32", [], ["first", "y"])
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for command in (
        ["run", "--output-dir", "."],
        ["bench", "--trace", "y.npy"],
        ["bench", "--trace", model],
    ):
        assert "overwrite an input" in refusal(*command, model, "--input", "y.npy", cwd=tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_inspect_shows_what_was_fused(run, layer):
    report = json.loads(run("inspect", layer(), "--json").stdout)
    assert report["inputs"] == [{"name": "x", "type": "float32", "shape": ["batch", "rows", 24]}]
    counts = {row["operator"]: (row["imported"], row["compiled"]) for row in report["operators"]}
    assert counts == {"MatMul": (1, 0), "Add": (1, 0), "Relu": (1, 0), "Linear": (0, 1)}
    assert [node["kernel"].split(",")[0] for node in report["nodes"]] == ["product"]
    assert report["near_misses"] == []
    assert 'activation="Relu"' in run("inspect", layer(), "--graph", "text").stdout
    edges = re.findall(r"\w+ -> \w+", run("inspect", layer(), "--graph", "graphviz").stdout)
    assert edges == ["input0 -> step0", "step0 -> output0"]
    plain = json.loads(run("inspect", layer(), "--json", "--device", "reference").stdout)
    assert [row["on_reference"] for row in plain["operators"]] == [1, 1, 1]


def test_inspect_says_why_a_fusion_missed(run, layer):
    shown = run("inspect", layer(spoiled=True)).stdout
    assert re.search(r"is an output of the graph +Add 'dense bias'", shown)


def test_inspect_sees_a_reference_kernel_inside_a_branch(run, save):
    result = helper.make_tensor_value_info("z", onnx.TensorProto.FLOAT, [])
    branch = helper.make_graph([helper.make_node("Det", ["x"], ["z"])], "branch", [], [result])
    nodes = [helper.make_node("If", ["c"], ["y"], then_branch=branch, else_branch=branch)]
    model = save(nodes, {"c": ("bool", []), "x": ("float32", [2, 2])}, ["y"])
    report = json.loads(run("inspect", model, "--json").stdout)
    assert [node["kernel"] for node in report["nodes"]] == ["nested If, with the reference of Det"]
    assert report["operators"][0]["on_reference"] == 1


def test_names_stay_text(run, layer):
    model = layer(spoiled=True, name=HOSTILE)
    sized = ["--shape", "rows=2"]
    for command in (
        ["inspect", "--nodes"],
        ["inspect", "--json"],
        ["inspect", "--graph", "text"],
        ["bench", "--nodes", "--runs", "1", *sized],
        ["verify", *sized],
    ):
        lines = run(command[0], model, *command[1:]).stdout.split("\n")
        assert all(line.isprintable() and not line.startswith('"b"') for line in lines)
    assert '\\"b\\"\\\\N&amp;lt;' in run("inspect", model, "--graph", "graphviz").stdout


def test_bench_reports_percentiles_a_profile_and_a_trace(run, layer, tmp_path):
    trace = tmp_path / "trace.json"
    command = ["bench", layer(spoiled=True), "--shape", "rows=5", "--runs", "20", "--threads", "1"]
    report = json.loads(run(*command, "--trace", trace, "--json").stdout)
    assert (report["inputs"][0]["shape"], report["runs"], report["threads"]) == ([1, 5, 24], 20, 1)
    times = [report[f"{name}_ms"] for name in ("min", "p50", "p90", "p99", "max")]
    assert times == sorted(times) and times[0] > 0 and times[3] == times[4]
    product = report["nodes"][0]
    assert product["operations"] == report["operations"] == 2 * 5 * 24 * 16
    assert product["share_of_peak"] == pytest.approx(
        product["operations"] / product["ms"] / report["peak_gflops"] / 1e6
    )
    events = json.loads(trace.read_text())["traceEvents"]
    assert [event["name"] for event in events] == [node["node"] for node in report["nodes"]]
    assert len(events) > 1 and events[0]["ts"] + events[0]["dur"] <= events[1]["ts"]


@pytest.mark.parametrize(
    ("operator", "weight", "operations"),
    [("Conv", (6, 2, 3, 3), 2 * 6 * 5 * 5 * 2 * 9), ("ConvTranspose", (4, 3, 3, 3), 2 * 196 * 27)],
)
def test_bench_counts_the_operations_of_convolutions(run, save, operator, weight, operations):
    nodes = [helper.make_node(operator, ["x", "w"], ["y"], group=2)]
    model = save(nodes, {"x": ("float32", ["n", 4, "h", "w"])}, ["y"], w=np.ones(weight, "f4"))
    report = json.loads(run("bench", model, "--shape", "1x4x7x7", "--runs=1", "--json").stdout)
    assert report["operations"] == operations


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["bench"], 1, "float32[batch, rows, 24]: give its sizes with --shape"),
        (["bench", "--shape", "x=1,2,24"], 1, "must be like 1x3x224x224"),
        (["bench", "--shape", "x=1x2x"], 1, "must be like 1x3x224x224"),
        (["bench", "--shape", "x=1x2x25"], 1, "must have the shape"),
        (["bench", "--shape", "rows=2x2"], 1, "single size"),
        (["bench", "--shape", "rows=99999999999999"], 1, "more than 2^40 elements"),
        (["verify", "--shape", "row=2"], 1, "names are: batch, rows, x"),
        (["verify", "--tolerance", "nan"], 2, "--tolerance"),
        (["inspect", "--graph", "svg"], 2, "text or graphviz"),
        (["inspect", "--device", "abacus"], 1, "no device"),
        (["run"], 2, "--output-dir"),
    ],
)
def test_bad_arguments_are_named(refusal, layer, arguments, status, message):
    assert message in refusal(arguments[0], layer(), *arguments[1:], status=status)


def test_verify_passes_a_sound_model(run, tiny_model):
    command = ["verify", tiny_model, "--shape", "batch=2", "sequence=9", "--json"]
    report = json.loads(run(*command).stdout)
    assert (report["agrees"], report["tolerance"]) == (True, 1e-4)
    assert [output["name"] for output in report["outputs"]] == ["start_logits", "end_logits"]
    assert all(0 < output["error"] < 1e-5 for output in report["outputs"])
    assert json.loads(run(*command, "--precision", "fast").stdout)["tolerance"] == 2e-3


@pytest.mark.parametrize("place", [0, 1, 4, 6])
def test_verify_names_the_first_node_that_diverges(run, save, place):
    # Huge weights that cancel swallow the small one in a float32 sum, but not in the reference's.
    names = ["x", *(f"v{i}" for i in range(7))]
    nodes = [
        helper.make_node("MatMul", [names[i], "w"], [names[i + 1]], "culprit")
        if i == place
        else helper.make_node("Softmax" if i < place else "Sin", [names[i]], [names[i + 1]], str(i))
        for i in range(7)
    ]
    weight = np.array([[1], [1e12], [-1e12]], np.float32)
    model = save(nodes, {"x": ("float32", [1, 3])}, names[-1:], w=weight)
    result = run("verify", model, "--input", "-", "--json", input="1 1 1", status=1)
    report = json.loads(result.stdout)
    assert (report["agrees"], report["node"]) == (False, "MatMul 'culprit'")
    assert "product" in report["kernel"] and report["node_error"] > 0.5
    assert "the first node to diverge is MatMul 'culprit'" in result.stderr
