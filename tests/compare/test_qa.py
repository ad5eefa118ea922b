"""Tercel's answers against those of the transformers question-answering pipeline."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

import pytest

import tercel

MODEL = "distilbert/distilbert-base-cased-distilled-squad"
CACHE = Path(__file__).resolve().parents[2] / "build" / "compare"


def read_questions(path):
    return [
        (entry["question"], paragraph["context"])
        for article in json.loads(path.read_bytes())["data"]
        for paragraph in article["paragraphs"]
        for entry in paragraph["qas"]
    ]


def pipeline_answers(questions):
    """The pipeline's best answers. They take minutes, so they are kept between runs."""
    key = json.dumps([MODEL, version("transformers"), questions]).encode()
    kept = CACHE / f"qa-{hashlib.sha256(key).hexdigest()[:16]}.json"
    if not kept.exists():
        from transformers import pipeline

        answer = pipeline("question-answering", model=MODEL)
        answers = [answer(question=question, context=context) for question, context in questions]
        CACHE.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(answers))
    return json.loads(kept.read_text())


def test_answers_agree_with_the_pipeline_on_xquad(shared, capsys):
    questions = read_questions(shared("data/xquad/xquad.en.json"))
    expected = pipeline_answers(questions)
    found = tercel.QuestionAnswerer(MODEL)(*zip(*questions, strict=True))

    same = 0
    with capsys.disabled():
        for (question, _), theirs, (ours,) in zip(questions, expected, found, strict=True):
            same += ours["answer"] == theirs["answer"]
            if (ours["start"], ours["end"]) != (theirs["start"], theirs["end"]):
                print(f"\n{question}\n  pipeline: {theirs}\n  tercel:   {ours}")
        print(f"\nThe same answer to {same} of {len(questions)} questions")
    assert same >= 0.99 * len(questions)

    # Within one window the rules are the pipeline's exactly, so the scores must agree too.
    tokenizer = tercel.Tokenizer(MODEL)
    for pair, theirs, (ours,) in zip(questions, expected, found, strict=True):
        if len(tokenizer.encode(*pair)) <= 384:
            assert ours["score"] == pytest.approx(theirs["score"], abs=1e-4), pair[0]
