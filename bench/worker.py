"""A process that holds one set-up of one engine, and times it on request.

It reads a pickled Job from standard input and replies with a Start. Then it reads durations, and
replies to each with a Round that took about so long, or one pass over the inputs if that is longer.
"""

import importlib
import os
import pickle
import statistics
from pathlib import Path
from time import perf_counter
from typing import Any

from bench.job import Job, Round, Run, Start, fingerprint

LONG_SECONDS = 0.2


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def run_all(job: Job, run: Run) -> list[Any]:
    if job.bulk:
        return run(job.inputs)
    return [run([one])[0] for one in job.inputs]


def time_round(job: Job, run: Run, duration: float) -> Round:
    # A first run wakes the threads, and refills the caches that other engines emptied. If it is a
    # whole pass and that long, these cost it nothing, and it counts.
    began = perf_counter()
    outputs = run(job.inputs[:1])
    first = perf_counter() - began
    times = [first] if len(job.inputs) == 1 and first > max(duration, LONG_SECONDS) else []
    while not times or sum(times) < duration:
        outputs = []  # The last pass's outputs are freed off the clock.
        began = perf_counter()
        outputs = run_all(job, run)
        times.append(perf_counter() - began)
    peak = peak_bytes()
    if job.task == "tokens":
        outputs = [fingerprint(encoding.ids) for encoding in outputs]
    return Round(statistics.median(times), peak, outputs)


def main() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What an engine prints must not reach the replies.

    def reply(message: Start | Round) -> None:
        pickle.dump(message, replies)
        replies.flush()

    job: Job = pickle.load(requests)
    engine = importlib.import_module(f"bench.engines.{job.setup.engine}")
    load = engine.load
    if job.task == "answers" and job.setup.engine != "tercel":
        load = importlib.import_module("bench.answering").around(load)

    began = perf_counter()
    run: Run = load(job, **job.setup.options)
    loaded = perf_counter()
    run(job.inputs[:1])
    reply(Start(loaded - began, perf_counter() - began))
    while requests.peek():
        reply(time_round(job, run, pickle.load(requests)))


if __name__ == "__main__":
    main()
