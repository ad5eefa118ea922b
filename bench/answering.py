"""The least glue that makes a peer answer questions: tokenizers, the engine and NumPy.

It needs offsets, which tokenizers has only before version 1.0. It takes the single best span, where
transformers' pipeline adds up the scores of spans with the same text, so a few answers differ.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tokenizers
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bench.data import Question
from bench.job import Job, Run, Tensors

WINDOW = 384
OVERLAP = 128
MAX_ANSWER_LENGTH = 15


class Window(NamedTuple):
    question: int
    encoding: Any


def padded(windows: Sequence[Window]) -> Tensors:
    """One batch of windows, of which the first is the longest."""
    ids = np.zeros((len(windows), len(windows[0].encoding)), np.int64)
    mask = np.zeros_like(ids)
    for row, (_, encoding) in enumerate(windows):
        ids[row, : len(encoding)] = encoding.ids
        mask[row, : len(encoding)] = 1
    return {"input_ids": ids, "attention_mask": mask}


def best_span(encoding: Any, starts: NDArray[Any], ends: NDArray[Any]) -> tuple[float, int, int]:
    """The log probability and the characters of a window's best span, widened to words."""
    first, last = encoding.sequence_ids.index(1), len(encoding) - 1

    def log_softmax(logits: NDArray[Any]) -> NDArray[Any]:
        total = np.logaddexp.reduce(logits[first:last], initial=logits[0])
        return np.asarray(logits[first:last] - total)

    ends = np.concatenate([log_softmax(ends), np.full(MAX_ANSWER_LENGTH - 1, -np.inf)])
    scores = log_softmax(starts)[:, None] + sliding_window_view(ends, MAX_ANSWER_LENGTH)
    start, extra = divmod(int(scores.argmax()), MAX_ANSWER_LENGTH)
    begin = encoding.word_to_chars(encoding.token_to_word(first + start), 1)[0]
    end = encoding.word_to_chars(encoding.token_to_word(first + start + extra), 1)[1]
    return scores[start, extra], begin, end


def around(load_engine: Callable[..., Run]) -> Callable[..., Run]:
    """Turns an engine's `load` for tensors into one for questions."""

    def load(job: Job, **options: Any) -> Run:
        run = load_engine(job, **options)
        tokenizer: Any = tokenizers.Tokenizer.from_file(job.tokenizer)
        tokenizer.enable_truncation(WINDOW, stride=OVERLAP, strategy="only_second")
        size = job.setup.batch

        def answer(questions: Sequence[Question]) -> list[str]:
            windows = [
                Window(index, part)
                for index, encoding in enumerate(tokenizer.encode_batch(questions))
                for part in (encoding, *encoding.overflowing)
            ]
            windows.sort(key=lambda window: -len(window.encoding))
            batches = [windows[at : at + size] for at in range(0, len(windows), size)]
            best = [(-np.inf, 0, 0)] * len(questions)
            for batch, logits in zip(batches, run(list(map(padded, batches))), strict=True):
                for row, (index, encoding) in enumerate(batch):
                    span = best_span(
                        encoding, logits["start_logits"][row], logits["end_logits"][row]
                    )
                    best[index] = max(best[index], span)
            return [
                q.context[begin:end] for q, (_, begin, end) in zip(questions, best, strict=True)
            ]

        return answer

    return load
