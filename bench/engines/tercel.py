"""Tercel, through its Python package."""

from typing import Any

import tercel
from bench.job import Job, Run


def load(job: Job, **options: Any) -> Run:
    if job.task == "tokens":
        tokenizer = tercel.Tokenizer(job.model)
        return lambda texts: [tokenizer.encode(text) for text in texts]
    if job.task == "answers":
        answerer = tercel.QuestionAnswerer(job.model, threads=job.threads, **options)
        return lambda questions: [
            answers[0]["answer"]
            for answers in answerer([q.text for q in questions], [q.context for q in questions])
        ]
    model = tercel.Model(job.model, threads=job.threads, **options)
    return lambda feeds: [model.run(feed) for feed in feeds]
