"""Turns callers' arguments into what the native module takes, or raises `Error`."""

import operator
import os
from typing import Literal, SupportsIndex, TypedDict

from . import _native
from ._native import Error

ModelSource = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keyword arguments of every class that runs a model."""

    device: str
    precision: Literal["full", "fast", "int8"]
    threads: int | None
    cpu_fallback: bool


def wrong_type(name: str, expected: str, value: object) -> Error:
    return Error(f"{name} must be {expected}, not {type(value).__name__}")


def model_path(model: ModelSource) -> bytes:
    try:
        path = os.fsencode(model)
    except TypeError:
        raise wrong_type("the model", "a str or a path", model) from None
    except UnicodeError as error:
        raise Error(f"the model's name is not valid Unicode: {error}") from None
    if b"\0" in path:
        raise Error("the model's name holds a null character")
    return path


def integer(name: str, value: SupportsIndex) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong_type(name, "an int", value) from None
    if number.bit_length() > 31:
        raise Error(f"{name} must fit in 32 bits")
    return number


def boolean(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise wrong_type(name, "a bool", value)
    return value


def engine_options(options: Options) -> _native.Options:
    known = Options.__annotations__
    for name in options.keys() - known:
        raise Error(f"there is no option {name!r}; the options are {', '.join(known)}")
    threads = options.get("threads")
    if threads is not None and integer("threads", threads) < 1:
        raise Error(f"threads must be at least 1 or None, not {threads}")
    return _native.Options(
        options.get("device", "cpu"),
        options.get("precision", "full"),
        int(threads or 0),
        boolean("cpu_fallback", options.get("cpu_fallback", True)),
    )
