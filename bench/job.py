"""What the benchmark and its worker processes send each other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from bench.cases import Setup

Tensors = dict[str, NDArray[Any]]
# A loaded engine: gives one output for each input.
Run = Callable[[Sequence[Any]], list[Any]]


@dataclass(frozen=True)
class Job:
    setup: Setup
    # From Tensors to Tensors, from a Question to its answer's text, or from text to an encoding.
    task: Literal["tensors", "answers", "tokens"]
    # The file or the name that the engine opens.
    model: str
    # The model's tokenizer.json.
    tokenizer: str
    threads: int
    inputs: Sequence[Any]
    # Whether the engine is given all inputs in one call.
    bulk: bool = False
    # The values of the inputs' symbolic sizes, for an engine that gains from fixing them.
    sizes: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """A job, and what to judge it by."""

    job: Job
    # The reference's outputs.
    expected: Sequence[Any]
    # The floating-point operations in the products of one pass over the inputs, without padding.
    operations: int


def fingerprint(ids: Sequence[int]) -> int:
    """Stands for an encoding in outputs, so that a worker's peak memory is the engine's."""
    return hash(tuple(map(int, ids)))


class Start(NamedTuple):
    """A worker's first reply, in seconds. Neither figure includes importing the engine."""

    load: float
    load_and_run: float


class Round(NamedTuple):
    """A worker's reply to each request to time all its inputs."""

    seconds: float
    peak_bytes: int
    outputs: list[Any]
