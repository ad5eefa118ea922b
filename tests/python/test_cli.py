import json
import os
import pty
import shutil
from pathlib import Path

import pytest

import tercel

ASK = ("--question", "Who?", "--context", "a bird")


@pytest.fixture
def model(tiny_model, tmp_path):
    """A copy that a test may damage."""
    return shutil.copytree(tiny_model, tmp_path / "model")


@pytest.fixture
def squad(tmp_path):
    questions = [
        {"id": "name", "question": "What is the male called?", "answers": [{"text": "a Tercel"}]},
        {"id": "when", "question": "When does he hunt?", "answers": [{"text": "early dawn"}]},
    ]
    paragraph = {"context": "The male is called a tercel. He hunts at dawn.", "qas": questions}
    path = tmp_path / "squad.json"
    path.write_text(json.dumps({"version": "1.1", "data": [{"paragraphs": [paragraph]}]}))
    return path


@pytest.fixture
def on_terminal(run):
    def run_on_terminal(*arguments, **variables):
        screen, terminal = pty.openpty()
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
        with os.fdopen(screen, "rb", 0) as reader, os.fdopen(terminal, "wb") as writer:
            run(*arguments, stdout=writer, env=environment)
            writer.write(b"\0")
            writer.flush()
            shown = b""
            while not shown.endswith(b"\0"):
                shown += reader.read(4096)
        return shown[:-1].decode().replace("\r\n", "\n")

    return run_on_terminal


def test_prints_each_answer_on_one_line(run, peregrine):
    result = run("qa", "--question", "What do city peregrines eat?", "--context-file", peregrine)
    assert (result.stdout, result.stderr) == ("feral pigeon\n", "")


def test_json_is_what_python_gives_however_the_context_arrives(run, tiny_model, tmp_path):
    context = "🦅 Un été à Zürich.\nThe falcon flew over\nthe river and the town.\n" * 3
    options = {"top_k": 5, "max_answer_length": 9, "window": 24, "overlap": 4}
    expected = tercel.QuestionAnswerer(tiny_model)("Who?", context, allow_no_answer=True, **options)
    command = ["qa", "--model", tiny_model, "--question", "Who?", "--json", "--allow-no-answer"]
    command += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    saved = tmp_path / "windows.txt"
    saved.write_text(context, "utf-8-sig", newline="\r\n")

    for result in (
        run(*command, "--context", context),
        run(*command, "--context-file", saved),
        run(*command, "--context-file", "-", input=context),
        run(*command, "--context-file", "/dev/stdin", input=context),
    ):
        assert json.loads(result.stdout) == expected


def test_a_terminal_shows_the_answer_in_its_sentence(on_terminal):
    context = "It rained. The \x1b[2Jfalcon is\nnamed Juniper\a today. It flew."
    command = ("qa", "--question", "What is the falcon named?", "--context", context)
    assert "  The �[2Jfalcon is named \x1b[1;7mJuniper\x1b[0m� today.\n" in on_terminal(*command)
    heading, sentence = on_terminal(*command, NO_COLOR="1").splitlines()
    assert heading.startswith("Juniper  (score 0.")
    assert sentence == "  The �[2Jfalcon is named [Juniper]� today."


def test_json_escapes_every_control_character(run, tiny_model):
    context = "a\x1b\x7f\x9b\u202eb"
    text = run("qa", "--model", tiny_model, "--question=q", "--context", context, "--json").stdout
    assert text.strip().isprintable()
    assert json.loads(text)[0]["answer"] == context


def test_answers_and_scores_a_squad_file(run, squad, tmp_path):
    output = tmp_path / "predictions.json"
    report = run("qa", "--squad", squad, "--output", output).stdout
    assert json.loads(output.read_text())["when"] == "dawn"
    assert report == "EM 50.00  F1 83.33  (2 questions)\n"
    assert run("eval", "squad", squad, output).stdout == report


def test_a_squad_file_with_no_answers_gets_predictions_only(run, tiny_model, squad, tmp_path):
    squad.write_text(squad.read_text().replace('"answers"', '"withheld"'))
    result = run("qa", "--model", tiny_model, "--squad", squad, "--output", tmp_path / "out")
    assert (result.stdout, "no scores" in result.stderr) == ("", True)
    assert json.loads((tmp_path / "out").read_text()).keys() == {"name", "when"}


