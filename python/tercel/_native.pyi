from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ._question_answerer import Answer

__version__: str
DEFAULT_QA_MODEL: str

class Error(Exception): ...

class Options:
    def __init__(self, device: str, precision: str, threads: int, fallback: bool, /) -> None: ...

class Model:
    def __init__(self, model: bytes, options: Options, /) -> None: ...
    def inputs(self) -> list[tuple[str, str, list[int | str]]]: ...
    def outputs(self) -> list[tuple[str, str, list[int | str]]]: ...
    def run(
        self, inputs: Sequence[tuple[str, str, Sequence[int], NDArray[np.uint8]]], /
    ) -> list[tuple[list[int], NDArray[np.uint8]]]: ...

class Encoding:
    """The tokens of a text or of a pair of texts. Each read of a property makes a new list."""

    @property
    def ids(self) -> list[int]: ...
    @property
    def type_ids(self) -> list[int]: ...
    @property
    def offsets(self) -> list[tuple[int, int]]:
        """Where each token lies in its own text, in code points; (0, 0) for the template's."""

    def __len__(self) -> int: ...

class Tokenizer:
    def __init__(self, model: bytes, /) -> None: ...
    def encode(self, text: str, pair: str | None, /) -> Encoding: ...

class AnswerOptions:
    def __init__(
        self, top_k: int, max_length: int, window: int, overlap: int, allow_no_answer: bool, /
    ) -> None: ...

class QuestionAnswerer:
    def __init__(self, model: bytes, options: Options, /) -> None: ...
    def answer(
        self,
        questions: tuple[str, ...],
        contexts: tuple[str, ...],
        options: AnswerOptions,
        progress: Callable[[int, int], object] | None,
        /,
    ) -> list[list[Answer]]: ...
