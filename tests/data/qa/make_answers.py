"""Writes answers.json: what the transformers 5.2 pipeline answers about this project's own texts.

Run it with the Python of `./dev compare`.
"""

import json
from pathlib import Path

from transformers import pipeline

FOLDER = Path(__file__).resolve().parent
MODEL = "distilbert/distilbert-base-cased-distilled-squad"
PIPELINE_NAMES = {
    "top_k": "top_k",
    "max_answer_length": "max_answer_len",
    "window": "max_seq_len",
    "overlap": "doc_stride",
    "allow_no_answer": "handle_impossible_answer",
}
CAFE = "🦅 Above a café in Zürich, 3 chicks hatched in May. They were ringed by naïve volunteers."

# A context of None stands for examples/peregrine.txt, which takes two windows of the default size.
CASES = [
    ("What is the male called?", None, {}),
    ("How fast can a peregrine dive?", None, {"top_k": 3, "window": 512}),
    ("What do city peregrines eat?", None, {}),
    ("Why did the species vanish?", None, {"max_answer_length": 2}),
    ("How many eggs does the female lay?", None, {"window": 96, "overlap": 24}),
    ("Who ringed the chicks?", CAFE, {"top_k": 2}),
    ("In which city did the chicks hatch?", CAFE, {}),
    ("What colour is the moon?", CAFE, {"top_k": 2, "allow_no_answer": True}),
]

answer = pipeline("question-answering", model=MODEL)
peregrine = (FOLDER.parents[2] / "examples" / "peregrine.txt").read_text("utf-8")
results = []
for question, context, options in CASES:
    settings = {PIPELINE_NAMES[name]: value for name, value in options.items()}
    found = answer(question=question, context=context or peregrine, **settings)
    answers = found if isinstance(found, list) else [found]
    case = {"question": question, "context": context, "options": options, "answers": answers}
    results.append(json.dumps(case, ensure_ascii=False))
(FOLDER / "answers.json").write_text("[\n" + ",\n".join(results) + "\n]\n", "utf-8")