def test_a_failed_squad_run_loses_nothing(refusal, tiny_model, squad, tmp_path):
    command = ("qa", "--model", tiny_model, "--squad", squad, "--output")
    squad.write_text(squad.read_text().replace("When does he hunt?", ""))
    (tmp_path / "old").write_text("old")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "would overwrite an input" in refusal(*command, squad)
    assert "No such file" in refusal(*command, tmp_path / "absent" / "out")
    assert "question 'when': the question is empty" in refusal(*command, tmp_path / "old")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_eval_warns_of_missing_predictions(run, squad, tmp_path):
    (tmp_path / "some.json").write_text('{"name": "tercel"}')
    result = run("eval", "squad", squad, tmp_path / "some.json", "--json")
    assert json.loads(result.stdout) == {"exact_match": 50, "f1": 50, "questions": 2, "missing": 1}
    assert "1 of 2 questions have no prediction" in result.stderr


def test_eval_gives_the_published_scores(run, shared):
    gold = shared("data/squad/dev-v1.1.rebuilt.json")
    predictions = shared("data/squad/predictions-v1.1-bert-ensemble.json")
    assert run("eval", "squad", gold, predictions).stdout.startswith("EM 86.21  F1 92.20")


def test_a_pulled_model_needs_no_network(run):
    folder = run("pull", "distilbert/distilbert-base-cased-distilled-squad").stdout.rstrip("\n")
    assert (Path(folder) / "model.safetensors").is_file()
    assert "bird" in run("qa", *ASK, env=os.environ | {"HF_HUB_OFFLINE": "1"}).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--question", "", "--context", "c"), "the question is empty"),
        (("--question", "q", "--context", ""), "the context is empty"),
        (("--question=q", "--context=", "--json"), "the context is empty"),
        (("--question", " ", "--context", "c"), "the question is blank"),
        (("--question", "q", "--context-file", os.devnull), "the context is empty"),
        (("--question", b"q\xff", "--context", "c"), "the question is not valid UTF-8"),
        (("--question", "q", "--context", b"\xc3("), "the context is not valid UTF-8"),
        (("--question", "q", "--context-file", "no\n\x1b[2J"), "no �[2J: No such file"),
    ],
)
def test_refuses_bad_text(refusal, tiny_model, arguments, message):
    assert message in refusal("qa", "--model", tiny_model, *arguments)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "vocab.txt"])
def test_refuses_a_model_that_lacks_a_file(refusal, model, name):
    (model / name).unlink()
    assert name in refusal("qa", "--model", model, *ASK)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_refuses_a_truncated_model_file(refusal, model, name):
    whole = (model / name).read_bytes() if (model / name).exists() else b'{"model": {}}'
    (model / name).write_bytes(whole[: len(whole) // 2])
    assert name in refusal("qa", "--model", model, *ASK)


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"model_type": "abacus"}, "abacus"), ({"hidden_dim": 7}, "ffn.lin1")],
)
def test_refuses_a_config_that_does_not_fit(refusal, model, setting, message):
    config = model / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | setting))
    assert message in refusal("qa", "--model", model, *ASK)


def test_refuses_another_models_tokenizer(refusal, model):
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *map(str, range(49995))]
    (model / "vocab.txt").write_text("\n".join(vocabulary))
    assert "the tokenizer has 50000 tokens" in refusal("qa", "--model", model, *ASK)


def test_a_failed_write_is_an_error(refusal, tiny_model):
    with Path("/dev/full").open("w") as full:
        assert "standard output" in refusal("qa", "--model", tiny_model, *ASK, stdout=full)
        assert "standard output" in refusal("--version", stdout=full)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "expected a subcommand: qa"),
        (("eval",), "expected a subcommand: squad"),
        (("aq",), "aq"),
        (("qa", "--question", "q"), "--context"),
        (("qa", "--squad", "s"), "--output"),
        (("qa", *ASK, "--context-file", "f"), "excludes"),
        (("qa", *ASK, "--top-k", "0"), "--top-k takes a whole number from 1"),
        (("qa", *ASK, "--window", "9x"), "--window"),
        (("qa", *ASK, "--precision", "half"), "full, fast or int8"),
        (("qa", *ASK, "stray"), "stray"),
    ],
)
def test_bad_usage_has_status_2(refusal, arguments, message):
    assert message in refusal(*arguments, status=2)


def test_version_and_help(run):
    assert run("--version").stdout == f"tercel {tercel.__version__}\n"
    assert "--context-file" in run("qa", "--help").stdout
