from . import _native
from ._arguments import ModelSource, model_path


class Tokenizer:
    """Turns text into a model's tokens. It never cuts or pads. Safe to share between threads."""

    def __init__(self, model: ModelSource) -> None:
        """`model` is a folder, a Hugging Face name, or a tokenizer.json or vocab.txt file."""
        self._encode = _native.Tokenizer(model_path(model)).encode

    def encode(self, text: str, pair: str | None = None) -> _native.Encoding:
        """The tokens of a text or of a pair, with the model's special tokens around them."""
        return self._encode(text, pair)
