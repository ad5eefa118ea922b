from collections.abc import Callable, Iterable, Mapping, Set
from typing import TypedDict, Unpack, overload

from . import _native
from ._arguments import (
    ModelSource,
    Options,
    boolean,
    engine_options,
    integer,
    model_path,
    wrong_type,
)
from ._native import Error


class Answer(TypedDict):
    """`answer` is `context[start:end]`, and empty for "no answer". `score` is from 0 to 1."""

    answer: str
    score: float
    start: int
    end: int


class QuestionAnswerer:
    """Finds the answer to a question in a context of any length. Safe to share between threads."""

    def __init__(
        self, model: ModelSource = _native.DEFAULT_QA_MODEL, **options: Unpack[Options]
    ) -> None:
        """`model` is a folder or a Hugging Face name."""
        self._answerer = _native.QuestionAnswerer(model_path(model), engine_options(options))

    # A str is also an Iterable[str], so the first overload overlaps the second.
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self,
        question: str,
        context: str,
        top_k: int = ...,
        max_answer_length: int = ...,
        window: int = ...,
        overlap: int = ...,
        allow_no_answer: bool = ...,
        progress: Callable[[int, int], object] | None = ...,
    ) -> list[Answer]: ...

    @overload
    def __call__(
        self,
        question: Iterable[str],
        context: Iterable[str],
        top_k: int = ...,
        max_answer_length: int = ...,
        window: int = ...,
        overlap: int = ...,
        allow_no_answer: bool = ...,
        progress: Callable[[int, int], object] | None = ...,
    ) -> list[list[Answer]]: ...

    def __call__(
        self,
        question: Iterable[str],
        context: Iterable[str],
        top_k: int = 1,
        max_answer_length: int = 15,
        window: int = 384,
        overlap: int = 128,
        allow_no_answer: bool = False,
        progress: Callable[[int, int], object] | None = None,
    ) -> list[Answer] | list[list[Answer]]:
        """Up to `top_k` different answers, the best first.

        A list of questions or of contexts gives one such list for each pair, and a single str
        goes with every item of the other list. Lengths count tokens. `progress(done, total)` is
        told how many windows have been read.
        """
        options = _native.AnswerOptions(
            integer("top_k", top_k),
            integer("max_answer_length", max_answer_length),
            integer("window", window),
            integer("overlap", overlap),
            boolean("allow_no_answer", allow_no_answer),
        )
        if progress is not None and not callable(progress):
            raise wrong_type("progress", "a function", progress)
        questions, contexts = _texts("the question", question), _texts("the context", context)
        if isinstance(question, str):
            questions *= len(contexts)
        elif isinstance(context, str):
            contexts *= len(questions)
        if len(questions) != len(contexts):
            raise Error(f"there are {len(questions)} questions but {len(contexts)} contexts")
        answers = self._answerer.answer(questions, contexts, options, progress)
        return answers[0] if isinstance(question, str) and isinstance(context, str) else answers


def _texts(name: str, texts: object) -> tuple[str, ...]:
    if isinstance(texts, str):
        return (texts,)
    if not isinstance(texts, Iterable) or isinstance(texts, bytes | bytearray | Mapping | Set):
        raise wrong_type(name, "a str or a list of them", texts)
    return tuple(texts)
