"""Makes a case's inputs, its reference outputs from transformers in float32, and its exports."""

from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

import openvino
import transformers
from torch.utils.flop_counter import FlopCounterMode

from bench import data
from bench.cases import COMMAND, Case, Contexts, FirstAnswer, Questions, Tokens, Transformer
from bench.exports import EXPORTS, pytorch_model
from bench.job import Job, Trial, fingerprint


class Work(NamedTuple):
    task: Literal["tensors", "answers", "tokens"]
    inputs: Sequence[Any]
    expected: Sequence[Any]
    operations: int = 0


def tensors(model: Transformer, question: data.Question, length: int | None = None) -> Work:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name)
    encoded = tokenizer(*question, truncation=True, max_length=length, return_tensors="pt")
    feed = {name: encoded[name] for name in model.inputs}
    # PyTorch does not count the operations of its fused attention on a CPU.
    module = pytorch_model(model, "eager")
    with FlopCounterMode(display=False) as counter:
        results = module(**feed)
    inputs = {name: value.numpy() for name, value in feed.items()}
    expected = {name: results[name].numpy() for name in model.outputs}
    return Work("tensors", [inputs], [expected], counter.get_total_flops())


def answers(model: Transformer, questions: list[data.Question]) -> Work:
    pipeline = transformers.pipeline(
        "question-answering", pytorch_model(model, "eager"), tokenizer=model.name, device="cpu"
    )
    with FlopCounterMode(display=False) as counter:
        expected = [pipeline(question=q.text, context=q.context)["answer"] for q in questions]
    return Work("answers", questions, expected, counter.get_total_flops())


def tokens(model: Transformer) -> Work:
    contexts = list(dict.fromkeys(question.context for question in data.questions(data.SQUAD)))
    encoded = transformers.AutoTokenizer.from_pretrained(model.name)(contexts)
    return Work("tokens", contexts, list(map(fingerprint, encoded["input_ids"])))


def prepare(case: Case, engines: Collection[str], threads: int) -> list[Trial]:
    """A trial for each set-up of `engines` that this CPU supports."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    questions = data.questions(data.XQUAD)
    bulk = False
    match case.workload:
        case Tokens(length):
            text = " ".join(question.context for question in questions[:length])
            work = tensors(case.model, questions[0]._replace(context=text), length)
        case Questions(count, bulk):
            work = answers(case.model, questions[:count])
        case FirstAnswer():
            work = tensors(case.model, questions[0])
        case Contexts():
            work, threads, bulk = tokens(case.model), 1, True

    has_bf16 = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    tokenizer = str(EXPORTS["tokenizer"](case))
    trials = []
    for setup in case.setups:
        if setup.engine in engines and (has_bf16 or setup.precision != "bf16"):
            own = answers(case.model, questions[:1]) if setup == COMMAND else work
            model = str(EXPORTS[setup.export](case))
            job = Job(setup, own.task, model, tokenizer, threads, own.inputs, bulk)
            trials.append(Trial(job, own.expected, own.operations))
    return trials
