"""Tercel, a neural-network inference engine. Every failure is a `tercel.Error`."""

from ._model import Model, TensorInfo
from ._native import Encoding, Error, __version__
from ._question_answerer import Answer, QuestionAnswerer
from ._tokenizer import Tokenizer

__all__ = [
    "Answer",
    "Encoding",
    "Error",
    "Model",
    "QuestionAnswerer",
    "TensorInfo",
    "Tokenizer",
    "__version__",
]
