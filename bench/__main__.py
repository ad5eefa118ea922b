"""Times Tercel and its peers on the same weights, inputs and threads.

Each set-up of each engine has its own process, which is stopped while another is timed. "speed" is
the median over rounds of the faster float32 peer's time over the row's. "error" is against
transformers in float32 or, for an ONNX file, ONNX Runtime with its optimizations off. "load" and
"+ first run" leave out starting Python and importing the engine; "process" includes them. A set-up
far behind its engine's best runs only the first rounds.
"""

import argparse
import dataclasses
import fnmatch
import importlib
import json
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench import measure, report
from bench.cases import CASES, Case, Contexts, FirstAnswer
from bench.job import Trial
from bench.network_cases import GROUPS, NETWORKS, Network

ALL: dict[str, Case | Network] = {**CASES, **NETWORKS}
ENGINES = sorted({setup.engine for case in ALL.values() for setup in case.setups})


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def cases_named(name: str) -> list[str]:
    """The case or the group of that name, or else the cases that match it or that it starts."""
    names = GROUPS.get(name) or fnmatch.filter(ALL, name) or fnmatch.filter(ALL, f"{name}-*")
    if not names:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(GROUPS | ALL)}; got {name!r}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="cases:\n" + "\n".join(f"  {name:21}{case.summary}" for name, case in ALL.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "cases",
        nargs="*",
        type=cases_named,
        metavar="CASE",
        help=f"a case, a pattern such as 'resnet*', or one of {', '.join(GROUPS)} (default: all)",
    )
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=positive, help="default: from 3 to 11, by case")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    return parser.parse_args()


def prepare(case: Case | Network, engines: list[str], threads: int) -> list[Trial]:
    """Runs in a process of its own, so that its threads and memory are gone before timing."""
    module = "bench.prepare" if isinstance(case, Case) else "bench.prepare_network"
    trials: list[Trial] = importlib.import_module(module).prepare(case, engines, threads)
    return trials


def schedule_of(case: Case | Network) -> measure.Schedule:
    if isinstance(case, Case):
        return measure.Schedule(rounds=11, round_seconds=0.4, starts=3)
    if case.first:
        return measure.Schedule(rounds=7, round_seconds=0.1, starts=3)
    return measure.Schedule(rounds=3, round_seconds=0.1, starts=1)


def run_case(case: Case | Network, arguments: argparse.Namespace) -> list[report.Figures]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        trials = pool.submit(prepare, case, arguments.engines, arguments.threads).result()
    schedule = schedule_of(case)
    schedule = schedule._replace(rounds=arguments.rounds or schedule.rounds)
    workload = case.workload if isinstance(case, Case) else None
    cold = isinstance(workload, FirstAnswer)
    everyone = (measure.measure_cold if cold else measure.measure_warm)(trials, schedule)
    arithmetic = not cold and not isinstance(workload, Contexts)
    return report.figures(
        everyone, measure.arithmetic_peak(arguments.threads) if arithmetic else None
    )


def main() -> None:
    arguments = parse_arguments()
    results: dict[str, list[report.Figures]] = {}
    faults = []
    for name in dict.fromkeys(name for names in arguments.cases for name in names) or ALL:
        case = ALL[name]
        if not any(setup.engine in arguments.engines for setup in case.setups):
            continue
        print(f"## {name}: {case.summary}\n", flush=True)
        try:
            rows = run_case(case, arguments)
        except measure.EngineFailure as failure:
            faults.append(f"{name}: {failure}")
            continue
        if not rows:
            print("Skipped: the model is not in the folder that TERCEL_SHARED names.\n")
            continue
        results[name] = rows
        faults += [
            f"{name}: {row.engine} ({row.setup}) disagrees with the reference"
            for row in rows
            if row.wrong
        ]
        for paragraph in (report.table(rows), *report.against_best_peer(rows)):
            print(paragraph, end="\n\n")
        if arguments.json:
            cases = {key: list(map(dataclasses.asdict, value)) for key, value in results.items()}
            arguments.json.write_text(json.dumps({"threads": arguments.threads, "cases": cases}))
    if len(results) > 1 and "tercel" in arguments.engines:
        print(f"## Summary\n\n{report.summary(results)}")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
