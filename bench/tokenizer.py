"""Times text to ids on one thread, against the `tokenizers` package that is installed.

usage: python -m bench.tokenizer SQUAD_FILE...
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tokenizers

import tercel

MODELS = ["distilbert/distilbert-base-cased-distilled-squad", "google-bert/bert-base-uncased"]
ROUNDS = 5


def peer(model: str) -> Any:
    """Release 1.0 encodes with a compiled tokenizer, and earlier ones with the tokenizer itself."""
    tokenizer = tokenizers.Tokenizer.from_pretrained(model)
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def seconds(load: Callable[[str], Any], model: str, texts: list[str]) -> float:
    """One pass with a new tokenizer, whose caches have not seen the texts."""
    encode = load(model).encode
    start = time.process_time()
    for text in texts:
        _ = encode(text).ids
    return time.process_time() - start


def main() -> None:
    print(f"MB/s of Tercel and of tokenizers {tokenizers.__version__}, and their ratio")
    for file in map(Path, sys.argv[1:]):
        articles = json.loads(file.read_bytes())["data"]
        paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
        texts = [paragraph["context"] for paragraph in paragraphs]
        texts += [question["question"] for paragraph in paragraphs for question in paragraph["qas"]]
        megabytes = sum(len(text.encode()) for text in texts) / 1e6
        for model in MODELS:
            rounds = [
                (seconds(tercel.Tokenizer, model, texts), seconds(peer, model, texts))
                for _ in range(ROUNDS)
            ]
            ours, theirs = (megabytes / min(times) for times in zip(*rounds, strict=True))
            print(f"{file.name:24} {model:50} {ours:6.1f} {theirs:6.1f} {ours / theirs:6.1f}x")


if __name__ == "__main__":
    main()
