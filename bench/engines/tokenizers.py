"""Hugging Face's tokenizers, both before and from version 1.0, which compiles a tokenizer."""

from typing import Any

import tokenizers

from bench.job import Job, Run


def load(job: Job) -> Run:
    tokenizer: Any = tokenizers.Tokenizer.from_file(job.model)
    if hasattr(tokenizer, "compile"):
        tokenizer = tokenizer.compile()
    return lambda texts: [tokenizer.encode(text) for text in texts]
