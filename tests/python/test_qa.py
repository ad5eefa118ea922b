import json
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tercel

REFERENCES = json.loads((Path(__file__).parents[1] / "data/qa/answers.json").read_bytes())
FILLER = "Rain fell on the hills and the river rose. "


@pytest.fixture(scope="module")
def answer():
    return tercel.QuestionAnswerer()


@pytest.fixture(scope="module")
def tiny(tiny_model):
    return tercel.QuestionAnswerer(tiny_model)


@pytest.mark.parametrize("case", REFERENCES, ids=lambda case: case["question"])
def test_answers_as_the_transformers_pipeline_does(answer, peregrine, case):
    context = case["context"] or peregrine.read_text("utf-8")
    found = answer(case["question"], context, **case["options"])
    for ours, theirs in zip(found, case["answers"], strict=True):
        assert ours == theirs | {"score": ours["score"]}
        if theirs["score"] <= 1:
            assert ours["score"] == pytest.approx(theirs["score"], rel=1e-3)
        else:  # The pipeline counted the answer in two windows.
            assert 0.5 < ours["score"] <= 1


def test_spans_that_widen_to_one_word_are_one_answer(answer):
    found = answer("Where is the nest?", "The nest is in Llanfairpwllgwyngyll, Wales.", top_k=3)
    assert len({entry["answer"] for entry in found}) == 3
    assert found[0]["answer"].startswith("Llanfairpwllgwyngyll")
    assert sum(entry["score"] for entry in found) <= 1


@pytest.mark.parametrize("context", ["ハヤブサはとてもはやい", "นกเหยี่ยวบินเร็ว", "游隼飞得很快"])
def test_text_without_spaces_is_not_widened_to_its_sentence(tmp_path, tiny_model, context):
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).symlink_to(tiny_model / name)
    pieces = [prefix + letter for letter in sorted(set(context)) for prefix in ("", "##")]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]
    (tmp_path / "vocab.txt").write_text("\n".join(vocabulary), "utf-8")
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')

    found = tercel.QuestionAnswerer(tmp_path)("?", context, top_k=5, max_answer_length=1)
    assert len(found) == 5
    # A letter keeps its marks.
    assert all(sum(map(str.isalpha, entry["answer"])) == 1 for entry in found)


def test_a_fragment_at_a_cut_does_not_beat_the_whole_answer(answer):
    rain, fact = (
        "Rain fell on the hills. ",
        "It can dive at 320 kilometres per hour when it hunts. ",
    )
    # The answer slides over the end of the first window, then over the start of the second.
    contexts = [rain * 6 + "so " * shift + fact + rain * 8 for shift in (20, 21, 22, 34, 35, 36)]
    found = answer("How fast can it dive?", contexts, window=72, overlap=24)
    assert {best["answer"] for (best,) in found} == {"320 kilometres per hour"}


def test_the_overlap_gives_way_to_a_long_question(answer):
    question = "In the story that is told here, what is the name of the bird that they saw?"
    contexts = ["So " * shift + "they saw a bird named Grey Arrow" for shift in range(2, 9)]
    for (best,) in answer(question, contexts, window=32, overlap=16):
        assert "Grey Arrow" in best["answer"]


def test_finds_an_answer_at_the_end_of_a_long_context(answer):
    context = FILLER * 70 + "The falcon is named Juniper"
    (best,) = answer("What is the falcon named?", context)
    assert (best["answer"], best["end"]) == ("Juniper", len(context))


def test_special_tokens_in_the_text_are_part_of_it(answer):
    context = "[CLS] Notes. [SEP] The falcon is named Juniper. [SEP] [PAD]"
    (best,) = answer("What is [SEP] the falcon named?", context)
    assert context[best["start"] : best["end"]] == best["answer"] == "Juniper"


def test_no_answer_is_offered_only_when_allowed(tiny):
    texts = [entry["answer"] for entry in tiny("Who?", "a", top_k=9, allow_no_answer=True)]
    assert sorted(texts) == ["", "a"]
    assert [entry["answer"] for entry in tiny("Who?", "a", top_k=9)] == ["a"]


