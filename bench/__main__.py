"""Times Tercel and its peers on the same weights, inputs and threads.

Each set-up of each engine has its own process, which is stopped while another is timed. "speed" is
the median over rounds of the faster float32 peer's time over the row's. "error" is against
transformers in float32. "load" and "+ first run" leave out starting Python and importing the
engine; "process" includes them. A set-up far behind its engine's best runs only the first rounds.
"""

import argparse
import dataclasses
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

ENGINES = sorted({setup.engine for case in CASES.values() for setup in case.setups})


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def cases_named(name: str) -> list[str]:
    """The case of that name, or else the group that it starts, as "tokenize" does."""
    names = [name] if name in CASES else [case for case in CASES if case.startswith(f"{name}-")]
    if not names:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(CASES)}; got {name!r}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="cases:\n" + "\n".join(f"  {name:18}{case.summary}" for name, case in CASES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "cases",
        nargs="*",
        type=cases_named,
        metavar="CASE",
        help="a case, or a group such as qa-text (default: all)",
    )
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=positive, default=11)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    return parser.parse_args()


def prepare(case: Case, engines: list[str], threads: int) -> list[Trial]:
    """Runs in a process of its own, so that PyTorch's threads and memory are gone before timing."""
    trials: list[Trial] = importlib.import_module("bench.prepare").prepare(case, engines, threads)
    return trials


def run_case(case: Case, arguments: argparse.Namespace) -> list[report.Figures]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        trials = pool.submit(prepare, case, arguments.engines, arguments.threads).result()
    cold = isinstance(case.workload, FirstAnswer)
    everyone = (measure.measure_cold if cold else measure.measure_warm)(trials, arguments.rounds)
    arithmetic = not cold and not isinstance(case.workload, Contexts)
    return report.figures(
        everyone, measure.arithmetic_peak(arguments.threads) if arithmetic else None
    )


def main() -> None:
    arguments = parse_arguments()
    results: dict[str, list[report.Figures]] = {}
    for name in [name for names in arguments.cases for name in names] or CASES:
        case = CASES[name]
        if not any(setup.engine in arguments.engines for setup in case.setups):
            continue
        print(f"## {name}: {case.summary}\n", flush=True)
        rows = results[name] = run_case(case, arguments)
        for paragraph in (report.table(rows), *report.against_best_peer(rows)):
            print(paragraph, end="\n\n")
        if arguments.json:
            cases = {key: list(map(dataclasses.asdict, value)) for key, value in results.items()}
            arguments.json.write_text(json.dumps({"threads": arguments.threads, "cases": cases}))
    wrong = [
        f"{name}: {row.engine} ({row.setup})"
        for name, rows in results.items()
        for row in rows
        if row.wrong
    ]
    if wrong:
        sys.exit(f"These outputs disagree with the reference: {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
