from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from . import _native
from ._arguments import ModelSource, Options, engine_options, model_path, wrong_type
from ._native import Error

# NumPy takes longer to import than a model takes to load, so only running a Model imports it.
if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class TensorInfo(NamedTuple):
    """An input or an output. A dimension is a size, or the name of one that the inputs decide."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]


class Model:
    """A compiled model that runs on arrays. Safe to share between threads."""

    def __init__(self, path: ModelSource, **options: Unpack[Options]) -> None:
        """`path` is an ONNX file, a folder or a Hugging Face name."""
        self._model = _native.Model(model_path(path), engine_options(options))
        self._inputs = _describe(self._model.inputs())
        self._outputs = _describe(self._model.outputs())

    @property
    def inputs(self) -> list[TensorInfo]:
        return list(self._inputs)

    @property
    def outputs(self) -> list[TensorInfo]:
        return list(self._outputs)

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """The outputs by name, in the model's order. The arrays are the caller's own."""
        import numpy as np

        self._check_names(inputs)
        try:
            outputs = self._model.run([_feed(info, inputs[info.name]) for info in self._inputs])
        except MemoryError:
            raise Error("out of memory") from None
        return {
            info.name: np.ndarray(shape, info.dtype, data)
            for info, (shape, data) in zip(self._outputs, outputs, strict=True)
        }

    def _check_names(self, inputs: Mapping[str, ArrayLike]) -> None:
        if not isinstance(inputs, Mapping):
            raise wrong_type("the inputs", "a dict of arrays by name", inputs)
        names = [info.name for info in self._inputs]
        faults = [f"there is no input {name!r}" for name in inputs if name not in names]
        faults += [f"input {name!r} is missing" for name in names if name not in inputs]
        if faults:
            raise Error(f"{faults[0]}; the model takes {', '.join(names)}")


def _describe(tensors: list[tuple[str, str, list[int | str]]]) -> list[TensorInfo]:
    return [TensorInfo(name, dtype, tuple(shape)) for name, dtype, shape in tensors]


def _feed(info: TensorInfo, value: ArrayLike) -> tuple[str, str, tuple[int, ...], NDArray[Any]]:
    import numpy as np

    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"input {info.name!r} is not an array: {error}") from error
    if array.dtype.name != info.dtype:
        if array.dtype.kind not in "iu" or "int" not in info.dtype:
            raise Error(f"input {info.name!r} must be {info.dtype}, not {array.dtype.name}")
        limits = np.iinfo(info.dtype)
        for extreme in (int(array.min(initial=0)), int(array.max(initial=0))):
            if not limits.min <= extreme <= limits.max:
                raise Error(f"input {info.name!r} is {info.dtype}, which cannot hold {extreme}")
    elements = np.ascontiguousarray(array, info.dtype).reshape(-1)
    return info.name, info.dtype, array.shape, elements.view(np.uint8)
