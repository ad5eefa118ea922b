"""Exact match and F1 against transformers' copy of the official SQuAD 2.0 script."""

import json
import random

import pytest
from transformers.data.metrics import squad_metrics

PARTS = [*"aA  \t\u00a0\x1c.-_'–«ΣσςİßéÉ\u0301隼½٣", "an", "The", "the", "falcon"]


def test_scores_agree_on_generated_answers(run, tmp_path):
    generator = random.Random(1)
    gold, predictions, questions = tmp_path / "gold.json", tmp_path / "predictions.json", []
    answers, exact, f1 = {}, 0, 0
    for index in range(20000):
        parts = generator.choices(PARTS, k=generator.randrange(9))
        right = "".join(parts)
        guess = "".join(generator.choice([part] * 6 + [part.lower(), " ", ""]) for part in parts)
        questions.append({"id": str(index), "question": "?", "answers": [{"text": right}]})
        answers[index] = guess
        exact += squad_metrics.compute_exact(right, guess)
        f1 += squad_metrics.compute_f1(right, guess)
    data = [{"paragraphs": [{"context": "", "qas": questions}]}]
    gold.write_text(json.dumps({"version": "v2.0", "data": data}))
    predictions.write_text(json.dumps(answers))

    report = json.loads(run("eval", "squad", gold, predictions, "--json").stdout)
    assert report["exact_match"] == pytest.approx(100 * exact / len(questions), abs=1e-9)
    assert report["f1"] == pytest.approx(100 * f1 / len(questions), abs=1e-9)