def random_questions(count):
    generator = random.Random(1)
    words = [
        "the",
        "Falcon",
        "naïve",
        "e\u0301",
        "隼",
        "🦅",
        "[SEP]",
        ",",
        "\r\n",
        "\u200b",
        "a\0b",
    ]

    def text(most):
        return " ".join(["bird", *generator.choices(words, k=generator.randrange(most))])

    return [text(3) for _ in range(count)], [text(150) for _ in range(count)]


def test_answers_are_distinct_slices_whatever_the_batch_and_threads(tiny, tiny_model):
    questions, contexts = random_questions(60)
    options = {"top_k": 4, "window": 48, "overlap": 8}
    together = tiny(questions, contexts, **options)
    for context, found in zip(contexts, together, strict=True):
        assert all(entry["answer"] == context[entry["start"] : entry["end"]] for entry in found)
        assert len({entry["answer"].lower() for entry in found}) == len(found)
        scores = [1, *(entry["score"] for entry in found), 0]
        assert scores == sorted(scores, reverse=True)

    assert tiny(questions[::-1], contexts[::-1], **options) == together[::-1]
    for threads in (1, 3):
        other = tercel.QuestionAnswerer(tiny_model, threads=threads)
        assert other(questions, contexts, **options) == together
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda *pair: tiny(*pair, **options), questions, contexts)) == together


def test_one_text_goes_with_every_item_of_a_list(tiny):
    assert tiny(["a?", "b?"], "c d") == [tiny("a?", "c d"), tiny("b?", "c d")]
    assert tiny("a?", ("c d", "e")) == [tiny("a?", "c d"), tiny("a?", "e")]
    assert tiny(["a?"], ["c d"]) == [tiny("a?", "c d")]
    assert tiny([], []) == []


def test_reports_progress_within_one_long_context(tiny):
    steps = []
    tiny("Why?", FILLER * 200, progress=lambda *step: steps.append(step))
    assert len(steps) > 1
    assert steps == sorted(set(steps))
    assert steps[-1][0] == steps[-1][1]


def test_ctrl_c_from_another_thread_stops_a_long_batch(tiny):
    """The other thread can only run if the GIL is released, since the callback is no bytecode."""
    steps = {}
    finished = threading.Event()

    def interrupt():
        while not steps and not finished.wait(0.001):
            pass
        signal.raise_signal(signal.SIGINT)

    thread = threading.Thread(target=interrupt)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        try:
            tiny(["Why?"] * 1000, FILLER * 100, progress=steps.__setitem__)
        finally:
            finished.set()
            thread.join()
    done, total = max(steps.items())
    assert done < total


@pytest.mark.parametrize(
    ("question", "context", "options", "message"),
    [
        ("", "c", {}, "the question is empty"),
        ("q", " \n\u200b", {}, "the context is blank"),
        (["q", "q"], ["c", ""], {}, "index 1: the context is empty"),
        ("q", "c\ud800", {}, "the context is not valid Unicode"),
        (b"q", "c", {}, "the question must be a str or a list of them, not bytes"),
        (["q", None], "c", {}, "index 1: the question must be a str, not NoneType"),
        (["q"], ["c", "d"], {}, "1 questions but 2 contexts"),
        ("q " * 30, "c", {"window": 32}, "30 tokens and 3 special ones leave no room"),
        ("q", "c", {"window": 10000}, "the model reads at most"),
        ("q", "c", {"top_k": 0}, "top_k must be at least 1, not 0"),
        ("q", "c", {"top_k": 1.5}, "top_k must be an int, not float"),
        ("q", "c", {"overlap": 2**40}, "overlap must fit in 32 bits"),
        ("q", "c", {"allow_no_answer": "no"}, "allow_no_answer must be a bool"),
    ],
)
def test_refuses_bad_input(tiny, question, context, options, message):
    with pytest.raises(tercel.Error, match=message):
        tiny(question, context, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": None}, "the model must be a str or a path"),
        ({"model": "a\0b"}, "null character"),
        ({"model": "./absent\udcff"}, "absent"),
        ({"device": None}, "device must be a str"),
        ({"device": "abacus"}, "abacus"),
        ({"precision": "half"}, "precision must be"),
        ({"threads": 0}, "threads must be at least 1"),
        ({"thread": 1}, "no option 'thread'"),
    ],
)
def test_refuses_bad_options(tiny_model, options, message):
    with pytest.raises(tercel.Error, match=message):
        tercel.QuestionAnswerer(**{"model": tiny_model} | options)
