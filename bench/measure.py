"""Times the set-ups of one case against each other, in short interleaved rounds."""

import json
import os
import pickle
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple

from bench.cases import COMMAND
from bench.data import ROOT
from bench.job import Job, Round, Start, Trial

PROGRAMS = ROOT / "build/release"
# After so many rounds, a set-up is dropped if even its best round is so much slower than the best
# round of another set-up of the same engine.
SCREENING_ROUNDS = 3
SCREENING_RATIO = 1.15


class EngineFailure(Exception):
    """An engine stopped, after printing its own reason."""


class Schedule(NamedTuple):
    rounds: int
    round_seconds: float
    # How often a set-up is loaded. The median of three hides a load that had to fill a cache.
    starts: int


@dataclass
class Measurements:
    trial: Trial
    # One for each round. A dropped set-up has only the first rounds.
    seconds: list[float] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)
    # From the start of the process to its first result.
    process_seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    outputs: list[Any] = field(default_factory=list)

    @property
    def contender(self) -> tuple[str, str]:
        """Set-ups compete to stand for their engine at their precision."""
        return self.trial.job.setup.engine, self.trial.job.setup.precision

    def record(self, result: Round) -> None:
        self.seconds.append(result.seconds)
        self.peak_bytes, self.outputs = result.peak_bytes, result.outputs


@dataclass
class Worker:
    """A process that runs bench.worker."""

    job: Job
    process: subprocess.Popen[bytes]

    def ask(self, request: Job | float) -> Any:
        """Waits for the reply. Then the process is stopped, so that no idle thread can spin."""
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        try:
            reply = pickle.load(self.process.stdout)
        except EOFError:
            setup = self.job.setup
            raise EngineFailure(f"{setup.engine} ({setup.name}) failed") from None
        self.process.send_signal(signal.SIGSTOP)
        return reply


@contextmanager
def started(measurements: Measurements) -> Iterator[Worker]:
    """A new worker that has loaded its model and run once, with the times of that recorded."""
    job = measurements.trial.job
    python = ROOT / f"build/venv-{job.setup.environment}/bin/python"
    # NumPy and tokenizers would start thread pools that compete with the engine's.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    began = perf_counter()
    with subprocess.Popen(
        [python, "-m", "bench.worker"],
        cwd=ROOT,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        try:
            worker = Worker(job, process)
            measurements.starts.append(worker.ask(job))
            measurements.process_seconds.append(perf_counter() - began)
            yield worker
        finally:
            process.kill()


def run_command(job: Job) -> Round:
    """Times `tercel qa` from its start to its first output."""
    question = job.inputs[0]
    command = [str(PROGRAMS / "tercel"), "qa", "--json", f"--threads={job.threads}"]
    command += ["--model", job.model, "--question", question.text, "--context", question.context]
    began = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read(1)
        seconds = perf_counter() - began
        output += process.stdout.read()
        # A child's peak starts at its parent's, which is why this process imports no engine.
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise EngineFailure("tercel qa failed")
    return Round(seconds, usage.ru_maxrss * 1024, [json.loads(output)[0]["answer"]])


def run_cold(measurements: Measurements) -> Round:
    if measurements.trial.job.setup == COMMAND:
        result = run_command(measurements.trial.job)
        measurements.process_seconds.append(result.seconds)
        return result
    with started(measurements) as worker:
        checked: Round = worker.ask(0.0)
    return checked._replace(seconds=measurements.starts[-1].load_and_run)


def in_turn(everyone: list[Measurements], rounds: int) -> Iterator[Measurements]:
    """Who runs next. The order is reversed each round, so that a drift favours nobody."""
    running = list(everyone)
    for index in range(rounds):
        if index == SCREENING_ROUNDS:
            running = [
                one
                for one in running
                if not any(
                    min(one.seconds) > SCREENING_RATIO * min(other.seconds)
                    for other in everyone
                    if other.contender == one.contender
                )
            ]
        yield from running
        running.reverse()


def measure_cold(trials: list[Trial], schedule: Schedule) -> list[Measurements]:
    """Each round is a new process, with the files in the page cache."""
    for trial in trials:
        run_cold(Measurements(trial))
    everyone = [Measurements(trial) for trial in trials]
    for one in in_turn(everyone, schedule.rounds):
        one.record(run_cold(one))
    return everyone


def measure_warm(trials: list[Trial], schedule: Schedule) -> list[Measurements]:
    """Each set-up keeps one process for all rounds."""
    everyone = [Measurements(trial) for trial in trials]
    for one in everyone * (schedule.starts - 1):
        with started(one):
            pass
    with ExitStack() as stack:
        workers = {id(one): stack.enter_context(started(one)) for one in everyone}
        for one in in_turn(everyone, schedule.rounds):
            one.record(workers[id(one)].ask(schedule.round_seconds))
    return everyone


@cache
def arithmetic_peak(threads: int) -> float | None:
    """The float32 operations per second that the CPU can do, if the program for it is built."""
    program = PROGRAMS / "tercel_peak"
    if not program.exists():
        return None
    return float(subprocess.check_output([program, str(threads)])) * 1e9
